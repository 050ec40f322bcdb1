"""Notices a size that rests on made-up values. Unless it was taken at its largest, that is a doubt."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.pytorch import Tensor, tensors, torch
from convcliff_worker.runner.sites import running_line

from . import values
from .trace import Trace

_FUNCTIONS = "arange empty eye full linspace ones rand randint randn randperm zeros narrow reshape split tile topk"
_METHODS = "new_empty new_full new_ones new_zeros expand narrow repeat reshape split tile topk view __getitem__"

TAKERS = {
    *(getattr(torch, name) for name in _FUNCTIONS.split()),
    *(getattr(torch.Tensor, name) for name in _METHODS.split()),
    torch.nn.functional.pad,
    torch.nn.functional.one_hot,
}
"""The functions that may be given a tensor in place of a size."""


def guess(trace: Trace, name: str, text: str) -> None:
    """Names a size that a real run may find larger."""
    trace.unseen(name, "shape", text, each_line=True)
    trace.account.doubt("size", f"a size at {running_line() or trace.sites.fallback_line} was guessed")


def _given_as_sizes(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    if name == "__getitem__":
        parts = args[1] if isinstance(args[1], tuple) else (args[1],)
        return tensors([(part.start, part.stop) for part in parts if isinstance(part, slice)])
    if name == "one_hot":
        classes = args[1] if len(args) > 1 else kwargs.get("num_classes", -1)
        return tensors(args[:1] if isinstance(classes, int) and classes == -1 else classes)
    if name in ("full", "new_full"):
        args, kwargs = args[: 1 if name == "full" else 2], {"size": kwargs.get("size")}
    has_data_first = name == "pad" or name in _METHODS.split()
    return [tensor for tensor in tensors((args[has_data_first:], kwargs)) if tensor.dim() == 0]


def check(trace: Trace, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Looks at a call of one of TAKERS."""
    given = _given_as_sizes(name, args, kwargs)
    if given:
        with trace.plain():
            is_known = all(tensor.is_floating_point() or values.is_exact(trace, tensor) for tensor in given)
        if not is_known:
            guess(trace, name.replace("__getitem__", "slicing"), "its size comes from a placeholder")

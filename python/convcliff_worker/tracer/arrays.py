"""Placeholders that pass through NumPy, whose work we do not see. They are followed by the names in the user's code."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import Tensor, torch

from . import host, sizes
from .trace import Trace


def is_array(value: Any) -> bool:
    return type(value).__module__ == "numpy" and bool(getattr(value, "ndim", 0))


def hand_out(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    """Is Tensor.numpy. NumPy may write, so it gets other memory than a hollow tensor's."""
    with trace.untraced():
        if trace.host.is_made_up(tensor):
            trace.coverage.note_made_up_array()
            trace.has_handed_out_one_row |= 1 in tensor.shape
        if trace.host.is_hollow(tensor) and (kwargs.get("force") or not tensor.requires_grad):
            tensor = host.own_zeros(tensor)
        return tensor.numpy(*args, **kwargs)


def take_back(trace: Trace, tensor: Tensor) -> Tensor:
    """Is given a tensor of the host that was made from an array.

    A placeholder has one value throughout, so a search in it finds everything, which no real run exceeds, or else
    one thing or none.
    """
    if not trace.thread.plain and trace.coverage.uses_made_up_array():
        with trace.untraced():
            trace.host.mark([tensor])
            is_guess = not tensor.numel() or (tensor.shape[:1] == (1,) and not trace.has_handed_out_one_row)
        if is_guess:
            sizes.guess(trace, "an array of NumPy's", "its size comes from a placeholder")
    return tensor


def as_index(index: Any) -> Any:
    """Makes tensors of the arrays in an index, as PyTorch would do unseen."""
    if type(index) is tuple:
        return tuple(map(as_index, index))
    return torch.from_numpy(index.copy()) if is_array(index) and index.dtype in (bool, int) else index


def _from_numpy(trace: Trace, original: Function, array: Any) -> Tensor:
    return take_back(trace, original(array))


def install(trace: Trace) -> None:
    trace.patch(torch, "from_numpy", _from_numpy)

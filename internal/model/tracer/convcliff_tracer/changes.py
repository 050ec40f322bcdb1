"""Changes to how a model runs, made from outside its code: the flags, and the remedies that are tried."""

from __future__ import annotations

import fnmatch
import functools
import importlib
import itertools
from typing import Any

from . import recorder
from .api import Function, Tensor, channels_last, map_tensors, torch

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}

wanted: dict[str, Any] = {}
"""The request's "changes"; see Changes in request.go."""

ambient_amp = False
"""Whether to switch autocast on from a model's call to backward, for a script that has no such block."""

_matched: set[str] = set()


def to_layout(tensor: Tensor) -> Tensor:
    if wanted.get("channels_last") and tensor.dim() in (4, 5):
        return tensor.to(memory_format=channels_last(tensor.dim()))
    return tensor


def before_model(model: Any, args: tuple[Any, ...]) -> Any:
    """Changes a model that is about to run, and returns its arguments."""
    if wanted.get("benchmark"):
        torch.backends.cudnn.benchmark = True
    if wanted.get("zero_padding"):
        for module in model.modules():
            if isinstance(module, torch.nn.modules.conv._ConvNd):
                module.padding_mode = "zeros"
    if ambient_amp:
        torch.set_autocast_enabled(True)
        if hasattr(torch, "set_autocast_dtype"):
            torch.set_autocast_dtype("cuda", DTYPES[wanted["amp"]])
        else:
            torch.set_autocast_gpu_dtype(DTYPES[wanted["amp"]])
    if not wanted.get("channels_last"):
        return args
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        if tensor.dim() in (4, 5):
            tensor.data = to_layout(tensor.data)
    return map_tensors(to_layout, args)


def leave_forward() -> None:
    if ambient_amp:
        torch.set_autocast_enabled(False)
        torch.clear_autocast_cache()


def call(original: Function, module: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a module, under a checkpoint if it is one of those named."""
    patterns = [pattern for pattern in wanted.get("checkpoint") or () if _matches(pattern, name)]
    _matched.update(patterns)
    if not patterns or not torch.is_grad_enabled() or recorder.phase == "backward":
        return original(module, *args, **kwargs)
    checkpoint = importlib.import_module("torch.utils.checkpoint").checkpoint
    passes = itertools.count()

    def block(*inputs: Any) -> Any:
        # The second pass goes through the hooks again, so that it is told by the module's name.
        return (module if next(passes) else functools.partial(original, module))(*inputs, **kwargs)

    return checkpoint(block, *args, use_reentrant=False)


def _matches(pattern: str, name: str) -> bool:
    parts, names = pattern.split("."), name.split(".")
    return len(parts) == len(names) and all(map(fnmatch.fnmatchcase, names, parts))


def unmatched() -> list[str]:
    return [pattern for pattern in wanted.get("checkpoint") or () if pattern not in _matched]


def resize_batches(loader: Any) -> None:
    sampler = loader.batch_sampler
    if isinstance(sampler, torch.utils.data.BatchSampler):
        sampler.batch_size = min(sampler.batch_size, wanted.get("batch") or sampler.batch_size)
        recorder.send({"type": "loader", "batch": sampler.batch_size})

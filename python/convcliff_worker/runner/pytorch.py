"""PyTorch, the same from release 1.13 on."""

from __future__ import annotations

import importlib
import re
from typing import Any, Callable

# We lean on private parts that differ between releases, so PyTorch's own annotations do not apply.
torch: Any = importlib.import_module("torch")
Tensor = Any

RELEASE = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])
CUDA = torch.device("cuda", 0)

_Tensor = torch.Tensor
_ATOMS = {int, float, bool, type(None)}  # Passing over these is quicker than asking whether each is a tensor.


def tensors(value: Any) -> list[Tensor]:
    """Lists the tensors in nested lists, tuples and dicts."""
    if isinstance(value, _Tensor):
        return [value]
    found: list[Tensor] = []
    if isinstance(value, (list, tuple, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            if type(item) in _ATOMS:
                continue
            if isinstance(item, _Tensor):
                found.append(item)
            elif isinstance(item, (list, tuple, dict)) and item:
                found += tensors(item)
    return found


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """Copies nested lists, tuples and dicts with each tensor changed."""
    if type(value) in _ATOMS:
        return value
    if isinstance(value, _Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_tensors(change, item) for item in value]
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        items = [map_tensors(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


def channels_last(dimensions: int) -> Any:
    return {4: torch.channels_last, 5: torch.channels_last_3d}.get(dimensions, torch.contiguous_format)

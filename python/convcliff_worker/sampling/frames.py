"""Reads and writes the script's variables, without running its code or keeping its tensors alive."""

from __future__ import annotations

import ast
import collections.abc
import contextlib
import ctypes
import dataclasses
import inspect
import math
import numbers
import re
import sys
from types import FrameType, SimpleNamespace
from typing import Any, Iterator

from convcliff_worker.runner.pytorch import torch

from .expressions import index_of

MISSING: Any = object()
_DEEPEST = 3
_LARGEST_ARRAY = 4096  # A table of sizes is smaller. Computing with a batch for each turn ahead would take long.
_COUNTING_PROPERTY = re.compile(r"epoch|step|iter|batch|idx|history")


@contextlib.contextmanager
def variables(frame: FrameType) -> Iterator[Any]:
    """Gives a frame's variables. Before Python 3.13 they are a copy, which the frame would keep."""
    found = frame.f_locals
    try:
        yield found
    finally:
        if sys.version_info < (3, 13) and frame.f_code.co_flags & inspect.CO_OPTIMIZED and frame.f_trace is None:
            found.clear()


def set_variable(frame: FrameType, name: str, value: Any) -> None:
    with variables(frame) as found:
        found[name] = value
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def attribute(owner: Any, name: str) -> Any:
    """Returns MISSING for a property, which could do anything, unless it is named as a count."""
    if owner is MISSING or isinstance(owner, torch.Tensor):
        return MISSING
    if isinstance(getattr(type(owner), name, None), property) and not _COUNTING_PROPERTY.search(name):
        return MISSING
    try:
        return getattr(owner, name)
    except Exception:
        return MISSING


def item(owner: Any, key: Any) -> Any:
    if isinstance(owner, collections.abc.Mapping) and isinstance(key, (str, int)):
        return owner.get(key, MISSING)
    is_there = isinstance(owner, (list, tuple)) and isinstance(key, int) and -len(owner) <= key < len(owner)
    return owner[key] if is_there else MISSING


def value_of(node: Any, local: Any, frame: FrameType) -> Any:
    """Returns the value of a name, a path or a length, or MISSING."""
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Name):
        return local[node.id] if node.id in local else frame.f_globals.get(node.id, MISSING)
    if isinstance(node, ast.Attribute):
        return attribute(value_of(node.value, local, frame), node.attr)
    if isinstance(node, ast.Subscript):
        return item(value_of(node.value, local, frame), value_of(index_of(node), local, frame))
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "len":
        with contextlib.suppress(Exception):
            return len(value_of(node.args[0], local, frame))
    return MISSING


def _is_record(value: Any) -> bool:
    is_data = isinstance(value, SimpleNamespace) or dataclasses.is_dataclass(type(value))
    return is_data and hasattr(value, "__dict__")


def is_plain(value: Any, depth: int = _DEEPEST) -> bool:
    """Says whether a value is data on the host, going by the ends of any container."""
    if value is None or isinstance(value, (numbers.Number, str, range)):
        return True
    if isinstance(value, torch.Tensor) and (value.is_cuda or value.grad_fn is not None):
        return False
    if isinstance(value, torch.Tensor) or type(value).__name__ == "ndarray":
        return depth < _DEEPEST or math.prod(value.shape) <= _LARGEST_ARRAY
    if _is_record(value):
        return bool(depth) and all(is_plain(member, depth - 1) for member in vars(value).values())
    if isinstance(value, (dict, set, frozenset)):
        value = list(value.values() if isinstance(value, dict) else value)
    if not isinstance(value, (list, tuple)) or not depth:
        return False
    return all(is_plain(member, depth - 1) for member in (*value[:4], *value[-4:]))


def copied(value: Any) -> Any:
    """Copies plain data, since the script may yet put tensors in it, which we must not keep alive."""
    if _is_record(value):
        return SimpleNamespace(**copied(vars(value)))
    if isinstance(value, dict):
        return {key: copied(member) for key, member in value.items()}
    if not isinstance(value, (list, tuple)):
        return value
    is_flat = len(value) > 1000 and not isinstance(value[0], (list, tuple, dict))
    return (list if isinstance(value, list) else tuple)(value if is_flat else map(copied, value))

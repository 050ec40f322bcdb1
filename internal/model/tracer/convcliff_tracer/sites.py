"""Says where in the traced code something happens: the module, and the source line."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import sysconfig
import threading
import weakref
from types import FrameType
from typing import Any, Iterator, NamedTuple

from . import channel
from .api import torch

_HERE = os.path.dirname(os.path.abspath(__file__))
_MACHINERY = tuple(folder + os.sep for folder in (os.path.dirname(_HERE), os.path.dirname(torch.__file__)))
_STANDARD = sysconfig.get_paths()["stdlib"] + os.sep
_START = os.getcwd() + os.sep


class _Source(NamedTuple):
    name: str
    library: bool


class Call(NamedTuple):
    """A running module, and its dotted name."""

    module: Any
    name: str


class _Running(threading.local):
    def __init__(self) -> None:
        self.calls: list[Call] = []


running = _Running()
made_at: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
"""The line that made each module: all there is to show for one that PyTorch's own containers call."""

_ids: dict[tuple[str, str, str, str], int] = {}
_own_files: set[str] = set()
_by_node: dict[int, int] = {}
_next_node = getattr(torch._C._autograd, "_get_sequence_nr", None)
KNOWS_NODES = _next_node is not None and hasattr(torch._C, "_current_autograd_node")
fallback_line = ""
"""Stands for the line when no traced code is running, as in the training step that the tracer writes."""


@functools.lru_cache(maxsize=None)
def _source(path: str) -> _Source | None:
    """Returns how to show a file, or None for PyTorch's, Python's and ours."""
    if path.startswith("<") or path.startswith(_MACHINERY):
        return None
    for folder in ("site-packages", "dist-packages"):
        _, found, rest = path.rpartition(os.sep + folder + os.sep)
        if found:
            return _Source(rest, True)
    if path.startswith(_STANDARD):
        return None
    _own_files.add(shorten(path))
    return _Source(shorten(path), False)


@contextlib.contextmanager
def inside(module: Any, name: str) -> Iterator[None]:
    running.calls.append(Call(module, name))
    try:
        yield
    finally:
        running.calls.pop()


def shorten(path: str) -> str:
    path = os.path.normpath(os.path.join(_START, path))
    return path[len(_START) :] if path.startswith(_START) else path


def is_ours(path: str) -> bool:
    return path.startswith(_MACHINERY[0]) or "runpy" in os.path.basename(path)


def lines(whole: bool = False) -> list[str]:
    """Lists the running lines outside PyTorch, innermost first, as far as the user's own or, if whole, all."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        source = _source(frame.f_code.co_filename)
        if source is not None and frame.f_code.co_name != "__torch_function__":
            found.append(f"{source.name}:{frame.f_lineno}")
            if not source.library and not whole:
                break
        frame = frame.f_back
    return found


def here() -> int:
    """Returns the id of the running site, having announced it if it is new."""
    module, name = running.calls[-1] if running.calls else (None, "")
    stack = lines() or [(made_at.get(module) if module is not None else "") or fallback_line]
    is_own = stack[-1].rpartition(":")[0] in _own_files
    key = name, "" if module is None else type(module).__name__, stack[0], stack[-1 if is_own else 0]
    if key not in _ids:
        _ids[key] = len(_ids) + 1
        site = dict(zip(("module", "class", "line", "caller"), key))
        channel.send({"type": "site", "site": _ids[key], "place": site})
    return _ids[key]


def of_operator(backward: bool) -> int:
    """Returns the running operator's site. In backward that is its forward's, where PyTorch can tell."""
    if backward and not running.calls and KNOWS_NODES:
        node = torch._C._current_autograd_node()
        number = -1 if node is None else node._sequence_nr()
        # An operator in place on a view makes further nodes after it has run.
        for candidate in range(number, max(number - 4, -1), -1):
            if candidate in _by_node:
                return _by_node[candidate]
    site = here()
    if _next_node is not None:
        _by_node.setdefault(_next_node() - 1, site)
    return site


def line(path: str, number: int) -> str:
    """Returns a line as it is shown, or "" for one of PyTorch's."""
    source = _source(path)
    return "" if source is None else f"{source.name}:{number}"

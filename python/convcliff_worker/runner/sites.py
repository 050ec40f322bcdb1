"""Says where in the user's code something happens: the module, and the source line."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
import sysconfig
import threading
import weakref
from types import FrameType
from typing import Any, Iterator, NamedTuple

from .channel import Channel
from .pytorch import torch

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_PYTHON_FOLDER = sysconfig.get_paths()["stdlib"] + os.sep
_WORKING_FOLDER = os.getcwd() + os.sep

_next_node_number = getattr(torch._C._autograd, "_get_sequence_nr", None)
KNOWS_NODES = _next_node_number is not None and hasattr(torch._C, "_current_autograd_node")


class _Source(NamedTuple):
    name: str
    is_installed: bool


@functools.lru_cache(maxsize=None)
def _source(path: str) -> _Source | None:
    """Returns how to show a file, or None for PyTorch's, Python's and ours."""
    if path.startswith(("<", _OUR_FOLDER, _TORCH_FOLDER)):
        return None
    for folder in ("site-packages", "dist-packages"):
        _, found, rest = path.rpartition(os.sep + folder + os.sep)
        if found:
            return _Source(rest, True)
    return None if path.startswith(_PYTHON_FOLDER) else _Source(shorten(path), False)


def shorten(path: str) -> str:
    path = os.path.normpath(os.path.join(_WORKING_FOLDER, path))
    return path[len(_WORKING_FOLDER) :] if path.startswith(_WORKING_FOLDER) else path


def is_ours(path: str) -> bool:
    return path.startswith(_OUR_FOLDER) or "runpy" in os.path.basename(path)


def is_installed(path: str) -> bool:
    source = _source(path)
    return source is None or source.is_installed


def show_line(path: str, number: int) -> str:
    """Returns a line as it is shown, or "" for one of PyTorch's."""
    source = _source(path)
    return "" if source is None else f"{source.name}:{number}"


def running_lines() -> Iterator[tuple[str, bool]]:
    """Yields the running lines outside PyTorch, innermost first, each with whether it is in an installed package."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        source = _source(frame.f_code.co_filename)
        if source is not None and frame.f_code.co_name != "__torch_function__":
            yield f"{source.name}:{frame.f_lineno}", source.is_installed
        frame = frame.f_back


def running_line() -> str:
    return next((line for line, _ in running_lines()), "")


class ModuleCall(NamedTuple):
    module: Any
    name: str


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[ModuleCall] = []  # The running modules, outermost first.


class Sites:
    def __init__(self, channel: Channel) -> None:
        self.thread = _Thread()
        self.names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        # The line that made each module: all there is to show for one that PyTorch's own containers call.
        self.made_at: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
        self.fallback_line = ""  # For when none of the user's code is running, as in the training step that we write.
        self._channel = channel
        self._models_of_class: collections.Counter[str] = collections.Counter()
        self._ids: dict[tuple[str, str, str, str], int] = {}
        self._site_of_node: dict[int, int] = {}

    def name_modules(self, model: Any, root: str | None) -> None:
        """Gives dotted names to a model's modules. The default root is its class, numbered from the second model on."""
        if root is None:
            root = type(model).__name__
            if next(model.parameters(), None) is not None:
                self._models_of_class[root] += 1
                count = self._models_of_class[root]
                root = f"{root}#{count}" if count > 1 else root
        for name, module in model.named_modules(prefix=root):
            self.names.setdefault(module, name)

    @contextlib.contextmanager
    def inside(self, module: Any, name: str) -> Iterator[None]:
        self.thread.calls.append(ModuleCall(module, name))
        try:
            yield
        finally:
            self.thread.calls.pop()

    def here(self) -> int:
        """Returns the id of the running site, having announced it if it is new."""
        module, name = self.thread.calls[-1] if self.thread.calls else (None, "")
        made_at = "" if module is None else self.made_at.get(module)
        line = running_line() or made_at or self.fallback_line
        caller = next((own for own, in_package in running_lines() if not in_package), line)
        key = name, "" if module is None else type(module).__name__, line, caller
        if key not in self._ids:
            self._ids[key] = len(self._ids) + 1
            place = dict(zip(("module", "class", "line", "caller"), key))
            self._channel.queue({"type": "site", "site": self._ids[key], "place": place})
        return self._ids[key]

    def of_operator(self, backward: bool) -> int:
        """Returns the running operator's site. In backward that is its forward's, where PyTorch can tell."""
        if backward and not self.thread.calls and KNOWS_NODES:
            node = torch._C._current_autograd_node()
            number = -1 if node is None else node._sequence_nr()
            # An operator in place on a view makes further nodes after it has run.
            for candidate in range(number, max(number - 4, -1), -1):
                if candidate in self._site_of_node:
                    return self._site_of_node[candidate]
        site = self.here()
        if _next_node_number is not None:
            self._site_of_node.setdefault(_next_node_number() - 1, site)
        return site

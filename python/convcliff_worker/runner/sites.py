"""Says where in the user's code something happens: the module, and the source line."""

from __future__ import annotations

import collections
import functools
import os
import sys
import sysconfig
import threading
import weakref
from types import FrameType
from typing import Any, Iterator, NamedTuple

from .channel import Channel
from .handlers import guarded_lines
from .pytorch import torch

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_PYTHON_FOLDER = sysconfig.get_paths()["stdlib"] + os.sep
_COMMANDS_FOLDER = sysconfig.get_paths()["scripts"] + os.sep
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
    if path.startswith(_COMMANDS_FOLDER):
        return _Source(os.path.basename(path), True)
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


class Stack(NamedTuple):
    """What matters of the running lines."""

    line: str  # The innermost outside PyTorch, or "".
    caller: str  # The innermost outside installed packages, or "".
    may_catch: bool  # Whether any is in a `try` that may recover from out-of-memory.


_guarded_lines = functools.lru_cache(maxsize=None)(guarded_lines)


def _read_stack(frame: FrameType | None, anchor: Anchor | None) -> Stack:
    """Reads the frames from one outwards. Those from an anchor on are read only once."""
    line = caller = ""
    may_catch = False
    last = anchor and anchor.frame
    while frame is not None and frame is not last:
        code = frame.f_code
        source = _source(code.co_filename)
        if source is not None:
            number = frame.f_lineno
            may_catch = may_catch or number in _guarded_lines(code.co_filename)
            if not caller and code.co_name != "__torch_function__":
                line = line or f"{source.name}:{number}"
                caller = "" if source.is_installed else f"{source.name}:{number}"
        frame = frame.f_back
    if frame is None or anchor is None:
        return Stack(line, caller, may_catch)
    outer = anchor.stack = anchor.stack or _read_stack(frame.f_back, anchor.outer)
    return Stack(line or outer.line, caller or outer.caller, may_catch or outer.may_catch)


class Anchor:
    """A block in a function of ours. The lines that called it stand still while it runs."""

    __slots__ = ("_thread", "frame", "outer", "stack")

    def __init__(self, thread: _Thread, frame: FrameType) -> None:
        self._thread, self.outer = thread, thread.anchor
        self.frame: FrameType | None = frame
        self.stack: Stack | None = None

    def __enter__(self) -> None:
        self._thread.anchor = self

    def __exit__(self, *_: Any) -> None:
        self._thread.anchor, self.frame = self.outer, None


class ModuleCall(Anchor):
    __slots__ = ("module", "name")

    def __init__(self, thread: _Thread, frame: FrameType, module: Any, name: str) -> None:
        Anchor.__init__(self, thread, frame)
        self.module, self.name = module, name

    def __enter__(self) -> None:
        self._thread.anchor = self
        self._thread.calls.append(self)

    def __exit__(self, *_: Any) -> None:
        self._thread.anchor, self.frame = self.outer, None
        self._thread.calls.pop()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.calls: list[ModuleCall] = []  # The running modules, outermost first.
        self.anchor: Anchor | None = None  # The innermost.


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

    def inside(self, module: Any, name: str) -> ModuleCall:
        """Returns a block in which a module runs."""
        return ModuleCall(self.thread, sys._getframe(1), module, name)

    def anchored(self) -> Anchor:
        """Returns a block in which many operators may run."""
        return Anchor(self.thread, sys._getframe(1))

    def stack(self) -> Stack:
        """Reads the running lines. Its caller must be ours."""
        return _read_stack(sys._getframe(1), self.thread.anchor)

    def here(self, stack: Stack | None = None) -> int:
        """Returns the id of the running site, having announced it if it is new."""
        calls = self.thread.calls
        module, name = (calls[-1].module, calls[-1].name) if calls else (None, "")
        line, caller, _ = stack or self.stack()
        line = line or ("" if module is None else self.made_at.get(module)) or self.fallback_line
        caller = caller or line
        key = name, "" if module is None else type(module).__name__, line, caller
        if key not in self._ids:
            self._ids[key] = len(self._ids) + 1
            place = dict(zip(("module", "class", "line", "caller"), key))
            self._channel.queue({"type": "site", "site": self._ids[key], "place": place})
        return self._ids[key]

    def of_operator(self, backward: bool, stack: Stack | None = None) -> int:
        """Returns the running operator's site. In backward that is its forward's, where PyTorch can tell."""
        if backward and not self.thread.calls and KNOWS_NODES:
            node = torch._C._current_autograd_node()
            number = -1 if node is None else node._sequence_nr()
            # An operator in place on a view makes further nodes after it has run.
            for candidate in range(number, max(number - 4, -1), -1):
                if candidate in self._site_of_node:
                    return self._site_of_node[candidate]
        site = self.here(stack)
        if _next_node_number is not None:
            self._site_of_node.setdefault(_next_node_number() - 1, site)
        return site

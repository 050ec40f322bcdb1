"""Reads PyTorch's profile and its allocator's history as one list, in order of time.

The profile has the operators, our marks and the allocator's totals. The history has each request's own size and its
Python frames, and it alone covers threads that the user's code starts.
"""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator, NamedTuple

from convcliff_worker.runner.pytorch import torch

MARK = "convcliff "  # It starts the name of each mark, which ends with its number.
_NODE = "autograd::engine::evaluate_function: "
CONVOLUTIONS = ("aten::_convolution", "aten::convolution_backward")


@dataclasses.dataclass(eq=False)
class Scope:
    """A running operator, node of autograd or named region."""

    name: str
    parent: Scope | None
    sequence_number: int  # That of the node which an operator makes or which this is, or -1.
    event: Any  # The profiler's own.

    def is_node(self) -> bool:
        return self.name.startswith(_NODE)


def enclosing(scope: Scope | None) -> list[Scope]:
    """Lists a scope and those around it, the outermost first."""
    scopes = []
    while scope is not None:
        scopes.append(scope)
        scope = scope.parent
    return scopes[::-1]


class Mark(NamedTuple):
    number: int
    scope: Scope | None


@dataclasses.dataclass
class Change:
    """An allocation or a free. All but the address and the direction may be unknown."""

    address: int
    allocates: bool
    scope: Scope | None = None
    allocated: int = 0  # The allocator's totals, after the change.
    reserved: int = 0
    size: int = 0  # As requested.
    frames: Any = ()


class Profile:
    def __init__(self) -> None:
        self._profiler = torch.autograd.profiler.profile(use_kineto=True, profile_memory=True, record_shapes=True)
        self._result: Any = None
        self.arguments: dict[int, list[Any]] = {}  # Each convolution's, but for tensors, by its correlation_id.

    def start(self) -> None:
        self._profiler.__enter__()
        torch.autograd.profiler._is_profiler_enabled = False  # Or compiled code would describe each of its kernels.

    def stop(self) -> None:
        """Must be called on the thread that started."""
        self._result = torch.autograd._disable_profiler()
        events = (event for event in self._result.events() if event.name() in CONVOLUTIONS)
        self.arguments = {event.correlation_id(): event.concrete_inputs() for event in events}

    def last_operator(self) -> str:
        """Names the last operator that the code called, such as "upsample_bilinear2d"."""
        events = self._result.experimental_event_tree()
        while events:
            last = max(events, key=lambda event: event.start_time_ns if _may_operate(event) else 0)
            if last.name.startswith("aten::"):
                return str(last.name).replace("aten::", "")
            events = last.children
        return "an operator"

    def entries(self, history: list[dict[str, Any]]) -> Iterator[Scope | Mark | Change]:
        """Yields each change of the history, with our marks and the operators that may have made a node."""
        timed: list[tuple[int, Scope | Mark | Change]] = []
        for event in self._result.experimental_event_tree():
            _flatten(event, None, timed)
        timed.sort(key=lambda pair: pair[0])
        changes = _changes_in(history)
        for _, entry in timed:
            if not isinstance(entry, Change):
                yield entry
                continue
            for change in changes:
                if (change.address, change.allocates) == (entry.address, entry.allocates):
                    yield dataclasses.replace(entry, size=change.size, frames=change.frames)
                    break
                yield change
        yield from changes


def _may_operate(event: Any) -> bool:
    return not event.name.startswith(("[", MARK))


def _changes_in(history: list[dict[str, Any]]) -> Iterator[Change]:
    for entry in history:
        if entry["action"] in ("alloc", "free_requested"):
            yield Change(entry["addr"], entry["action"] == "alloc", size=entry["size"], frames=entry.get("frames", ()))


def _flatten(event: Any, parent: Scope | None, timed: list[tuple[int, Scope | Mark | Change]]) -> None:
    name = event.name
    if name == "[memory]":
        block = event.extra_fields
        if block.device.type == "cuda" and block.device.index == 0:
            change = Change(block.ptr, block.alloc_size > 0, parent, block.total_allocated, block.total_reserved)
            timed.append((event.start_time_ns, change))
    elif name.startswith(MARK):
        timed.append((event.start_time_ns, Mark(int(name[len(MARK) :]), parent)))
    else:
        scope = Scope(name, parent, getattr(event.extra_fields, "sequence_number", -1), event)
        if scope.sequence_number >= 0 and (parent is None or not parent.is_node()) and not scope.is_node():
            timed.append((event.start_time_ns, scope))
        for child in event.children:
            _flatten(child, scope, timed)

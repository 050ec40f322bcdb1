"""Turns what was recorded into the tracer's events, with an "op" for each allocation. event.go describes them."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import re
from typing import Any, Iterable, NamedTuple

from convcliff_worker.runner import sites
from convcliff_worker.runner.pytorch import torch

from .convolution import Call
from .profile import CONVOLUTIONS, Change, Mark, Scope, enclosing

Event = dict[str, Any]

_PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "_addmm_activation")
_COPIES = ("aten::contiguous", "aten::clone", "aten::to", "aten::cat")
_SIZED_BY_DATA = re.compile(r"nonzero|^index$|index_put|masked_select|unique|bincount|repeat_interleave|nms")
_UNKNOWNS = {  # By the stand-in's names: what to call it, one of unseen.go's reasons, and what was done about it.
    "batch_norm": ("cudnn_batch_norm", "scratch", ""),
    "ctc_loss": ("cudnn_ctc_loss", "scratch", ""),
    "fft": ("cuFFT", "scratch", ""),
    "recurrent": ("cudnn_rnn", "handle", "its workspace, and what it keeps for backward, need a GPU to be sized"),
    "time": ("timing", "autotuning", "spans are made up, so the first candidate wins any autotuning"),
    "graph": ("CUDA graph", "approximate", "the driver's own memory for a graph is not counted"),
}


class Place(NamedTuple):
    module: str
    class_name: str
    line: str
    caller: str


@dataclasses.dataclass
class Running:
    """A module that is running, or else the code around them all."""

    place: Place  # With the last line that it is known to have been at.
    fallback_line: str = ""
    padding: dict[str, Any] = dataclasses.field(default_factory=dict)


@dataclasses.dataclass
class Buffer:
    event: Event
    change: Change
    operator: Scope | None
    call: Call | None


class Refusal(NamedTuple):
    """A request that did not fit."""

    event: Event  # An "op" in the list, which allocates nothing.
    figures: dict[str, int]
    is_for_plan: bool  # PyTorch then tries the next plan, and raises nothing unless it runs out of them.
    buffers_before: int


@functools.lru_cache(maxsize=None)
def _only_calls_others(name: str) -> bool:
    """Says whether an operator, such as aten::conv3d, is no more than a composite of others."""
    namespace, _, short = name.partition("::")
    overloads: Any = getattr(getattr(torch.ops, namespace), short, None)
    if not hasattr(overloads, "overloads"):
        return True
    names = [name if overload == "default" else f"{name}.{overload}" for overload in overloads.overloads()]
    dispatched = [name for name in names if torch._C._dispatch_has_kernel(name) and not name.endswith("out")]
    return all(torch._C._dispatch_has_kernel_for_dispatch_key(name, "CompositeImplicitAutograd") for name in dispatched)


def _operator(scopes: list[Scope]) -> Scope | None:
    """Returns the scope that a trace would call the operator."""
    operators = [scope for scope in scopes if re.fullmatch(r"\w+::\w+", scope.name)]
    return next(
        (scope for scope in operators if not _only_calls_others(scope.name)), operators[0] if operators else None
    )


def _name(scopes: list[Scope]) -> str:
    operator = _operator(scopes)
    if operator is not None:
        return operator.name.replace("aten::", "")
    return "compiled code" if any("Compiled" in scope.name for scope in scopes) else "allocation"


class Events:
    def __init__(self, marked: list[Event], arguments: dict[int, list[Any]], folder: str) -> None:
        """marked holds what each mark stands for. The code in folder is generated, and so has no lines worth naming."""
        self.list: list[Event] = []
        self.calls: dict[Scope, Call] = {}
        self.buffers: list[Buffer] = []
        self.refusals: list[Refusal] = []
        self._marked, self._arguments, self._folder = marked, arguments, folder
        self._next_mark = 0
        self._running = [Running(Place("", "", "", ""))]
        self._phase, self._kind = "forward", ""
        self._ids = itertools.count(1)
        self._live: dict[int, Buffer] = {}  # By address.
        self._kinds: dict[int, str] = {}  # The labels of the live buffers, by address.
        self._sites: dict[Place, int] = {}
        self._place_of_node: dict[tuple[int, int], Place] = {}  # By how many nodes were running, and its number.
        self._cudnn_flags: dict[str, bool] = {}
        self._named_as_unseen: set[tuple[str, str]] = set()

    def read(self, entries: Iterable[Scope | Mark | Change]) -> None:
        for entry in entries:
            if isinstance(entry, Mark):
                self._follow_marks(entry.number, enclosing(entry.scope))
            elif isinstance(entry, Scope):
                self._note_node(enclosing(entry), self._running[-1].place)
            elif entry.allocates:
                self._allocate(entry)
            else:
                self._free(entry)
        self._follow_marks(len(self._marked) - 1, [])

    def _follow_marks(self, last: int, scopes: list[Scope]) -> None:
        """Acts on a mark, after any before it that the profile lacks since another thread made them."""
        while self._next_mark <= last:
            mark = self._marked[self._next_mark]
            self._follow(mark, scopes if self._next_mark == last else [])
            self._next_mark += 1

    def _follow(self, mark: Event, scopes: list[Scope]) -> None:
        kind = mark["type"]
        if kind == "enter":
            place = _place(mark["name"], mark["class"], mark["lines"], mark["fallback_line"])
            self._running.append(Running(place, mark["fallback_line"], mark["padding"]))
        elif kind == "leave":
            self._running.pop()
        elif kind == "phase":
            self._phase = mark["phase"]
        elif kind == "making":
            self._kind = mark["kind"]
        elif kind == "label":
            self._label(mark["kind"], mark["addresses"])
        elif kind == "plan":
            call = self._call(scopes)
            if call is not None:
                call.add_plan(mark)
        elif kind == "refusal":
            self._add_refusal(scopes, mark)
        elif kind == "read":
            self._name_read(scopes, mark["lines"])
        elif kind == "unknown":
            self._name_unseen(scopes, mark["lines"], *_UNKNOWNS[mark["name"]])
        elif kind == "unseen":
            self._name_unseen(scopes, mark["lines"], mark["name"], mark["reason"], mark["text"])
        else:
            self.list.append(mark)

    def _add_refusal(self, scopes: list[Scope], mark: Event) -> None:
        scope = scopes[-1] if scopes else None
        # In forward the result comes before the workspace. In backward another operator makes the results.
        has_result = bool(self.buffers) and self.buffers[-1].change.scope is scope
        is_for_plan = _is_cudnns(scope) and (has_result or self._phase == "backward")
        event = self._add_operator(scopes, mark["lines"])
        self.refusals.append(Refusal(event, mark["figures"], is_for_plan, len(self.buffers)))

    def _label(self, kind: str, addresses: list[int]) -> None:
        new = [address for address in addresses if address in self._live and self._kinds.get(address) != kind]
        self._kinds.update(dict.fromkeys(new, kind))
        if new:
            self.list.append({"type": "kind", "kind": kind, "ids": [_id(self._live[address]) for address in new]})

    def _name_read(self, scopes: list[Scope], lines: list[tuple[str, bool]]) -> None:
        name = _name(scopes)
        if _SIZED_BY_DATA.search(name):
            self._name_unseen(scopes, lines, name, "shape", "its size depends on values, which all read as zero")
        elif self._phase != "optimizer":
            self._name_unseen(scopes, lines, "a value", "value", "no kernel has computed it, so it reads as zero")

    def _name_unseen(self, scopes: list[Scope], lines: Any, name: str, reason: str, text: str) -> None:
        place = self._locate(scopes, lines)[0]
        key = name, place.line if reason in ("shape", "value") else ""
        if key not in self._named_as_unseen:
            self._named_as_unseen.add(key)
            site = self._site(place)
            self.list.append({"type": "unseen", "name": name, "reason": reason, "text": text, "site": site})

    def _note_node(self, scopes: list[Scope], place: Place) -> None:
        """Keeps the place of the innermost operator that may have made a node. The last with its number did."""
        depth = sum(scope.is_node() for scope in scopes)
        for scope in reversed(scopes):
            if scope.is_node() or scope.parent is not None and scope.parent.is_node() and "::" not in scope.name:
                return
            if scope.sequence_number >= 0:
                self._place_of_node[depth, scope.sequence_number] = place

    def _locate(self, scopes: list[Scope], lines: list[tuple[str, bool]]) -> tuple[Place, str]:
        """Returns the place and the phase of what happens now. In backward the place is the forward operator's."""
        running, phase = self._running[-1], self._phase
        if phase == "backward" and len(self._running) > 1:
            phase = "recompute"
        nodes = [scope for scope in scopes if scope.is_node()]
        if nodes and phase == "backward":
            return self._place_of_node.get((len(nodes) - 1, nodes[-1].sequence_number), running.place), phase
        if lines:
            running.place = _place(running.place.module, running.place.class_name, lines, running.fallback_line)
        self._note_node(scopes, running.place)
        return running.place, phase

    def _site(self, place: Place) -> int:
        if place not in self._sites:
            self._sites[place] = -len(self._sites) - 1  # The runner's own count upwards.
            described = dict(zip(("module", "class", "line", "caller"), place))
            self.list.append({"type": "site", "site": self._sites[place], "place": described})
        return self._sites[place]

    def _add_operator(self, scopes: list[Scope], lines: list[tuple[str, bool]]) -> Event:
        place, phase = self._locate(scopes, lines)
        event = {"type": "op", "name": _name(scopes), "phase": phase, "site": self._site(place)}
        self.list.append(event)
        return event

    def _call(self, scopes: list[Scope]) -> Call | None:
        scope = next((scope for scope in scopes if scope.name in CONVOLUTIONS), None)
        if scope is not None and scope not in self.calls:
            arguments = self._arguments[scope.event.correlation_id]
            self.calls[scope] = Call(scope, arguments, self._cudnn_flags, self._running[-1].padding)
        return None if scope is None else self.calls[scope]

    def _lines(self, frames: Iterable[dict[str, Any]]) -> list[tuple[str, bool]]:
        lines = []
        for frame in frames:
            source = sites._source(frame["filename"])
            is_generated = frame["filename"].startswith(self._folder)
            if source is not None and not is_generated and frame["name"] != "__torch_function__":
                lines.append((f"{source.name}:{frame['line']}", source.is_installed))
        return lines

    def _allocate(self, change: Change) -> None:
        scopes = enclosing(change.scope)
        event = self._add_operator(scopes, self._lines(change.frames))
        event["new"] = [{"id": next(self._ids), "bytes": change.size}]
        buffer = self._live[change.address] = Buffer(event, change, _operator(scopes), self._call(scopes))
        event["kind"] = self._kind or self._kind_of(buffer, scopes)
        self.buffers.append(buffer)
        if buffer.call is not None:
            buffer.call.observed["ids"].append(_id(buffer))

    def _kind_of(self, buffer: Buffer, scopes: list[Scope]) -> str:
        """Returns what a new buffer is for, where its operator tells."""
        name = buffer.event["name"]
        if self._running[-1].padding and any(scope.name.endswith(("::pad", "_pad_nd")) for scope in scopes):
            return "padded_copies"
        if buffer.operator is None:
            return ""
        if name == "_to_copy":
            source = buffer.operator.event.extra_fields.inputs[0]
            if source is None or source.device.type != "cuda":
                return "inputs"
            return "weight_casts" if self._kinds.get(source.storage_data_ptr) == "parameters" else ""
        # A product's result comes first. What the same operator then takes with no help from another is cuBLAS's.
        is_later = bool(self.buffers) and self.buffers[-1].operator is buffer.operator
        return "workspace" if name in _PRODUCTS and is_later and buffer.change.scope is buffer.operator else ""

    def _free(self, change: Change) -> None:
        buffer = self._live.pop(change.address, None)
        self._kinds.pop(change.address, None)
        if buffer is None:
            return
        self.list.append({"type": "free", "ids": [_id(buffer)]})
        if buffer.operator is not None and buffer.operator in enclosing(change.scope):
            buffer.event["kind"] = "workspace" if _is_workspace(buffer.call, buffer.change.scope) else "temporaries"

    def gave_up(self) -> bool:
        """Says whether the code met out-of-memory, and allocated nothing afterwards."""
        last = self.refusals[-1] if self.refusals else None
        return last is not None and not last.is_for_plan and last.buffers_before == len(self.buffers)

    def add_failure(self) -> Event:
        """Makes the last refused request an allocation, and returns its figures."""
        refusal, number = self.refusals.pop(), next(self._ids)
        refusal.event["new"] = [{"id": number, "bytes": refusal.figures["requested_bytes"]}]
        return {"id": number, **refusal.figures}

    def caught(self) -> list[dict[str, int]]:
        """Returns the figures of each error that the code caught. Only their operators are left allocating nothing."""
        raised = [refusal for refusal in self.refusals if not refusal.is_for_plan]
        kept = {id(refusal.event) for refusal in raised}
        self.list = [event for event in self.list if event["type"] != "op" or "new" in event or id(event) in kept]
        return [refusal.figures for refusal in raised]

    def drop_trials(self) -> list[Buffer]:
        """Takes out the workspaces in which cudnn.benchmark tried its candidates, and returns them.

        A problem is tried in its first call. The trial of each pass is the first workspace after that pass's result.
        """
        first_calls: dict[str, Call] = {}
        trials, previous = [], None
        for buffer in self.buffers:
            call = buffer.call
            is_workspace = call is not None and buffer.event["kind"] == "workspace"
            follows_one = previous is not None and previous.call is call and previous.event["kind"] == "workspace"
            previous = buffer
            if call is None:
                continue
            is_first = first_calls.setdefault(call.problem, call) is call
            if is_workspace and call.benchmarks and is_first and not follows_one and _is_cudnns(buffer.change.scope):
                call.observed["ids"].remove(_id(buffer))
                del buffer.event["new"]
                trials.append(buffer)
            elif is_workspace:
                call.observed["workspace"] = max(call.observed["workspace"], buffer.change.size)
        self.buffers = [buffer for buffer in self.buffers if "new" in buffer.event]
        return trials


def _id(buffer: Buffer) -> int:
    return int(buffer.event["new"][0]["id"])


def _place(module: str, class_name: str, lines: list[tuple[str, bool]], fallback_line: str) -> Place:
    line = lines[0][0] if lines else fallback_line
    return Place(module, class_name, line, next((own for own, is_installed in lines if not is_installed), line))


def _is_cudnns(scope: Scope | None) -> bool:
    return scope is not None and ("cudnn_convolution" in scope.name or scope.name in CONVOLUTIONS)


def _is_workspace(call: Call | None, scope: Scope | None) -> bool:
    """Says whether a temporary is a convolution's workspace or columns, and not a copy of a tensor."""
    if call is None:
        return False
    scopes = enclosing(scope)
    inside = [scope.name for scope in scopes[scopes.index(call.scope) + 1 :]]
    return not any(name.startswith(_COPIES + ("aten::sum",)) for name in inside)

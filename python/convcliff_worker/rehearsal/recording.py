"""The state of a run in real PyTorch. What the hooks see is held back, with a mark in the profile, until the end."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import pickle
import re
import sys
import threading
import traceback
from typing import Any, Iterable, Iterator, NoReturn

from convcliff_worker.common import standin
from convcliff_worker.common.pytorch import NO_PLAN, memory_variables, own_padding
from convcliff_worker.runner.channel import Channel
from convcliff_worker.runner.errors import BadRequest
from convcliff_worker.runner.patching import Function, patch
from convcliff_worker.runner.pytorch import Tensor, torch
from convcliff_worker.runner.run import Run
from convcliff_worker.runner.sites import running_lines, show_line
from convcliff_worker.sampling.laps import Usage

from .events import Event, Events
from .profile import MARK, Profile

# How PyTorch says that a tensor is too large for a kernel, whatever the memory.
_LIMIT = re.compile(r"INT_MAX|32.?bit|invalid configuration argument|is too large|STATUS_NOT_SUPPORTED", re.IGNORECASE)
_record_memory_history = torch.cuda.memory._record_memory_history


def _address(tensor: Tensor | None) -> int:
    if tensor is None or not tensor.is_cuda:
        return 0
    try:
        return int(tensor.untyped_storage().data_ptr())
    except RuntimeError:  # It is sparse, or wraps other tensors.
        return 0


class Recording(Run):
    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        super().__init__(channel, setup["folder"])
        self._setup = setup
        self._profile = Profile()
        self._marked: list[Event] = []
        self._is_recording = False
        self._refusals = 0
        self._out_of_memory = ""  # PyTorch's message, if that is how the run ended.
        self._refused: dict[str, str] | None = None  # Where and why, if an operator's limit ended it.
        patch(channel, "queue", self._hold)
        patch(self.sites, "inside", self._inside)

    def start(self) -> None:
        """Starts to record. CUDA itself is left for the user's code to start, which may first change its settings."""
        try:
            standin.check(self._setup["rehearsal"])
        except RuntimeError as error:
            raise BadRequest(str(error)) from None
        if self._setup["rehearsal"]:
            standin.listen(self._hear)
        torch.cuda._lazy_call(self._watch_allocator)
        self._profile.start()
        self._is_recording = True

    def _watch_allocator(self) -> None:
        _record_memory_history(context="alloc", stacks="python")
        torch._C._cuda_attach_out_of_memory_observer(self._note_refusal)
        if self._setup["limit_bytes"]:
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(min(1.0, self._setup["limit_bytes"] / total), 0)

    def _mark(self, event: Event) -> None:
        with self.channel.lock, torch._C._profiler._RecordFunctionFast(f"{MARK}{len(self._marked)}"):
            self._marked.append(event)

    def _lines(self) -> list[tuple[str, bool]]:
        """Returns the running lines, but for those that a compiler has generated."""
        return [line for line in running_lines() if not line[0].startswith(self._setup["folder"])]

    def _hold(self, queue: Function, event: Event) -> None:
        is_question = event["type"].endswith("?")
        if self._is_recording and not is_question:
            self._mark(event)
        else:
            queue(event)

    def _hear(self, message: Event) -> None:
        if not self._is_recording:
            return
        # The scaler reads only whether a gradient overflowed, and no is the usual answer.
        frame = sys._getframe(1).f_back
        if message["type"] == "read" and frame is not None and frame.f_code.co_filename.endswith("grad_scaler.py"):
            return
        if message["type"] == "read":
            self.coverage.note_placeholder()
        self._mark(message if message["type"] == "plan" else {**message, "lines": self._lines()})

    def _note_refusal(self, _device: int, requested: int, *_: int) -> None:
        self._refusals += 1
        figures = {"requested_bytes": requested, "allocated_bytes": torch.cuda.memory_allocated()}
        self._mark({"type": "refusal", "lines": self._lines(), "figures": figures})

    @contextlib.contextmanager
    def _between(self, first: Event, last: Event) -> Iterator[None]:
        self._mark(first)
        try:
            yield
        finally:
            self._mark(last)

    @contextlib.contextmanager
    def _inside(self, inside: Function, module: Any, name: str) -> Iterator[None]:
        made_at = "" if module is None else self.sites.made_at.get(module)
        entry = {
            "type": "enter",
            "name": name,
            "class": "" if module is None else type(module).__name__,
            "lines": self._lines(),
            "fallback_line": made_at or self.sites.fallback_line,
            "padding": own_padding(module),
        }
        with inside(module, name), self._between(entry, {"type": "leave"}):
            yield

    @contextlib.contextmanager
    def in_phase(self, phase: str) -> Iterator[None]:
        marks = self._between({"type": "phase", "phase": phase}, {"type": "phase", "phase": self.phase})
        with marks, super().in_phase(phase):
            yield

    def making(self, kind: str) -> contextlib.AbstractContextManager[None]:
        kind = "inputs" if kind == "target" else kind  # A real allocation cannot be moved to an earlier time.
        return self._between({"type": "making", "kind": kind}, {"type": "making", "kind": ""})

    def any_on_gpu(self, members: Iterable[Tensor]) -> bool:
        return any(tensor.is_cuda for tensor in members)

    def usage(self) -> Usage:
        if not torch.cuda.is_initialized():
            return Usage(0, 0, 0)
        figures = torch._C._cuda_memoryStats(0)
        requested = figures["requested_bytes"]["all"]
        return Usage(figures["allocation"]["all"]["allocated"], requested["allocated"], requested["current"])

    def label(self, kind: str, members: Iterable[Tensor | None]) -> None:
        with torch._C.DisableTorchFunction():
            self._mark({"type": "label", "kind": kind, "addresses": list(map(_address, members))})

    def unseen(self, name: str, reason: str, text: str = "") -> None:
        self._mark({"type": "unseen", "name": name, "reason": reason, "text": text, "lines": self._lines()})

    def fail(self, error: BaseException) -> NoReturn:
        message = str(error).strip().partition("\n")[0]
        # When no plan's workspace fits, PyTorch hides the allocator's errors behind one of its own.
        if self._refusals and ("out of memory" in str(error) or NO_PLAN.search(message)):
            self._out_of_memory = message
            self.stop("ran out of memory", error)
        if isinstance(error, RuntimeError) and (_LIMIT.search(message) or NO_PLAN.search(message)):
            frames = traceback.walk_tb(error.__traceback__)
            lines = [show_line(frame.f_code.co_filename, number) for frame, number in frames]
            where = next(filter(None, reversed(lines)), self.sites.fallback_line)
            self._refused = {"where": where, "reason": message.rstrip(".")}
            self.stop("ended at PyTorch's error", error)
        super().fail(error)

    def finish(self, stopped: str = "", error: dict[str, Any] | None = None) -> NoReturn:
        """First sends the events, and writes the allocator's own figures to a file."""
        with self.channel.lock:
            if self._is_recording and self.channel.is_owner():
                self._is_recording = False
                problem = self._problem()
                if problem:
                    error = error or {"text": problem}
                elif self._report():
                    error = None  # Whatever the code made of it, the finding is that memory ran out.
            super().finish(stopped, error)

    def _problem(self) -> str:
        if threading.current_thread() is not threading.main_thread():
            return "--runner torch follows the main thread, and this code takes its steps on another; leave it out"
        if torch.cuda.get_allocator_backend() != "native":
            return "--runner torch reads PyTorch's own allocator, which backend:cudaMallocAsync replaces"
        return ""

    def _report(self) -> bool:
        """Returns whether the run ended for lack of memory."""
        self._profile.stop()
        snapshot = torch.cuda.memory._snapshot() if torch.cuda.is_initialized() else {"segments": []}
        histories = snapshot.setdefault("device_traces", [[]])
        if any(histories[1:]):
            self.channel.warn("the code used more than one GPU, and only the first is counted")
        events = Events(self._marked, self._profile.arguments, self._setup["folder"])
        events.read(self._profile.entries(histories[0]))
        observed = self._figures(events)
        for event in events.list:
            self.channel.queue(event)
        in_folder = functools.partial(os.path.join, self._setup["folder"])
        with open(in_folder("observed.json"), "w") as file:
            json.dump(observed, file)
        if self._setup["snapshot"]:
            with open(in_folder("snapshot.pickle"), "wb") as binary:
                pickle.dump(snapshot, binary)
        return observed["failure"] is not None

    def _figures(self, events: Events) -> dict[str, Any]:
        """Returns the content of observed.json."""
        has_failed = self._out_of_memory or events.gave_up()
        failure = {**events.add_failure(), "message": self._out_of_memory} if has_failed else None
        trials = [buffer.change.allocated for buffer in events.drop_trials()]
        peaks = [buffer.change.allocated for buffer in events.buffers]
        reserved = [buffer.change.reserved for buffer in events.buffers]
        if not trials:  # These cover the threads that the profile does not.
            peaks.append(torch.cuda.max_memory_allocated(0) if torch.cuda.is_initialized() else 0)
            reserved.append(torch.cuda.max_memory_reserved(0) if torch.cuda.is_initialized() else 0)
        card = torch.cuda.get_device_properties(0) if torch.cuda.is_initialized() else None
        return {
            "peak_bytes": max(peaks),
            "reserved_bytes": max(reserved),
            "trial_peak_bytes": max(trials + peaks) if trials else 0,
            "passed_over": sum(refusal.is_for_plan for refusal in events.refusals),
            "caught": events.caught(),
            "failure": failure,
            "refused": self._refused and {**self._refused, "operator": self._profile.last_operator()},
            "calls": [call.observed for call in events.calls.values() if call.observed["ids"]],
            "gpu": card.name if card else "",
            "lacks_kernels": card is not None and not standin.has_kernels(card.major, card.minor),
            "variables": memory_variables(),
            "cudnn_number": torch.backends.cudnn.version() or 0,
        }

"""The state of a trace, and the events that it writes: operators with what they allocate, and frees."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
from typing import Any, ContextManager, Dict, Iterable, NamedTuple

from convcliff_worker.common.pytorch import memory_variables
from convcliff_worker.runner.channel import Channel
from convcliff_worker.runner.pytorch import Tensor, torch
from convcliff_worker.runner.run import Run
from convcliff_worker.runner.sites import Stack, running_line
from convcliff_worker.sampling.laps import Usage

from .api import Operator, arguments
from .host import Host
from .storages import Storage, Storages

_MOST_OPERATORS = 2_000_000
_CUDA_LIBRARIES = re.compile(rb"lib(?:c10_cuda|torch_cuda|cudart)\.so")
_CUDA_COMPILERS = ("cupy", "pycuda", "numba.cuda")


class Card(NamedTuple):
    """The GPU that the traced code is told it has."""

    name: str
    major: int
    minor: int
    memory: int
    multiprocessors: int
    cudnn: int  # Its version, or 0.


class _Thread(threading.local):
    plain = False
    untraced = False
    autocast = False  # Whether CUDA's is on. PyTorch's own flag always reads as off below autograd.
    placing = ""  # Where the running call asked for its result: "cuda", "meta", or "" for beside its inputs.
    kind = ""  # What the tensors being made are for, if the caller knows.


# These two blocks are entered for every operator, for which contextlib's are too slow.


class _Setting:
    def __init__(self, thread: _Thread, values: dict[str, Any]) -> None:
        self._thread, self._values = thread, values

    def __enter__(self) -> None:
        self._before = {name: getattr(self._thread, name) for name in self._values}
        vars(self._thread).update(self._values)

    def __exit__(self, *_: Any) -> None:
        vars(self._thread).update(self._before)


class _Plain:
    __slots__ = ("_before", "_guard", "_thread", "_untraced")

    def __init__(self, thread: _Thread, untraced: bool) -> None:
        self._thread, self._untraced = thread, untraced

    def __enter__(self) -> None:
        thread = self._thread
        self._before = thread.plain, thread.untraced
        thread.plain, thread.untraced = True, self._untraced or self._before[1]
        self._guard = torch._C.DisableTorchFunction()
        self._guard.__enter__()

    def __exit__(self, *_: Any) -> None:
        self._guard.__exit__(None, None, None)
        self._thread.plain, self._thread.untraced = self._before


class Trace(Run):
    tracebacks_end_at = "_record"  # Below it are the meta kernels.
    traces_children = sys.platform == "linux"

    def __init__(self, channel: Channel, setup: dict[str, Any]) -> None:
        super().__init__(channel, setup["folder"])
        channel.before_send = self.send_frees
        self.card = Card(**setup["device"])
        self.capacity = self.card.memory
        self.thread = _Thread()
        self.storages = Storages()
        self.host = Host()
        self.operator_count = 0
        self.errors_raised = 0  # Of out-of-memory.
        self.usable = 0  # The bytes that the allocator may take, once `oom` has been told.
        self.fitted: dict[Any, int] = {}  # For `oom`: the most bytes with which an operator has fitted.
        self.has_handed_out_one_row = False  # Whether a placeholder that NumPy got had an axis of length 1.
        self.default_to_gpu = False  # Set by torch.set_default_tensor_type.
        self.weight_casts: dict[
            int, tuple[Tensor, Tensor]
        ] = {}  # The weight is kept too, so that its id stays its own.
        self.known_results: dict[Any, Any] = {}  # Most meta kernels take far longer than a look-up.
        self.elementwise_types: dict[Any, Any] = {}  # The type of a result, by the operator and its arguments' types.
        self.noted: list[dict[str, Any]] | None = None  # The operators and frees of a call that `repeats` is noting.
        self.gives_channels_last: dict[str, bool] = {}  # By the convolution's description.
        self.site_of_weight: dict[int, int] = {}  # By the id of a convolution's weight's storage.
        self.library = torch.library.Library("aten", "IMPL")  # Our kernels last as long as it does.
        self.modes: list[Any] = []  # PyTorch crashes on popping a mode that only its own stack refers to.
        self.modules_at_start: set[str] = set()
        self._has_allocator = False
        self._has_used_rules = False
        self._cublas_config = ""
        self._named_as_unseen: set[tuple[str, str]] = set()
        self._maybe_in_place: tuple[dict[str, Any], int, Storage] | None = None

    def setting(self, **values: Any) -> ContextManager[None]:
        """Returns a block for which attributes of `thread` are set."""
        return _Setting(self.thread, values)

    def plain(self) -> ContextManager[None]:
        """Returns a block in which tensors show their real device, and subclasses have no say."""
        return _Plain(self.thread, False)

    def untraced(self) -> ContextManager[None]:
        """Returns a `plain` block whose operators are not recorded."""
        return _Plain(self.thread, True)

    def making(self, kind: str) -> ContextManager[None]:
        return self.setting(kind=kind)

    def any_on_gpu(self, members: Iterable[Tensor]) -> bool:
        with self.plain():
            return any(map(self.storages.on_gpu, members))

    def usage(self) -> Usage:
        with self.channel.lock:
            self.send_frees()
            return Usage(self.storages.allocations, self.storages.bytes_allocated, self.storages.bytes_live)

    def has_used_gpu(self) -> bool:
        return self.storages.has_used_gpu

    def label(self, kind: str, members: Iterable[Tensor | None]) -> None:
        with self.channel.lock, self.plain():
            self.send_frees()
            ids = []
            for tensor in members:
                storage = None if tensor is None else self.storages.find(tensor)
                if storage is not None and storage.on_gpu and storage.kind != kind:
                    storage.kind = kind
                    ids.append(storage.id)
            if ids:
                self.channel.queue({"type": "kind", "kind": kind, "ids": ids})

    def send_frees(self) -> None:
        """Reports what has been freed. It must come before anything else is sent, and needs the channel's lock."""
        freed = self.storages.take_freed()
        if self._maybe_in_place is not None:
            event, old_id, new = self._maybe_in_place
            self._maybe_in_place = None
            if old_id in freed and new.id not in freed:
                freed.remove(old_id)
                new.id = old_id
                del event["new"]
        if freed:
            self._queue({"type": "free", "ids": freed})

    def _queue(self, event: dict[str, Any]) -> None:
        self.channel.queue(event)
        if self.noted is not None:
            self.noted.append(event)

    def start_allocator(self) -> None:
        """Sends the variables that set the allocator and cuDNN. PyTorch reads them once, when the GPU is first used."""
        if not self._has_allocator:
            self._has_allocator = True
            gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "").partition(",")[0]
            self.channel.queue({"type": "allocator", "variables": memory_variables(), "text": gpu})

    def note_rules_used(self) -> None:
        """Says, once, that the trace would differ under another PyTorch release or cuDNN."""
        if not self._has_used_rules:
            self._has_used_rules = True
            with self.channel.lock:
                self.send_frees()
                self.channel.queue({"type": "by_release"})

    def _send_cublas_config(self) -> None:
        """Follows the variable that sizes cuBLAS's workspace. MONAI sets it when it is imported."""
        config = os.environ.get("CUBLAS_WORKSPACE_CONFIG", "")
        if config != self._cublas_config:
            self._cublas_config = config
            self.channel.queue({"type": "cublas", "text": config})

    def send_operator(
        self, name: str, new: list[Storage], kind: str, details: dict[str, Any], stack: Stack | None = None
    ) -> dict[str, Any]:
        """Records an operator and its new storages, after a `send_frees`, and returns the event."""
        if self.children.is_bad_fork:
            self.children.refuse_the_gpu()
        self.start_allocator()
        if "blas" in details or "conv" in details:
            self._send_cublas_config()
        self.operator_count += 1
        phase = "recompute" if self.phase == "backward" and torch.is_grad_enabled() else self.phase
        site = self.sites.of_operator(phase == "backward", stack)
        event = {"type": "op", "name": name, "phase": phase, "site": site, **details}
        if new:
            event["new"] = [{"id": storage.id, "bytes": storage.size} for storage in new]
        if kind:
            event["kind"] = kind
            for storage in new:
                storage.kind = kind
        self._queue(event)
        return event

    def check_limits(self) -> None:
        """Ends a run that has taken too long."""
        self.steps.check_time()
        if self.operator_count >= _MOST_OPERATORS:
            self.stop(f"stopped after {_MOST_OPERATORS} operators")

    def may_overwrite(self, event: dict[str, Any], old: Storage, new: Storage) -> None:
        """Turns the last operator into one in place, should its input be freed before anything else happens."""
        self._maybe_in_place = event, old.id, new

    def unseen(self, name: str, reason: str, text: str = "", each_line: bool = False) -> None:
        """Names what the trace cannot show, once or once for each line. The reason is one of unseen.go's."""
        key = name, running_line() if each_line else ""
        if key not in self._named_as_unseen:
            self._named_as_unseen.add(key)
            with self.channel.lock:
                self.send_frees()
                site = self.sites.of_operator(self.phase == "backward")
                self.channel.queue({"type": "unseen", "name": name, "reason": reason, "text": text, "site": site})

    def send_end(self, stopped: str = "", error: dict[str, Any] | None = None) -> None:
        """First names compiled modules that use CUDA. Unless they register operators, their calls pass us by."""
        for name, module in list(sys.modules.items()):
            if name not in self.modules_at_start and not name.startswith("torch.") and _uses_cuda(name, module):
                text = "this module can allocate on the GPU by itself, which is not counted"
                self.channel.send("unseen", name=name, reason="extension", text=text)
        super().send_end(stopped, error)


def _uses_cuda(name: str, module: Any) -> bool:
    path = getattr(module, "__dict__", {}).get("__file__") or ""
    if path.endswith(".so"):
        with contextlib.suppress(OSError), open(path, "rb") as file:
            return _CUDA_LIBRARIES.search(file.read(4 << 20)) is not None
    return name in _CUDA_COMPILERS


class Call(Dict[str, Any]):
    """An operator's arguments by name, with the trace that it is part of."""

    def __init__(self, trace: Trace, operator: Operator, args: Any, kwargs: Any, details: dict[str, Any]) -> None:
        super().__init__(arguments(operator, args, kwargs))
        self.trace = trace
        self.details = details  # More keys for the operator's event.

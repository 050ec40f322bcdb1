"""The state of a run, and its end."""

from __future__ import annotations

import abc
import contextlib
import functools
import math
import os
import sys
import traceback
import weakref
from typing import Any, ContextManager, Iterable, Iterator, NoReturn

from convcliff_worker.sampling.coverage import Coverage
from convcliff_worker.sampling.laps import Usage

from .account import Account
from .changes import Changes
from .channel import Channel
from .children import Children
from .errors import BadRequest, Untraceable, describe
from .files import FileGuard
from .patching import Function, patch
from .pytorch import Tensor
from .sites import Sites, shorten
from .steps import Steps


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            if stream is not None:
                stream.flush()


class Run(abc.ABC):
    """All that is known of the user's code as it runs. A subclass adds what it knows of the GPU."""

    tracebacks_end_at = ""  # Our function, if there is one, below which a traceback would only confuse.
    traces_children = False  # Otherwise they are only watched for a use of the GPU.

    def __init__(self, channel: Channel, folder: str) -> None:
        self.channel = channel
        self.sites = Sites(channel)
        self.steps = Steps(channel, self.stop)
        self.account = Account(channel)
        self.coverage = Coverage(self)
        self.children = Children(self)
        self.capacity = math.inf  # The GPU's bytes, where the code is let allocate more than that.
        self.most_selected = math.inf  # By a mask whose values are unknown, while an adapter knows a bound.
        self.gpus = 1  # How many the code sees. It runs as the first rank, on the first.
        self.has_process_group = False
        self.raises_oom = False  # Whether out-of-memory is raised in code that may catch it.
        self.changes = Changes({})
        self.files = FileGuard(folder, lambda path: channel.send("file", name=shorten(path)), self._keep_downloads)
        self.phase = "forward"  # Or "backward" or "optimizer".
        self.models: weakref.WeakSet[Any] = weakref.WeakSet()
        self.optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
        self.optimizer_classes: set[type] = set()
        self.blocks: set[str] = set()  # The names of the called modules that have modules inside.
        self.modules_moving = 0  # How many calls such as Module.to are under way, one inside the other.
        self._stack: list[Any] = []  # Where the run was stopped.

    @abc.abstractmethod
    def any_on_gpu(self, members: Iterable[Tensor]) -> bool: ...

    @abc.abstractmethod
    def usage(self) -> Usage:
        """Returns what has been asked of the GPU so far. Turns of a loop are compared by it, so it must be cheap."""

    @abc.abstractmethod
    def label(self, kind: str, members: Iterable[Tensor | None]) -> None:
        """Says what some tensors' storages are for, from their allocation on. The kind is one of kinds.go's."""

    @abc.abstractmethod
    def making(self, kind: str) -> ContextManager[None]:
        """Returns a block whose new tensors are of one kind."""

    @abc.abstractmethod
    def unseen(self, name: str, reason: str, text: str = "") -> None:
        """Names something that is not counted exactly. The reason is one of unseen.go's."""

    def has_used_gpu(self) -> bool:
        return any(self.usage())

    def patch(self, owner: Any, name: str, replacement: Function) -> None:
        """Replaces owner.name. The replacement is called with this run, the original, and then the arguments."""
        patch(owner, name, functools.partial(replacement, self))

    def add_model(self, model: Any, root: str | None = None) -> None:
        """Names a model's modules if it is new, and labels its weights."""
        if model not in self.models:
            self.models.add(model)
            self.sites.name_modules(model, root)
        tables = (table for module in model.modules() for table in (module._parameters, module._buffers))
        self.label("parameters", [weight for table in tables for weight in table.values()])

    @contextlib.contextmanager
    def in_phase(self, phase: str) -> Iterator[None]:
        before, self.phase = self.phase, phase
        try:
            yield
        finally:
            self.phase = before

    def _keep_downloads(self, files: Any) -> list[str]:
        return list(self.channel.ask("keep?", files=files)) if self.channel.is_owner() else []

    def fail(self, error: BaseException) -> NoReturn:
        if isinstance(error, SystemExit) and self.children.is_child:
            raise error
        if isinstance(error, BadRequest):
            self.finish(error={"text": str(error)})
        text = describe(error, self.tracebacks_end_at)
        if self.steps.is_trained():
            print(text, file=sys.stderr)
            causes = "perhaps on a placeholder or a skipped turn; its traceback is in its output"
            self.channel.warn(f"after its steps the script failed, {causes}: {text.splitlines()[-1]}")
            self.stop("failed after its steps", error)
        if self.children.is_child:
            print(text, file=sys.stderr)  # Its parent may be reading that.
        self.finish(error={"traceback": text, "untraceable": isinstance(error, Untraceable)})

    def stop(self, how: str, error: BaseException | None = None) -> NoReturn:
        """Ends the run before the script's end: at the running lines, or else where an error was raised."""
        self._stack = list(traceback.walk_tb(error.__traceback__) if error else traceback.walk_stack(sys._getframe()))
        self.coverage.note_stopped()
        self.finish(stopped=how)

    def finish(self, stopped: str = "", error: dict[str, Any] | None = None) -> NoReturn:
        """Sends the last event and leaves at once: an exception could be caught, and the script would go on."""
        with self.channel.lock:
            self.send_end(stopped, error)
            if "multiprocessing" in sys.modules:
                for worker in sys.modules["multiprocessing"].active_children():
                    worker.terminate()
            os._exit(int(self.children.is_child and error is not None))

    def send_end(self, stopped: str = "", error: dict[str, Any] | None = None) -> None:
        """Sends this process's last event. It needs the channel's lock."""
        flush_output()
        self.children.note_end(has_failed=error is not None)
        self.coverage.note_end()
        if error is None and self.changes.unapplied():
            error = {"text": self.changes.unapplied(), "unapplied": True}
        account = {
            "finished": not stopped,
            "unreached": [] if error else self.coverage.unreached(self._stack),
            "loops": self.account.loops(),
            "steps_taken": self.steps.taken,
            "steps_skipped": round(self.steps.skipped),
        }
        self.channel.send("end", stopped=stopped, account=account, error=error)
        self.channel.flush(is_last=True)

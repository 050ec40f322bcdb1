"""The pipe to convcliff: a JSON value a line comes in, and a list of events goes out. See trace/event.go."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import signal
import threading
import warnings
from typing import Any, Callable, Iterator

_REQUESTS, _EVENTS = 3, 4
_MOST_QUEUED = 512


def fork() -> int:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Libraries' idle threads are no danger here.
        return os.fork()


class Channel:
    def __init__(self, pipes: str = "") -> None:
        """A child process opens the pipes in the folder of descriptors that its parent's `pipes` names."""
        self.lock = threading.RLock()  # Held while events are made, as the user's code may have threads.
        self.before_send: Callable[[], None] = lambda: None  # It may queue events that must come first.
        self.pipes = pipes or os.path.realpath("/proc/self/fd")
        requests = os.open(f"{pipes}/{_REQUESTS}", os.O_RDONLY) if pipes else _REQUESTS
        self._requests = os.fdopen(requests, "rb", closefd=False)
        self._events = os.open(f"{pipes}/{_EVENTS}", os.O_WRONLY) if pipes else _EVENTS
        self._process = 0  # The id that this process's events carry. The first one's is 0.
        self._turns: int | None = None  # The file that a run's processes lock, to use the pipes one at a time.
        self._queued: list[dict[str, Any]] = []
        self._warnings: set[str] = set()
        self._owner = os.getpid()

    def claim(self) -> None:
        """Makes this process the one that talks. Its forks stay silent, unless they call `share`."""
        self._owner = os.getpid()
        for descriptor in (_REQUESTS, _EVENTS):
            os.set_inheritable(descriptor, False)

    def branch(self, paths: list[str]) -> None:
        """Forks. The new process talks through the two pipes at some paths, and the old one says that it is ready."""
        pipes = {_REQUESTS: os.open(paths[0], os.O_RDONLY), _EVENTS: os.open(paths[1], os.O_WRONLY)}
        is_new = fork() == 0
        for usual, opened in pipes.items():
            if is_new:
                os.dup2(opened, usual)
            os.close(opened)
        if is_new:
            self.pipes = os.path.realpath("/proc/self/fd")
            self.claim()
        else:
            self.send("end")

    def share(self, folder: str, process: int) -> None:
        """Makes this process one of those that talk in the run whose folder is given."""
        if self._owner != os.getpid():  # A fork has its parent's events, and perhaps a lock that no thread will free.
            self.lock, self._queued = threading.RLock(), []
        self._owner, self._process = os.getpid(), process
        if self._turns is None:
            self._turns = os.open(os.path.join(folder, "turns"), os.O_RDWR | os.O_CREAT)

    def was_owner_at_fork(self) -> bool:
        return self._owner == os.getppid()

    def is_owner(self) -> bool:
        return self._owner == os.getpid()

    def queue(self, event: dict[str, Any]) -> None:
        """Is `send` without `before_send`. The caller may still change the event, until the next one or a flush."""
        if len(self._queued) >= _MOST_QUEUED:
            self.flush()
        self._queued.append(event)

    def send(self, kind: str, **fields: Any) -> None:
        with self.lock:
            self.before_send()
            self.queue({"type": kind, **fields})

    def warn(self, text: str) -> None:
        if text not in self._warnings:
            self._warnings.add(text)
            self.send("warning", text=text)

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        """A block in which no other process uses the pipes. A child that has outlived its run ends here."""
        with self.lock:
            turns = self._turns if self.is_owner() else None
            if turns is not None:
                fcntl.lockf(turns, fcntl.LOCK_EX)
                if self._process and os.fstat(turns).st_size:
                    os.kill(os.getpid(), signal.SIGKILL)
            try:
                yield
            finally:
                if turns is not None:
                    fcntl.lockf(turns, fcntl.LOCK_UN)

    def _write(self) -> None:
        events = [{**event, "process": self._process} for event in self._queued] if self._process else self._queued
        data = (json.dumps(events, separators=(",", ":"), check_circular=False) + "\n").encode() if events else b""
        self._queued.clear()
        while data and self.is_owner():
            written = os.write(self._events, data)
            data = data[written:]

    def flush(self, is_last: bool = False) -> None:
        """Sends what is queued. With the first process's last events, the run is over for its children too."""
        with self._turn():
            self._write()
            if is_last and self._turns is not None and not self._process and self.is_owner():
                os.write(self._turns, b"over")

    def receive(self) -> Any:
        """Returns convcliff's next message, or None when it has finished."""
        line = self._requests.readline()
        return json.loads(line) if line else None

    def ask(self, kind: str, **fields: Any) -> Any:
        """Sends a question and waits for its answer."""
        if not self.is_owner():
            raise RuntimeError("this process used the GPU, which a DataLoader's worker cannot do under convcliff")
        with self.lock:
            self.send(kind, **fields)
            with self._turn():
                self._write()
                return self.receive()

"""The pipe to convcliff: one JSON object a line, each way. trace/event.go describes the messages."""

from __future__ import annotations

import json
import os
import threading
from typing import Any, Callable

_REQUESTS, _EVENTS = 3, 4
_MOST_QUEUED = 512


class Channel:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # Held while events are made, as the user's code may have threads.
        self.before_send: Callable[[], None] = lambda: None  # It may queue events that must come first.
        self._requests = os.fdopen(_REQUESTS, "rb", closefd=False)
        self._queued: list[dict[str, Any]] = []
        self._warnings: set[str] = set()
        self._owner = os.getpid()

    def claim(self) -> None:
        """Makes this process the one that talks. Its children, such as data loaders' workers, stay silent."""
        self._owner = os.getpid()
        for descriptor in (_REQUESTS, _EVENTS):
            os.set_inheritable(descriptor, False)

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

    def flush(self) -> None:
        with self.lock:
            data = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in self._queued).encode()
            self._queued.clear()
            while data and self.is_owner():
                written = os.write(_EVENTS, data)
                data = data[written:]

    def receive(self) -> Any:
        """Returns convcliff's next message, or None when it has finished."""
        line = self._requests.readline()
        return json.loads(line) if line else None

    def ask(self, kind: str, **fields: Any) -> Any:
        """Sends a question and waits for its answer."""
        if not self.is_owner():
            raise RuntimeError("convcliff traces one process, and this child of it used the GPU")
        with self.lock:
            self.send(kind, **fields)
            self.flush()
            return self.receive()

"""The pipe to convcliff: one JSON object a line, each way. event.go describes the messages."""

from __future__ import annotations

import json
import os
import threading
from typing import Any

_REQUESTS, _EVENTS = 3, 4
_BATCH = 512

lock = threading.RLock()
"""Held while the trace is read or written, as the traced code may have threads."""

_requests = os.fdopen(_REQUESTS, "rb", closefd=False)
_waiting: list[dict[str, Any]] = []
_owner = os.getpid()


def claim() -> None:
    """Makes this process the one that talks. Its children, such as data loaders' workers, stay silent."""
    global _owner
    _owner = os.getpid()
    for descriptor in (_REQUESTS, _EVENTS):
        os.set_inheritable(descriptor, False)


def is_owner() -> bool:
    return _owner == os.getpid()


def send(event: dict[str, Any]) -> None:
    """Queues an event. The caller may still change it, until the next send or flush."""
    if len(_waiting) >= _BATCH:
        flush()
    _waiting.append(event)


def flush() -> None:
    with lock:
        data = "".join(json.dumps(event, separators=(",", ":")) + "\n" for event in _waiting).encode()
        _waiting.clear()
        while data and is_owner():
            data = data[os.write(_EVENTS, data) :]


def receive() -> Any:
    """Returns convcliff's next message, or None when it has finished."""
    line = _requests.readline()
    return json.loads(line) if line else None


def ask(event: dict[str, Any]) -> Any:
    """Sends a question and waits for its answer."""
    if not is_owner():
        raise RuntimeError("convcliff traces one process, and this child of it used the GPU")
    with lock:
        send(event)
        flush()
        return receive()

"""Writes the trace: operators with what they allocate, frees, and what each storage is for."""

from __future__ import annotations

from typing import Any, Iterable

from . import channel, sites, storages
from .api import Tensor, plain, torch

phase = "forward"
"""One of "forward", "backward" and "optimizer"."""

operators = 0
_noted: set[tuple[str, str]] = set()
_overwrite: tuple[dict[str, Any], int, storages.Storage] | None = None


def _send_frees() -> None:
    global _overwrite
    freed = storages.take_freed()
    if _overwrite is not None:
        event, old, new = _overwrite
        _overwrite = None
        if old in freed and new.id not in freed:
            freed.remove(old)
            new.id = old
            del event["new"]
    if freed:
        channel.send({"type": "free", "ids": freed})


def settle() -> None:
    """Reports what has been freed. It must come before anything else is sent."""
    with channel.lock:
        _send_frees()


def send(event: dict[str, Any]) -> None:
    with channel.lock:
        _send_frees()
        channel.send(event)


def ask(event: dict[str, Any]) -> Any:
    with channel.lock:
        _send_frees()
        return channel.ask(event)


def operator(name: str, new: list[storages.Storage], kind: str, details: dict[str, Any]) -> dict[str, Any]:
    """Records an operator and its new storages, after a `settle`, and returns the event."""
    global operators
    operators += 1
    again = phase == "backward" and torch.is_grad_enabled()
    site = sites.of_operator(phase == "backward" and not again)
    event = {"type": "op", "name": name, "phase": "recompute" if again else phase, "site": site, **details}
    if new:
        event["new"] = [{"id": storage.id, "bytes": storage.size} for storage in new]
    if kind:
        event["kind"] = kind
        for storage in new:
            storage.kind = kind
    channel.send(event)
    return event


def may_overwrite(event: dict[str, Any], old: storages.Storage, new: storages.Storage) -> None:
    """Turns the last operator into one in place, should its input be freed before anything else happens."""
    global _overwrite
    _overwrite = event, old.id, new


def label(kind: str, members: Iterable[Tensor | None]) -> None:
    """Says what some tensors' storages are for, from their allocation on."""
    with channel.lock, plain():
        _send_frees()
        ids = []
        for tensor in members:
            storage = None if tensor is None else storages.find(tensor)
            if storage is not None and storage.on_gpu and storage.kind != kind:
                storage.kind = kind
                ids.append(storage.id)
        if ids:
            channel.send({"type": "kind", "kind": kind, "ids": ids})


def unseen(name: str, reason: str, text: str = "", each_line: bool = False) -> None:
    """Names something that the trace cannot show, once or once for each line. The reason is one of unseen.go's."""
    key = name, "".join(sites.lines()[:1]) if each_line else ""
    if key not in _noted:
        _noted.add(key)
        with channel.lock:
            _send_frees()
            site = sites.of_operator(phase == "backward")
            channel.send({"type": "unseen", "name": name, "reason": reason, "text": text, "site": site})


def warn(text: str) -> None:
    if (text, "warning") not in _noted:
        _noted.add((text, "warning"))
        send({"type": "warning", "text": text})

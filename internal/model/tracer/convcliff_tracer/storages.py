"""Follows the storages that would be on the GPU, from first sight until PyTorch frees them."""

from __future__ import annotations

import functools
import itertools
import weakref
from typing import Any

from .api import Tensor, storage_of, torch


def _object_lives_with_storage() -> bool:
    tensor = torch.empty(1, device="meta")
    return weakref.ref(storage_of(tensor))() is not None


# In later releases a weak reference to a storage calls back when it is freed. In the others, we poll.
_CALLS_BACK = _object_lives_with_storage()


class Storage:
    """What is known of one storage on the meta device."""

    def __init__(self, size: int, on_gpu: bool, watch: Any) -> None:
        self.id = new_id()
        self.size = size
        self.on_gpu = on_gpu
        """False if the traced code itself asked for the meta device."""
        self.watch = watch
        self.kind = ""
        self.value: Tensor | None = None
        """The contents as a flat CPU tensor, if `values` keeps them."""
        self.exact = False


_ids = itertools.count(1)
_live: dict[int, Storage] = {}
_freed: list[int] = []


def new_id() -> int:
    return next(_ids)


def find(tensor: Tensor) -> Storage | None:
    if not tensor.is_meta or tensor.layout != torch.strided:
        return None
    return _live.get(storage_of(tensor)._cdata)


def on_gpu(tensor: Tensor) -> bool:
    """Says whether a tensor stands for one on the GPU. Call it in a `plain` block."""
    if not tensor.is_meta:
        return False
    known = find(tensor)
    return known is None or known.on_gpu


def follow(tensor: Tensor, gpu: bool) -> Storage | None:
    """Starts to follow a meta tensor's storage. Returns it if it is new, or has just been resized."""
    if tensor.layout != torch.strided:
        return None
    storage = storage_of(tensor)
    key, size = storage._cdata, storage.nbytes()
    known = _live.get(key)
    if known is None:
        watch = weakref.ref(storage, functools.partial(_forget, key)) if _CALLS_BACK else storage._weak_ref()
        known = _live[key] = Storage(size, gpu, watch)
    elif known.size != size:
        _release(known)
        known.id, known.size, known.value = new_id(), size, None
    else:
        return None
    return known


def _release(storage: Storage) -> None:
    if storage.on_gpu and storage.size:
        _freed.append(storage.id)


def _forget(key: int, _: object = None) -> None:
    _release(_live.pop(key))


def take_freed() -> list[int]:
    """Returns the ids of the storages that have been freed since the last call."""
    if not _CALLS_BACK:
        expired = torch.UntypedStorage._expired
        for key in [key for key, storage in _live.items() if expired(storage.watch)]:
            torch.UntypedStorage._free_weak_ref(_live[key].watch)
            _forget(key)
    freed = _freed[:]
    del _freed[: len(freed)]
    return freed

"""Follows the storages that would be on the GPU, from first sight until PyTorch frees them."""

from __future__ import annotations

import dataclasses
import itertools
import weakref
from typing import Any

from convcliff_worker.runner.pytorch import Tensor, torch

from .api import storage_of


def _object_lives_with_storage() -> bool:
    tensor = torch.empty(1, device="meta")
    return weakref.ref(storage_of(tensor))() is not None


# In later releases a weak reference to a storage calls back when it is freed. In the others, we poll.
_CALLS_BACK = _object_lives_with_storage()

_SCALAR_BYTES = 8  # Turns that differ only in such tensors, as in ranking their scores, count as alike.
_MOST_BYTES_KEPT = 512 << 20


@dataclasses.dataclass
class Storage:
    """What is known of one storage on the meta device."""

    id: int
    size: int
    on_gpu: bool  # False if the traced code itself asked for the meta device.
    weak_reference: Any
    kind: str = ""
    blank: bool = False  # It was made with no data, outside any module: an input, or else a buffer for results.
    value: Tensor | None = None  # The contents as a flat CPU tensor, if `values` keeps them.
    exact: bool = False


class Storages:
    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._live: dict[int, Storage] = {}  # By the address of PyTorch's own object.
        self._freed: list[int] = []
        self.allocations = self.bytes_allocated = self.bytes_live = 0  # On the GPU.
        self.has_used_gpu = False
        self._bytes_kept = 0  # Of large values: at least what is still alive.

    def find(self, tensor: Tensor) -> Storage | None:
        if not tensor.is_meta or tensor.layout != torch.strided:
            return None
        return self._live.get(storage_of(tensor)._cdata)

    def are_followed(self, members: list[Tensor]) -> bool:
        """Says whether tensors are all on the GPU, with nothing for `follow` to do."""
        for tensor in members:
            if not tensor.is_meta or tensor.layout != torch.strided:
                return False
            storage = storage_of(tensor)
            known = self._live.get(storage._cdata)
            if known is None or not known.on_gpu or known.size != storage.nbytes():
                return False
        return True

    def on_gpu(self, tensor: Tensor) -> bool:
        """Says whether a tensor stands for one on the GPU. Call it in a `plain` block."""
        known = self.find(tensor)
        return bool(tensor.is_meta) if known is None else known.on_gpu

    def follow(self, tensor: Tensor, on_gpu: bool) -> Storage | None:
        """Starts to follow a meta tensor's storage. Returns it if it is new, or has just been resized."""
        if tensor.layout != torch.strided:
            return None
        storage = storage_of(tensor)
        key, size = storage._cdata, storage.nbytes()
        known = self._live.get(key)
        if known is None:
            reference = weakref.ref(storage, lambda _: self._forget(key)) if _CALLS_BACK else storage._weak_ref()
            known = self._live[key] = Storage(next(self._ids), size, on_gpu, reference)
        elif known.size != size:
            self.release(known)
            known.id, known.size, known.value = next(self._ids), size, None
        else:
            return None
        return self._count(known)

    def invent(self, size: int) -> Storage:
        """Returns a storage on the GPU that PyTorch knows nothing of. The caller releases it."""
        return self._count(Storage(next(self._ids), size, True, None))

    def _count(self, storage: Storage) -> Storage:
        if storage.on_gpu and storage.size:
            self.bytes_live += storage.size
            self.has_used_gpu = True
            if storage.size > _SCALAR_BYTES:
                self.allocations += 1
                self.bytes_allocated += storage.size
        return storage

    def limit_values(self, newest: Storage) -> None:
        """Is told of each large value that is kept, and drops the oldest if there are too many."""
        self._bytes_kept += newest.size
        if self._bytes_kept > _MOST_BYTES_KEPT:
            self._bytes_kept = 0
            for storage in reversed(list(self._live.values())):
                if storage.value is not None and storage.size > 8192:
                    if self._bytes_kept < _MOST_BYTES_KEPT // 2:
                        self._bytes_kept += storage.size
                    else:
                        storage.value = None

    def address(self, storage: Any) -> int:
        """Returns where PyTorch's storage would be on the GPU, or 0. Libraries tell tied weights by that."""
        known = self._live.get(storage._cdata)
        return known.id << 40 if known is not None and known.on_gpu and known.size else 0

    def release(self, storage: Storage) -> None:
        if storage.on_gpu and storage.size:
            self._freed.append(storage.id)
            self.bytes_live -= storage.size

    def _forget(self, key: int) -> None:
        self.release(self._live.pop(key))

    def take_freed(self) -> list[int]:
        """Returns the ids of the storages that have been freed since the last call."""
        if not _CALLS_BACK:
            expired = torch.UntypedStorage._expired
            for key in [key for key, storage in self._live.items() if expired(storage.weak_reference)]:
                torch.UntypedStorage._free_weak_ref(self._live[key].weak_reference)
                self._forget(key)
        if not self._freed:
            return []
        freed = self._freed[:]
        del self._freed[: len(freed)]  # Another thread may have added one meanwhile.
        return freed

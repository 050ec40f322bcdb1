"""torch.save and torch.load, for tensors that are on the GPU or were saved from one."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import CUDA, Tensor, torch

from . import devices
from .api import storage_of
from .trace import Trace


class _Storage:
    """Is handed to a map_location function, to learn where it would send a storage."""

    def __init__(self, place: Any = "cpu") -> None:
        self.place = place

    def cuda(self, *_: Any, **__: Any) -> _Storage:
        return _Storage(CUDA)

    def cpu(self) -> _Storage:
        return self

    def to(self, device: Any, **_: Any) -> _Storage:
        return _Storage(device)


def _destination(origin: str, map_location: Any) -> Any:
    if isinstance(map_location, dict):
        return map_location.get(origin, origin)
    if callable(map_location):
        return getattr(map_location(_Storage(), origin), "place", origin)
    return origin if map_location is None else map_location


def _find_tensors(value: Any, found: dict[int, Any]) -> None:
    if id(value) in found or isinstance(value, (str, bytes, int, float, type)):
        return
    found[id(value)] = value
    if isinstance(value, dict):
        members = list(value.values())
    elif isinstance(value, (list, tuple, set)):
        members = list(value)
    else:
        members = [] if isinstance(value, torch.Tensor) else list(getattr(value, "__dict__", {}).values())
    for member in members:
        _find_tensors(member, found)


def _load(trace: Trace, original: Function, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
    origins: dict[int, str] = {}

    def keep_on_host(storage: Any, origin: str) -> Any:
        origins[getattr(storage, "_untyped_storage", storage)._cdata] = origin
        return storage

    found: dict[int, Any] = {}
    moves: list[tuple[Tensor, Any, Any]] = []
    with trace.untraced():
        loaded = original(f, keep_on_host, *args, **kwargs)
        _find_tensors(loaded, found)
        for tensor in found.values():
            if isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided:
                key = storage_of(tensor)._cdata
                origin = str(CUDA) if tensor.is_meta else origins.get(key, "cpu")  # We saved the meta tensors.
                place = devices.device_type(trace, _destination(origin, map_location))
                if place != "cpu" or tensor.is_meta:
                    view = key, tensor.storage_offset(), tensor.shape, tensor.stride()
                    moves.append((tensor, place, view))
    moved: dict[Any, Tensor] = {}
    for tensor, place, view in moves:
        if view not in moved:
            moved[view] = tensor.detach().to(place)
        tensor.data = moved[view]
    return loaded


def _save(trace: Trace, original: Function, obj: Any, f: Any, *args: Any, **kwargs: Any) -> None:
    with trace.untraced():
        original(obj, f, *args, **kwargs)


def _reduce(trace: Trace, original: Function, tensor: Tensor, protocol: int) -> Any:
    with trace.plain():  # Pickling would go looking for the contents of a tensor on "cuda".
        return original(tensor, protocol)


def install(trace: Trace) -> None:
    trace.patch(torch.Tensor, "__reduce_ex__", _reduce)
    trace.patch(torch, "load", _load)
    trace.patch(torch, "save", _save)

"""Tensors on the host whose contents are made up: copies from the GPU, and the weights of a large model.

They are real tensors of the CPU, so that any code takes them. A large one is *hollow*: all of those lie over one
mapping that is never written, and so take no memory. An operator that would write to one is left out, and one that
would compute from one gives a hollow result. What is computed from made-up contents is made up too.
"""

from __future__ import annotations

import functools
import itertools
import math
import mmap
import sys
import traceback
from typing import Any, Iterable

from convcliff_worker.runner.pytorch import Tensor, map_tensors, tensors, torch

from .api import META, Operator, bytes_of, short_name, storage_of, written_by

StorageWeakRef = Any
_weak_reference = torch.multiprocessing.reductions.StorageWeakRef

LARGE = 1 << 18
"""The most elements of a made-up tensor that takes memory."""

# A smaller model keeps its weights, since it may do real work on the CPU, such as preparing data.
_MOST_REAL_WEIGHTS = 256 << 20
_FACTORIES = {"empty", "zeros", "ones", "full", "rand", "randn"}
_SELECTORS = {"nonzero", "masked_select", "index"}
_OF_FORM_ALONE = ("new_", "zeros_like", "ones_like", "full_like", "empty_like")
_NO_RESERVE = 0x4000 if sys.platform == "linux" else 0  # Lets a mapping be larger than the machine's memory.
_STARTS = range(0, 1 << 20, 64)  # Libraries take tensors that start at one address as tied.


def _untouched(size: int) -> mmap.mmap:
    return mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | _NO_RESERVE)


def _reach(like: Tensor) -> int:
    """Returns how many elements a storage needs for a tensor's strides."""
    return int(1 + sum((size - 1) * stride for size, stride in zip(like.shape, like.stride())))


def _over(memory: mmap.mmap, start: int, like: Tensor) -> Tensor:
    flat = torch.frombuffer(memory, dtype=like.dtype, count=_reach(like), offset=start)
    return flat.as_strided(like.shape, like.stride()).detach()


def _on_meta(tensor: Tensor) -> Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def filler(like: Tensor) -> Tensor:
    """Returns values that trip few checks: 0.5, False, 0 for indices, and 1 for a count, which may be a divisor."""
    is_count = like.dim() == 0 and like.dtype != torch.bool
    return torch.full(like.shape, 0.5 if like.is_floating_point() else int(is_count), dtype=like.dtype)


def own_zeros(like: Tensor) -> Tensor:
    """Returns zeros that may be written to, and take memory only then."""
    return _over(_untouched(_reach(like) * like.element_size()), 0, like)


class Host:
    """Call its methods in a `plain` block, and those that make tensors in an `untraced` one."""

    def __init__(self) -> None:
        self._made_up: dict[int, tuple[StorageWeakRef, bool]] = {}  # By storage; with whether it is hollow.
        self._sweep_at = 1024
        self._mapping = _untouched(_STARTS.stop)
        self._starts = itertools.cycle(_STARTS)
        self._real_weights = 0

    def _find(self, tensor: Tensor) -> tuple[StorageWeakRef, bool] | None:
        if not self._made_up or not _is_plain(tensor):
            return None
        return self._made_up.get(storage_of(tensor)._cdata)

    def is_made_up(self, tensor: Tensor) -> bool:
        return self._find(tensor) is not None

    def is_hollow(self, tensor: Tensor) -> bool:
        found = self._find(tensor)
        return found is not None and found[1]

    def mark(self, members: Iterable[Tensor], hollow: bool = False) -> None:
        """Takes tensors as made up."""
        if len(self._made_up) > self._sweep_at:
            self._made_up = {key: entry for key, entry in self._made_up.items() if not entry[0].expired()}
            self._sweep_at = 2 * len(self._made_up) + 1024
        for storage in map(storage_of, filter(_is_plain, members)):
            if storage._cdata not in self._made_up:  # The weak reference keeps that address from being used again.
                self._made_up[storage._cdata] = _weak_reference(storage), hollow

    def make_up(self, like: Tensor) -> Tensor:
        """Returns a tensor of another's form, hollow if it is large."""
        is_large = like.numel() > LARGE
        if is_large:
            size = _STARTS.stop + _reach(like) * like.element_size()
            if size > len(self._mapping):
                self._mapping = _untouched(size)
        made = _over(self._mapping, next(self._starts), like) if is_large else filler(like)
        self.mark([made], is_large)
        return made

    def as_weight(self, data: Tensor) -> Tensor:
        """Returns what a new parameter is to hold."""
        if not _is_plain(data) or not data.is_floating_point() or data.numel() <= LARGE or self.is_hollow(data):
            return data
        self._real_weights += bytes_of(data)
        return self.make_up(data) if self._real_weights > _MOST_REAL_WEIGHTS else data

    def concerns(self, operator: Operator, inputs: list[Tensor]) -> bool:
        """Says whether an operator of the CPU must go through `run`."""
        return any(map(self.is_made_up, inputs)) if inputs else short_name(operator) in _FACTORIES

    def run(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        inputs = tensors((args, kwargs))
        if not inputs:
            return self._run_factory(operator, args, kwargs)
        if _only_looks(operator):
            return operator(*args, **kwargs)
        if short_name(operator) in _SELECTORS:  # As on the GPU, so that no real run selects more.
            args = map_tensors(self._selecting_all, args)
        written = written_by(operator, args, kwargs)
        reads_much = any(tensor.numel() > LARGE and self.is_hollow(tensor) for tensor in inputs)
        result = None
        if any(map(self.is_hollow, written)) or (reads_much and written and all(t.numel() for t in written)):
            result = written[0] if len(operator._schema.returns) == 1 else tuple(written)
            self.mark(written)
            return result if operator._schema.returns else None
        if reads_much and not written:
            result = self._by_shapes(operator, args, kwargs)
        if result is None:
            result = operator(*args, **kwargs)
        if not short_name(operator).startswith(_OF_FORM_ALONE):
            self.mark([*written, *tensors(result)])
        return result

    def _selecting_all(self, tensor: Tensor) -> Tensor:
        is_mask = tensor.dtype == torch.bool and tensor.numel() <= LARGE and self.is_made_up(tensor)
        return torch.ones_like(tensor) if is_mask else tensor

    def _by_shapes(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        """Returns None for an operator that needs the contents."""
        kwargs = {**kwargs, "device": META} if "device" in kwargs else kwargs
        try:
            forms = operator(*map_tensors(_on_meta, args), **map_tensors(_on_meta, kwargs))
        except Exception:  # If the call itself is wrong, the CPU will say so.
            return None
        if short_name(operator).startswith(_OF_FORM_ALONE) and forms.numel() <= LARGE:
            return None
        return map_tensors(self.make_up, forms)

    def _run_factory(self, operator: Operator, args: Any, kwargs: dict[str, Any]) -> Any:
        """Spares a huge weight its memory even before it becomes a parameter."""
        dtype = kwargs.get("dtype") or torch.get_default_dtype()
        size = math.prod(args[0]) * torch.finfo(dtype).bits // 8 if dtype.is_floating_point else 0
        if size > _MOST_REAL_WEIGHTS and _is_building_a_module():
            return self.make_up(torch.empty(args[0], dtype=dtype, device=META))
        return operator(*args, **kwargs)


def _is_plain(tensor: Tensor) -> bool:
    is_ordinary = type(tensor) is torch.Tensor or not torch._C._dispatch_keys(tensor).has(torch._C.DispatchKey.Python)
    return bool(is_ordinary and tensor.is_cpu and tensor.layout == torch.strided and torch._C._has_storage(tensor))


@functools.lru_cache(maxsize=None)
def _only_looks(operator: Operator) -> bool:
    """Says whether an operator gives a view, or changes only a tensor's form."""
    is_view = any(value.alias_info is not None and not value.alias_info.is_write for value in operator._schema.returns)
    forms = "set_ resize_ resize_as_ squeeze_ unsqueeze_ t_ transpose_ as_strided_ detach_ _unsafe_view"
    return is_view or short_name(operator) in forms.split()


def _is_building_a_module() -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()) if frame.f_code.co_name == "__init__")
    innermost = next(frames, None)
    return innermost is not None and isinstance(innermost.f_locals.get("self"), torch.nn.Module)

"""The forms of tensors, and the results of the commonest operators, whose meta kernels are slow Python."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import Tensor, torch

from .api import META, empty

_CHANNELS_LAST = {4: (1, 3, 2, 0), 5: (1, 4, 3, 2, 0)}  # The dimensions, innermost first.


class Form(NamedTuple):
    shape: Any
    strides: Any
    dtype: Any

    def make(self) -> Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=META)


def form_of(tensor: Tensor) -> Form:
    return Form(tensor.shape, tensor.stride(), tensor.dtype)


def is_tight(tensor: Tensor, size: int) -> bool:
    """Says whether a tensor's strides reach over so many bytes."""
    reach = 1 + sum((length - 1) * stride for length, stride in zip(tensor.shape, tensor.stride()))
    return bool(reach * tensor.element_size() == size or not (size or tensor.numel()))


@functools.lru_cache(maxsize=1 << 14)
def _dense_strides(shape: Any, strides: tuple[int, ...]) -> tuple[int, ...] | None:
    """Returns the strides of a dense copy, if a tensor is plainly contiguous or channels-last, or a slice of one."""
    for order in (tuple(reversed(range(len(shape)))), _CHANNELS_LAST.get(len(shape))):
        if order is None or 0 in shape:
            break
        dense, step = [0] * len(shape), 1
        for dimension in order:
            dense[dimension], step = step, step * shape[dimension]
        rising = [0, *(strides[dimension] for dimension in order)]
        if strides == tuple(dense) or (1 not in shape and all(a < b for a, b in zip(rising, rising[1:]))):
            return tuple(dense)
    return None


def shared_strides(members: list[Tensor]) -> tuple[int, ...] | None:
    """Returns the strides of dense copies of meta tensors, if they plainly have one shape and one layout."""
    shape = members[0].shape
    if not all(tensor.is_meta and tensor.shape == shape for tensor in members):
        return None
    found = {_dense_strides(shape, tensor.stride()) for tensor in members}
    return found.pop() if len(found) == 1 else None


def concatenated(members: list[Tensor], dim: int = 0) -> Tensor | None:
    """Is torch.cat for tensors that are alike and not empty. It returns None for any others."""
    first = members[0] if members else None
    if first is None or not -first.dim() <= dim < first.dim():
        return None
    dim %= first.dim()
    before, after, length = first.shape[:dim], first.shape[dim + 1 :], 0
    for tensor in members:
        shape = tensor.shape
        is_alike = len(shape) == first.dim() and shape[:dim] == before and shape[dim + 1 :] == after
        if not is_alike or 0 in shape or tensor.dtype != first.dtype or not tensor.is_meta:
            return None
        length += shape[dim]
    layouts = set(map(layout_of, members))
    return empty(
        [*before, length, *after], first.dtype, layouts.pop() if len(layouts) == 1 else torch.contiguous_format
    )

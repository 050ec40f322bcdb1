"""A model's arguments that flags cannot spell: keywords, and lists or dicts of tensors.

Their tensors become the command's inputs, so that the batch and the size can still be varied. `Arguments` goes to the
tracer with the model, and there puts the inputs back in their places.
"""

from __future__ import annotations

import itertools
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import torch

_MOST_VALUES = 1 << 16  # Labels and boxes up to this size keep their values.


class _Input(NamedTuple):
    number: int
    values: Any


class _Samples(NamedTuple):
    """A list with a member for each sample, such as images or their targets. It follows the batch."""

    members: list[Any]


class _Carried(NamedTuple):
    """A tensor that is no input, since it has no batch."""

    shape: list[int]
    dtype: Any
    values: Any


def _values(tensor: torch.Tensor) -> Any:
    return tensor.tolist() if 0 < tensor.numel() <= _MOST_VALUES and not tensor.is_meta else None


def _fill(tensor: torch.Tensor, values: Any) -> torch.Tensor:
    known = None if values is None else torch.tensor(values, dtype=tensor.dtype)
    if known is not None and known.dim() and known.shape[1:] == tensor.shape[1:]:
        known = known[torch.arange(len(tensor)) % len(known)]  # The batch may have changed.
    return tensor.copy_(known) if known is not None and known.shape == tensor.shape else tensor


def _map(change: Callable[[Any], Any], container: Any) -> Any:
    if isinstance(container, Mapping):
        return {key: change(item) for key, item in container.items()}
    if isinstance(container, (list, tuple)):
        items = [change(item) for item in container]
        kind: Any = type(container)
        return kind(*items) if hasattr(container, "_fields") else kind(items)
    return container


class Arguments:
    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self.inputs: list[Any] = []
        """Shapes, and tensors that have no memory."""
        self._places = [self._take_positional(arg) for arg in args], _map(self._take, kwargs)
        self._batch = len(self.inputs[0]) if self.inputs and isinstance(self.inputs[0], torch.Tensor) else 0
        if not self.inputs:
            raise TypeError("give the model at least one tensor that has a dimension")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "inputs": []}

    def _add(self, shape_or_tensor: Any, values: Any = None) -> _Input:
        self.inputs.append(shape_or_tensor)
        return _Input(len(self.inputs) - 1, values)

    def _take_positional(self, value: Any) -> Any:
        is_shape = isinstance(value, (list, tuple)) and value and all(isinstance(n, int) for n in value)
        return self._add(value) if is_shape or isinstance(value, str) else self._take(value)

    def _take(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            if not value.dim() or not value.numel():
                return self._carry(value)
            return self._add(torch.empty_like(value, device="meta"), _values(value))
        if not isinstance(value, list) or not value:
            return _map(self._take, value)
        forms = [(item.shape, item.dtype) if isinstance(item, torch.Tensor) else None for item in value]
        if not self.inputs and forms[0] and value[0].dim() == 3 and len(set(forms)) == 1:
            return _Samples([self._add(torch.empty(len(value), *value[0].shape, dtype=value[0].dtype, device="meta"))])
        if not self.inputs and all(forms):  # Images of several sizes. An input of a byte for each stands for the batch.
            self._add(torch.empty(len(value), dtype=torch.uint8, device="meta"))
        return _Samples(_map(self._carry, value))

    def _carry(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return _Carried(list(value.shape), value.dtype, _values(value))
        return _map(self._carry, value)

    def arrange(self, inputs: Sequence[torch.Tensor]) -> tuple[list[Any], dict[str, Any]]:
        """Runs in the tracer: returns the arguments and the keywords of the call."""

        def put(place: Any) -> Any:
            if isinstance(place, _Input):
                return _fill(inputs[place.number], place.values)
            if isinstance(place, _Carried):
                return _fill(torch.empty(place.shape, dtype=place.dtype, device="cuda"), place.values)
            if not isinstance(place, _Samples):
                return _map(put, place)
            if isinstance(place.members[0], _Input):
                return list(put(place.members[0]).unbind())
            count = len(inputs[0]) if len(place.members) == self._batch else len(place.members)
            return [put(member) for member in itertools.islice(itertools.cycle(place.members), count)]

        return put(self._places[0]), put(self._places[1])

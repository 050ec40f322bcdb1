"""What a `for` loop goes over: how many items there are, and what about an item may change a turn."""

from __future__ import annotations

import collections.abc
import contextlib
import dataclasses
import math
import numbers
import operator
import types
from typing import Any, NamedTuple


def length_of(iterable: Any) -> int | None:
    """Looks through enumerate, zip, progress bars and an __iter__ that is a generator."""
    with contextlib.suppress(Exception):
        return len(iterable)
    if isinstance(iterable, enumerate):
        return length_of(iterable.__reduce__()[1][0])
    if isinstance(iterable, zip):
        lengths = [length_of(part) for part in iterable.__reduce__()[1]]
        return min((length for length in lengths if length is not None), default=None)
    if isinstance(iterable, types.GeneratorType):
        frame = iterable.gi_frame if iterable.gi_code.co_name == "__iter__" else None
        return None if frame is None else length_of(frame.f_locals.get("self"))
    with contextlib.suppress(Exception):
        return operator.length_hint(iterable) or length_of(vars(iterable)["iterable"])
    return None


class Form(NamedTuple):
    """The shapes of the arrays in an item, and its plain values by their place in it."""

    shapes: tuple[tuple[int, ...], ...] = ()
    values: tuple[tuple[Any, Any], ...] = ()

    def elements(self) -> int:
        return sum(map(math.prod, self.shapes))

    def largest(self) -> tuple[int, ...]:
        return max(self.shapes, key=math.prod, default=())

    def is_within(self, other: Form) -> bool:
        """Says whether no array is longer than the other's on any axis."""
        return len(self.shapes) == len(other.shapes) and all(
            len(own) == len(others) and all(map(operator.le, own, others))
            for own, others in zip(self.shapes, other.shapes)
        )


def form_of(item: Any) -> Form:
    shapes: list[tuple[int, ...]] = []
    values: list[tuple[Any, Any]] = []

    def look(value: Any, place: tuple[Any, ...]) -> None:
        if value is None or isinstance(value, (numbers.Number, str)):
            values.append((place, value))
        elif isinstance(value, range):
            values.append((place, len(value)))
        elif isinstance(getattr(value, "shape", None), tuple):
            shapes.append(tuple(value.shape))
        elif len(place) > 4:
            return
        elif isinstance(value, collections.abc.Mapping):
            for key, member in value.items():
                look(member, (*place, key))
        elif isinstance(value, (list, tuple)):
            for i, member in enumerate(value[:256]):
                look(member, (*place, i))
        elif dataclasses.is_dataclass(value) or isinstance(value, types.SimpleNamespace):
            look(getattr(value, "__dict__", {}), place)

    look(item, ())
    # What comes with a batch, such as its labels and file names, is data too.
    return Form(tuple(shapes), tuple(pair for pair in values if not shapes or len(pair[0]) < 2))


def renumbered(item: Any, strides: dict[Any, int], turns: int) -> Any:
    """Returns an item with its counts, such as enumerate's, moved on by some turns."""
    if () in strides:
        return item + strides[()] * turns
    if type(item) is not tuple:
        return item
    return tuple(part + strides[(i,)] * turns if (i,) in strides else part for i, part in enumerate(item))

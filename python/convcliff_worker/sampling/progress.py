"""Moves a script's counters and lists on over the turns that are skipped, so that the next turn finds what it would."""

from __future__ import annotations

import ast
import sys
import weakref
from types import FrameType
from typing import Any, Callable, Iterator

from . import frames, trend
from .expressions import index_of
from .frames import MISSING
from .outline import Statement

_MOST_ITEMS = 5_000_000  # That are added to a list.


def _running_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


class Place:
    """Where a number or a list is kept: a variable or an object, and the attributes and keys that lead on from it."""

    def __init__(self, statement: Statement, frame: FrameType, local: Any) -> None:
        self.statement = statement
        self._path: list[tuple[bool, Any]] = []
        node: Any = statement.advances
        while isinstance(node, (ast.Attribute, ast.Subscript)):
            key = node.attr if isinstance(node, ast.Attribute) else frames.value_of(index_of(node), local, frame)
            self._path.insert(0, (isinstance(node, ast.Attribute), key if isinstance(key, (str, int)) else None))
            node = node.value
        self._name: str = getattr(node, "id", "")
        self._globals = frame.f_globals if self._name not in local or local is frame.f_globals else None
        self._is_shared = self._name in frame.f_code.co_freevars
        self._frame = id(frame), frame.f_code
        self._object: Callable[[], Any] | None = None
        root = frames.value_of(node, local, frame)
        if self._path and type(root).__weakrefoffset__:
            self._object = weakref.ref(root)
        is_named = self._globals is not None or self._is_shared
        self.key = id(root) if self._object else (self._name, is_named or self._frame), *self._path

    def _owner(self) -> FrameType | None:
        for frame in _running_frames():
            if self._name in frame.f_code.co_cellvars if self._is_shared else (id(frame), frame.f_code) == self._frame:
                return frame
        return None

    def _follow(self, path: list[tuple[bool, Any]]) -> Any:
        if self._object is not None:
            value = self._object()
        elif self._globals is not None:
            value = self._globals.get(self._name, MISSING)
        else:
            frame = self._owner()
            if frame is None:
                return MISSING
            with frames.variables(frame) as local:
                value = local.get(self._name, MISSING)
        for is_attribute, key in path:
            value = frames.attribute(value, key) if is_attribute else frames.item(value, key)
        return value

    def read(self) -> Any:
        """Returns the number, or the list's length, or else None."""
        value = self._follow(self._path)
        return len(value) if type(value) is list else value if frames.is_number(value) else None

    def is_list(self) -> bool:
        return type(self._follow(self._path)) is list

    def move_to(self, number: Any, stride: int) -> None:
        """Sets the number, or lengthens the list by repeating the last items."""
        value = self._follow(self._path)
        if type(value) is list:
            missing = number - len(value)
            if 0 < missing <= _MOST_ITEMS and 0 < stride <= len(value):
                value += (value[-stride:] * (missing // stride + 1))[:missing]
        elif self._path:
            is_attribute, key = self._path[-1]
            owner = self._follow(self._path[:-1])
            setattr(owner, key, number) if is_attribute else owner.__setitem__(key, number)
        elif self._globals is not None:
            self._globals[self._name] = number
        else:
            frame = self._owner()
            assert frame is not None  # It has just been read.
            frames.set_variable(frame, self._name, number)


class Progress:
    """The counters and lists that one run of a loop moves, each with its value at the start of each turn."""

    def __init__(self) -> None:
        self._places: dict[Any, Place] = {}
        self._values: dict[Any, dict[int, Any]] = {}
        self._before = 0  # The last turn that has ended.

    def add(self, place: Place, turn: int) -> None:
        """Is called just before a statement moves a place. One that is new stood still in the turn before."""
        if place.key not in self._places:
            value = place.read()
            if value is not None:
                self._places[place.key], self._values[place.key] = place, dict.fromkeys((self._before, turn), value)

    def end(self, turn: int) -> None:
        self._before = turn
        self._note(turn + 1)

    def _note(self, turn: int) -> None:
        for key, place in list(self._places.items()):
            value = place.read()
            if value is None:
                del self._places[key], self._values[key]
            else:
                self._values[key][turn] = value

    def trends(self, period: int, is_real: Callable[[Statement], bool]) -> dict[Place, trend.Trend | None]:
        """Leaves out the user's numbers that rest on made-up values, such as the epochs without improvement."""
        return {
            place: trend.fit(list(self._values[key].items()), period) if place.statement.is_regular else None
            for key, place in self._places.items()
            if place.is_list() or place.statement.is_installed or is_real(place.statement)
        }

    def follows(self, place: Place, foreseen: trend.Trend | None, turn: int) -> bool:
        """Says whether a turn that was run moved a place as its trend would."""
        values = self._values[place.key]
        change = values[turn + 1] - values[turn] if turn in values and turn + 1 in values else 0
        if foreseen is None or not foreseen.moves():
            return not change
        if foreseen.ratio != 1:
            return bool(change) or foreseen.period > 1
        return trend.are_equal(foreseen.stride, change) or (not change and foreseen.period > 1)

    def skip_to(self, turn: int, trends: dict[Place, trend.Trend | None]) -> None:
        for place, foreseen in trends.items():
            if foreseen is not None and foreseen.moves():
                place.move_to(foreseen.at(turn), foreseen.stride)
        self._note(turn)

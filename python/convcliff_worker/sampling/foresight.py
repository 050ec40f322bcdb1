"""Works out what the tests and schedules in a loop will give in turns that have not been run."""

from __future__ import annotations

import contextlib
import itertools
import math
from typing import Any, Iterable, NamedTuple

from . import trend
from .expressions import Watch
from .frames import MISSING, is_number
from .items import form_of
from .outline import Statement

FEW = 16  # An expression with more values than this is a ramp, such as a learning rate, and no choice among cases.
_MOST_INNER_TURNS = 200_000


class Use(NamedTuple):
    """A watch, as reached from one line: a helper such as every(step, n) has several uses."""

    statement: Statement
    watch: Watch
    caller: int


class Inner(NamedTuple):
    """A loop inside the turn, over which some leaves move by these trends."""

    trends: tuple[trend.Trend, ...]
    length: int
    table: tuple[tuple[Any, ...], ...] = ()  # In place of trends, each leaf's values, as in a walk through milestones.


class Sample(NamedTuple):
    values: tuple[Any, ...]  # Of the leaves, in the first turn of any inner loops.
    inner: tuple[Inner, ...] = ()


def _turns_of(loops: tuple[Inner, ...]) -> int:
    return math.prod(loop.length for loop in loops)


def _column(value: Any, moving: trend.Trend, length: int) -> Iterable[Any]:
    if not moving.moves() or not is_number(value):
        return itertools.repeat(value, length)
    if type(value) is type(moving.stride) is int and moving.period == 1:
        return range(value, value + moving.stride * length, moving.stride)
    return (value + moving.at(turn) - moving.at(0) for turn in range(length))


def _shifted(column: tuple[Any, ...], first: Any) -> Iterable[Any]:
    return (value + (first - column[0]) if is_number(first) else value for value in column)


def _has_grown(before: Any, after: Any) -> bool:
    if isinstance(before, dict) and isinstance(after, dict):
        return any(_has_grown(member, after.get(key)) for key, member in before.items())
    return isinstance(before, list) and isinstance(after, list) and len(after) > len(before)


def _outcomes(watch: Watch, values: Iterable[Any], inner: tuple[Inner, ...]) -> Iterable[Any]:
    if not inner:
        return [watch.function(*values)]
    if inner[0].table:
        found = map(watch.function, *map(_shifted, inner[0].table, values))
        return enumerate(found) if watch.is_test else found  # It matters which of the milestones is met.
    columns = [_column(value, moving, inner[0].length) for value, moving in zip(values, inner[0].trends)]
    if len(inner) == 1:
        return map(watch.function, *columns)
    return itertools.chain.from_iterable(_outcomes(watch, row, inner[1:]) for row in zip(*columns))


def outcome(watch: Watch, sample: Sample) -> frozenset[Any]:
    """Returns all that an expression gives within one turn."""
    try:
        found = itertools.islice(_outcomes(watch, *sample), _MOST_INNER_TURNS)
        return frozenset(found if watch.is_test else (v if is_number(v) else form_of(v) for v in found))
    except Exception:  # The script would not come to it in that turn, or would fail there.
        return frozenset()


class Forecast:
    def __init__(self, use: Use, samples: dict[int, Sample], trends: list[trend.Trend]) -> None:
        self.use, self.samples, self.trends = use, samples, trends
        self._inner = samples[max(samples)].inner
        self._outcomes: dict[int, frozenset[Any]] = {}
        self.cost = 1  # Of one turn's outcome, in values of the expression.
        for inner in self._inner:
            self.cost *= max(inner.length, 16)

    def foreseen(self, turn: int) -> Sample:
        return Sample(tuple([moving.at(turn) for moving in self.trends]), self._inner)

    def at(self, turn: int) -> frozenset[Any]:
        if turn not in self._outcomes:
            self._outcomes[turn] = outcome(self.use.watch, self.samples.get(turn) or self.foreseen(turn))
        return self._outcomes[turn]

    def came_true(self, turn: int) -> bool:
        """Says whether a turn gave what was foreseen for it, if it came to the expression."""
        if turn not in self.samples:
            return True
        sample, foreseen = self.samples[turn], self.foreseen(turn)
        # An epoch's last step may have fewer batches, and a search may go further down its table.
        if _turns_of(sample.inner) < _turns_of(foreseen.inner) or any(inner.table for inner in sample.inner):
            foreseen = foreseen._replace(inner=sample.inner)
        return outcome(self.use.watch, sample) == outcome(self.use.watch, foreseen)

    def over(self, turns: range) -> list[Any]:
        """Returns something for each turn that is equal where their outcomes are, more quickly than `at` does."""
        if not self._inner:
            with contextlib.suppress(Exception):
                shifted = [moving._replace(turn=moving.turn - turns.start) for moving in self.trends]
                found = list(map(self.use.watch.function, *(_column(t.at(0), t, len(turns)) for t in shifted)))
                hash(tuple(found))
                return found
        return list(map(self.at, turns))

    def has_gone_both_ways(self) -> bool:
        """Says whether it is a test that has held, and has failed, in the turns that ran."""
        outcomes = (outcome(self.use.watch, sample) for sample in self.samples.values())
        return self.use.watch.is_test and {False, True} <= set().union(*outcomes)

    def reads_a_growing_list(self) -> bool:
        first, last = (self.samples[turn].values for turn in (min(self.samples), max(self.samples)))
        return any(map(_has_grown, first, last))

    def is_ramp(self, length: int) -> bool:
        found: set[Any] = set()
        for turn in [] if self.use.watch.is_test else range(0, length, length // 64 + 1):
            found |= self.at(turn)
            if len(found) > FEW:
                return True
        return False


class Foresight:
    """The values that the watched expressions' leaves had in the turns of one run of a loop."""

    def __init__(self) -> None:
        self.samples: dict[Use, dict[int, Sample]] = {}
        self._lost_within: set[Use] = set()  # Those that moved in no regular way within a turn.

    def has(self, use: Use, turn: int) -> bool:
        return turn in self.samples.get(use, ())

    def add(self, use: Use, turn: int, sample: Sample) -> None:
        self.samples.setdefault(use, {}).setdefault(turn, sample)

    def _trends(self, use: Use, period: int, end: float = math.inf) -> list[trend.Trend | None]:
        """Fits the last samples before a turn, if there are some."""
        samples = list(self.samples[use].items())[-3 * period - 1 :]
        samples = [pair for pair in samples if pair[0] < end] or samples
        leaves = range(len(use.watch.leaves))
        return [trend.fit([(turn, sample.values[i]) for turn, sample in samples], period) for i in leaves]

    def forecasts(self, period: int) -> tuple[list[Forecast], list[Use]]:
        """Returns the expressions that move with the turns, and those that move in no way that can be foreseen."""
        moving, lost = [], []
        for use, samples in self.samples.items():
            trends = [found for found in self._trends(use, period) if found is not None]
            is_regular, moves = len(trends) == len(use.watch.leaves), any(found.moves() for found in trends)
            is_known = all(found.value is not MISSING for found in trends)
            if not is_regular or (moves and not is_known) or use in self._lost_within:
                lost.append(use)
            if is_regular and moves and is_known:
                moving.append(Forecast(use, samples, trends))
        return moving, lost

    def pass_tables_to(self, outer: Foresight, turn: int) -> None:
        """Comes before `pass_to` for a short loop that was watched throughout, whose items need follow no trend."""
        for use, samples in list(self.samples.items()):
            rows = [sample.values for sample in samples.values() if not sample.inner]
            if len(rows) == len(samples) and not all(all(map(trend.are_equal, rows[0], row)) for row in rows):
                outer.add(use, turn, Sample(rows[0], (Inner((), len(rows), tuple(zip(*rows))),)))
                del self.samples[use]

    def pass_to(self, outer: Foresight, turn: int, length: int, period: int) -> None:
        """Sums up this run, of some length, as part of a turn of the loop around it.

        A last step of fewer turns than the period is taken as a whole one.
        """
        outer._lost_within |= self._lost_within
        remainder = length % period
        for use, samples in self.samples.items():
            first = next(iter(samples.values()))
            fitted = self._trends(use, period, length - remainder if remainder else math.inf)
            if None in fitted:
                outer._lost_within.add(use)
            trends = tuple(found or trend.Trend(value) for found, value in zip(fitted, first.values))
            if any(found.moves() for found in trends):
                inner = Inner(trends, length + -length % period)
                first = Sample(tuple(found.at(0) for found in trends), (inner, *first.inner))
            outer.add(use, turn, first)

"""Sorts the turns of a loop into kinds, and says which of the turns to come are of a kind that is known well enough."""

from __future__ import annotations

import collections
from typing import Any, Callable, FrozenSet, NamedTuple, Tuple

from .foresight import Forecast
from .items import Form

_STREAK = 16  # So many like turns show that a kind whose turns differed has come to rest.
_MOST_FORESEEN = 4_000_000  # Values of expressions, in one search. Beyond them, only lasting changes are found.
_FAR = 1 << 40  # Where the search ends in a loop of unknown length.

Way = FrozenSet[Tuple[int, int]]
"""How the tests that go by chance went in a turn: each one's number, and that of its branch's first statement, or 0."""


class Signature(NamedTuple):
    """What a turn allocated, beside the loops in it, and the signatures that stand for those."""

    allocations: int
    size: int
    inner: frozenset[Any] = frozenset()


class Turn(NamedTuple):
    """One that was run."""

    number: int  # From 0, among all of the loop's turns.
    lap: int  # From 0, among those that were marked in the trace.
    form: Form
    phase: int  # How many turns had run since an optimizer's step, as under gradient accumulation.
    stepped: bool
    signature: Signature
    rise: int | None  # Of the live bytes, since the end of an earlier lap: the last, or the last that stepped.
    since: int
    is_warm_up: bool
    live: int  # At its end.
    way: Way = frozenset()

    def is_like(self, earlier: Turn) -> bool:
        """Allows for a result that is gathered by copying, and so is larger by what each turn adds."""
        own, other = self.signature, earlier.signature
        most = 2 * max(self.rise or 0, 0) * (self.lap - earlier.lap)
        return (own.allocations, own.inner) == (other.allocations, other.inner) and 0 <= own.size - other.size <= most

    def is_less_than(self, other: Turn) -> bool:
        return self.signature.allocations <= other.signature.allocations and self.signature.size < other.signature.size


class Kind:
    """The turns that had the same sort of item, and the same outcomes of all that can be foreseen.

    Chance may still send them different ways, as in mixup. A turn is then compared with the last that went its way.
    """

    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.differs = False
        self.last_of: dict[Way, Turn] = {}
        self._streaks: collections.Counter[Way] = collections.Counter()

    def add(self, turn: Turn) -> None:
        last = self.last_of.get(turn.way)
        if last is not None and not turn.is_like(last):
            self.differs = self.differs or not last.is_warm_up
            self._streaks[turn.way] = 0
        elif last is not None and len(self.last_of) > 1 and turn.live > last.live:
            self._streaks[turn.way] = 0  # What is kept by chance cannot be carried forward.
        self._streaks[turn.way] += 1
        self.last_of[turn.way] = turn
        self.turns.append(turn)

    def _has_gone_every_way(self) -> bool:
        """Says whether each branch has run together with each way that the other tests go."""
        ways = list(map(dict, self.last_of))
        return all(
            any(test in other and all({**way, test: branch}.get(t, b) == b for t, b in other.items()) for other in ways)
            for way in ways
            for test, branch in frozenset().union(*self.last_of)
            if test in way
        )

    def is_steady(self) -> bool:
        if min(self._streaks.values()) < (_STREAK if self.differs else 2) or not self._has_gone_every_way():
            return False
        return (self.turns[-1].rise or 0) <= 0 or self.turns[-2].rise is not None

    def growth(self) -> int:
        """Returns the bytes that each turn keeps."""
        is_regular = len(self.last_of) == 1 and self.is_steady()
        return max(min(turn.rise or 0 for turn in self.turns[-2:]), 0) if is_regular else 0


class Kinds:
    """What the turns so far say of those to come."""

    def __init__(self, turns: list[Turn], forecasts: list[Forecast], length: int | None, period: int) -> None:
        self._turns, self._length, self.period = turns, length, period
        self._start = turns[-1].number + 1  # Of a period.
        self.is_partly_foreseen = False
        # A value that was never the same twice, in turns that were alike, does not bear on them.
        self.forecasts = [
            forecast
            for forecast in forecasts
            if len({forecast.at(turn.number) for turn in turns[-_STREAK:]}) < 2
            or not forecast.is_ramp(length or 1 << 20)
        ]
        values = collections.defaultdict(list)
        for turn in turns:
            for place, value in turn.form.values:
                values[place].append(value)
        self.counting = {place for place, seen in values.items() if len(set(seen)) == len(seen) > 1}
        self.all: dict[Any, Kind] = collections.defaultdict(Kind)
        for turn in turns:
            self.all[self._key(turn)].add(turn)

    def _key(self, turn: Turn) -> Any:
        return self._outcomes(turn.number), self.sort_of(turn.form), turn.phase, turn.stepped

    def sort_of(self, form: Form) -> Form:
        return Form(form.shapes, tuple(pair for pair in form.values if pair[0] not in self.counting))

    def _outcomes(self, number: int) -> tuple[Any, ...]:
        return tuple([forecast.at(number) for forecast in self.forecasts])

    def of(self, number: int, form: Form) -> Kind | None:
        """Returns the kind that a turn to come would be of, if one of that kind has run."""
        phase = (number - self._start) % self.period
        stepped = self._turns[-1].stepped and phase == self.period - 1
        return self.all.get((self._outcomes(number), self.sort_of(form), phase, stepped))

    def like(self, turn: Turn) -> Kind | None:
        """Returns the kind of a turn that has run since, if one of that kind had run before."""
        return self.all.get(self._key(turn))

    def has_larger_batch(self, number: int, form: Form) -> bool:
        """Says whether a turn has run that was the same, but for a batch at least as long on every axis."""
        own = self._outcomes(number), self.sort_of(form).values
        return not self.differ() and any(
            (outcomes, sort.values) == own and sort.shapes != form.shapes and form.is_within(sort)
            for outcomes, sort, *_ in self.all
        )

    def has_seen_tests(self, number: int) -> bool:
        """Says whether each test has already come out as it would in a turn."""
        tests = [(i, forecast) for i, forecast in enumerate(self.forecasts) if forecast.use.watch.is_test]
        return all(any(key[0][i] == forecast.at(number) for key in self.all) for i, forecast in tests)

    def differ(self) -> bool:
        return any(kind.differs for kind in self.all.values())

    def first_not(self, holds: Callable[[int], bool], start: int) -> int | None:
        """Returns the first turn from a start for which something does not hold that depends only on its kind."""
        end = _FAR if self._length is None else self._length
        cost = sum(forecast.cost for forecast in self.forecasts)
        near = min(end, start + (_MOST_FORESEEN // cost if cost else 0) + self.period)
        if self._length is None:
            near = min(near, start + 1_000_000)
        size = 16
        while start < near:
            turns = range(start, min(start + size, near))
            columns = [[turn % self.period for turn in turns], *(forecast.over(turns) for forecast in self.forecasts)]
            firsts = dict(zip(reversed(list(zip(*columns))), reversed(turns)))
            found = next((turn for turn in sorted(firsts.values()) if not holds(turn)), None)
            if found is not None:
                return found
            start, size = turns.stop, min(2 * size, 1 << 16)
        if not cost or start >= end:
            return None
        self.is_partly_foreseen = True
        good, bad = start - 1, start
        while holds(bad):
            if bad == end - 1:
                return None
            good, bad = bad, min(2 * bad + 1, end - 1)
        while bad - good > 1:
            middle = (good + bad) // 2
            good, bad = (middle, bad) if holds(middle) else (good, middle)
        return bad

    def growth_over(self, turns: range, form: Form) -> list[dict[str, Any]]:
        """Returns a Kept, as trace/event.go has it, for each kind of some turns that keeps memory."""
        if not any(kind.growth() for kind in self.all.values()):
            return []
        looked_at = turns[: 20_000 if self.forecasts else self.period]
        counts = collections.Counter(self.of(number, form) for number in looked_at)
        return [
            {
                "laps": [(turn.since, turn.lap) for turn in kind.turns[-2:]],
                "turns": round(count * len(turns) / len(looked_at)),
            }
            for kind, count in counts.items()
            if kind is not None and kind.growth()
        ]


def summary(turns: list[Turn]) -> frozenset[Signature]:
    """Returns signatures that stand for a run of a loop, whichever of its like turns were skipped."""
    turns = [turn for turn in turns if not turn.is_warm_up] or turns
    largest = max((turn.form for turn in turns), key=Form.elements)
    by_steps: dict[Any, Turn] = {}
    for turn in turns:
        if turn.form.shapes == largest.shapes or not turn.form.is_within(largest):
            key = turn.signature.allocations, turn.signature.inner
            other = by_steps.setdefault(key, turn)
            if other.is_less_than(turn) and not turn.is_like(other):
                by_steps[key] = turn
    return frozenset(turn.signature for turn in by_steps.values())

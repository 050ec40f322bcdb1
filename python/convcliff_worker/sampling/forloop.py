"""A `for` loop, which draws its items through us."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any

from convcliff_worker.runner import clock

from . import trend
from .frames import MISSING
from .items import Form, form_of, length_of, renumbered
from .kinds import Kinds
from .loop import SHARE_OF_TIME, Loop, Records
from .outline import Statement
from .source import SHARE_FOR_A_LOOK

if TYPE_CHECKING:
    from .coverage import Coverage

_MOST_OF_A_STREAM = 1000  # Of training batches that are all alike and have no known number, so many are read.


class ForLoop(Loop):
    """Reads the items of the turns that it skips while there is time, and runs any turn whose item is of a new sort.

    After that it leaves the iterator where it is, and gives each turn that it runs the next item, with the counts in
    it moved on. So the iterator never sees anything but calls of next().
    """

    def __init__(self, coverage: Coverage, statement: Statement, records: Records, iterable: Any) -> None:
        super().__init__(coverage, statement, records, length_of(iterable))
        self._is_range = isinstance(iterable, range)
        with coverage.suspended():
            self._items = iter(iterable)
        self._unread = 0
        self._strides: dict[Any, int] = {}

    def __iter__(self) -> ForLoop:
        return self

    def __next__(self) -> Any:
        kinds = self._come_round()
        item = self._draw() if kinds is None else self._skip(kinds)
        if item is MISSING:
            raise StopIteration
        self._prepare(form_of(item) if self.is_observed or self.laps.is_active() else None)
        self.begins()
        return item

    def _draw(self) -> Any:
        if not self._unread:
            with self._coverage.suspended():
                return next(self._items, MISSING)
        with self._coverage.suspended():
            item = MISSING if self.number == self.length else next(self._items, MISSING)
        return item if item is MISSING else renumbered(item, self._strides, self._unread)

    def _skip(self, kinds: Kinds) -> Any:
        """Returns the item of the next turn to run."""
        target = self._next_to_run(kinds)
        if self._is_cut_by_steps():
            self._end_early(kinds)
            return MISSING
        if self._is_range and target is not None:
            skipped = target - self.number
            self._skip_to(target, kinds)
            return next(itertools.islice(self._items, skipped, None), MISSING)
        number, item = (self.number, MISSING) if self._unread else self._read_on(kinds, target)
        if item is MISSING and number != target and self.length != number:
            self._leave_unread(kinds, number)
            if target is None:
                self._end_early(kinds)
                return MISSING
            self._unread, number = self._unread + target - number, target
        self._skip_to(number, kinds)
        return self._draw() if item is MISSING else item

    def _read_on(self, kinds: Kinds, target: float | None) -> tuple[int, Any]:
        """Returns the first turn whose item calls for running it, and that item, or else the first turn not read."""
        steps, record = self._run.steps, self._record
        must_read_all = self._must_read_all(kinds)
        is_validation = must_read_all and not self.laps.trains()
        seconds = steps.seconds * (
            SHARE_OF_TIME if must_read_all else 0 if self._needs_no_reading() else SHARE_FOR_A_LOOK
        )
        start = clock.now()
        deadline = start + seconds - (0 if is_validation else record.reading_seconds)
        if self.length is None and self._has_batches() and not must_read_all:
            target = min(self.number + _MOST_OF_A_STREAM, math.inf if target is None else target)
        number, previous, allocations = self.number, MISSING, self._run.usage().allocations
        try:
            while number != target and clock.now() < deadline and steps.share_of_time() < 1 - SHARE_OF_TIME / 2:
                item = self._draw()
                if item is MISSING:
                    self.length = number
                    return number - (previous is not MISSING), previous
                if self._calls_for_a_turn(kinds, number, form_of(item)):
                    return number, item
                # Where the end comes unannounced, the last item must be at hand, unless it would take up the GPU.
                is_kept = self.length is None and self._run.usage().allocations == allocations
                number, previous = number + 1, item if is_kept else MISSING
                del item
            return number, MISSING
        finally:
            record.reading_seconds += clock.now() - start
            self._extra_since = clock.now()

    def _must_read_all(self, kinds: Kinds) -> bool:
        """Says whether an item that is not read would be a doubt."""
        if self._has_settled_sources():
            return False
        if len({kinds.sort_of(turn.form) for turn in self.laps.turns}) > 1:
            return True
        is_counted = self.length is not None and self._has_batches()
        return not self._is_known_to_be_even() and (is_counted or not self.laps.trains())

    def _calls_for_a_turn(self, kinds: Kinds, number: int, form: Form) -> bool:
        if self._is_covered(kinds, number, form):
            return False
        if not self._is_spent() or form.elements() > max(turn.form.elements() for turn in self._history):
            return True
        self._give_up(kinds)
        return False

    def _leave_unread(self, kinds: Kinds, number: int) -> None:
        self._read_all = False
        turns = self.laps.turns[-3:]
        if not self._unread:
            for place, value in turns[-1].form.values:
                points = [(turn.number, dict(turn.form.values).get(place)) for turn in turns]
                moving = trend.fit(points, 1) if type(value) is int and len(place) < 2 else None
                if moving is not None and moving.stride:
                    self._strides[place] = moving.stride
        has_only_counts = all(place in self._strides for place, _ in turns[-1].form.values)
        has_no_end = self.length is None and not self._has_batches() and not has_only_counts
        if has_no_end or self._must_read_all(kinds):
            self._doubt("batches", f"only the first {number:,} items of the loop at {{}} were read in time")

    def finish(self, outer: Loop | None, is_left_on_a_guess: bool) -> None:
        self._items = iter(())
        super().finish(outer, is_left_on_a_guess)

"""One run of a loop: which of its turns are run, and what is left in doubt by those that are not."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

from convcliff_worker.runner import clock
from convcliff_worker.runner.account import LoopEntry

from .foresight import Forecast, Foresight, Use
from .items import Form
from .kinds import Kind, Kinds, Turn, summary
from .laps import Laps
from .outline import Statement
from .progress import Progress
from .source import Source

if TYPE_CHECKING:
    from .coverage import Coverage

SHORT = 8  # A loop of no more turns is run whole.
SHARE_OF_TIME = 0.25  # Of the time limit: the most that one loop gets for turns beyond its first.
_LATE = 0.6  # From this share of the time limit on, all loops make for their ends.
_MOST_TURNS = 128  # Of one run of a training loop, beyond its first.
_FIRST_BATCHES = 32  # So many are run before any is passed over for its shape.
_SHARE_FOR_LIKE_BATCHES = 1 / 20  # Of the time limit. It cuts those short, if the loader gives only one shape.
_OBSERVED_TURNS = 32  # Of a loop that runs no model.
_HISTORY = 128


@dataclasses.dataclass
class Record:
    """What is remembered of a loop from one run to the next."""

    runs: int = 0
    seconds: float = 0  # Spent on turns that might have been skipped.
    reading_seconds: float = 0  # Spent on the items of skipped turns.
    is_in_doubt: bool = False
    even_lengths: set[int | None] = dataclasses.field(default_factory=set)  # Of the runs seen to be alike throughout.
    summaries: set[Any] = dataclasses.field(default_factory=set)  # Of its runs.
    branches: set[tuple[int, int]] = dataclasses.field(default_factory=set)  # Those that chance has taken, as in a Way.
    misjudged: set[Use] = dataclasses.field(default_factory=set)


class Records(NamedTuple):
    """One loop may serve both, as in run_epoch(loader, train), and what is learnt of one says nothing of the other."""

    evaluating: Record
    training: Record


class Loop:
    """A `while` loop, and what a `for` loop has in common with one."""

    def __init__(self, coverage: Coverage, statement: Statement, records: Records, length: int | None = None) -> None:
        self.statement, self.length = statement, length
        self.number = -1  # Of the running turn.
        self.ran = 0
        self.foresight, self.progress, self.laps = Foresight(), Progress(), Laps(coverage.run)
        self.executed: set[Statement] = set()
        self.observed: set[Any] = set()  # In the running turn.
        self.chosen: dict[Statement, int] = {}  # The running turn's tests, as in a Way.
        self.is_observed = True
        self.drawn: list[Source] = []  # The loader of each batch that the running turn has drawn.
        self._sources: set[Source] = set()  # Those of the last turn that drew on any.
        self._coverage, self._run, self._records = coverage, coverage.run, records
        self._history: list[Turn] = []  # Since the script last changed its ways.
        self._trends: dict[Any, Any] = {}
        self._skipped_by: Kinds | None = None  # Until the turns after a skip have borne it out.
        self._unchecked_turns = 0
        self._extra_turns = 0
        self._extra_since: float | None = None
        self._statements_before = self._fresh_lap = -1
        self.is_turning = self.has_skipped = self._was_ended = self._differed = False
        self._read_all = True
        self._is_outer = False  # Whether a loop inside it takes its steps, on batches of its own.

    @property
    def _record(self) -> Record:
        return self._records.training if self.laps.trains() else self._records.evaluating

    def goes_on(self) -> bool:
        """Comes before each test of a `while` loop."""
        kinds = self._come_round()
        if kinds is not None:
            target = self._next_to_run(kinds)
            if target is None:
                self._end_early(kinds)
                return False
            self._skip_to(target, kinds)
        self._prepare(Form())
        return True

    def begins(self) -> None:
        self.is_turning = True
        self.ran += 1

    def _prepare(self, form: Form | None) -> None:
        self.is_observed = self.number < _OBSERVED_TURNS or self.laps.is_active()
        if self.is_observed:
            self.observed.clear()
            self.chosen.clear()
            self.laps.begin(form or Form())
            self._statements_before = len(self._coverage.reached)

    def _come_round(self) -> Kinds | None:
        """Ends a turn. Returns what is known of the turns to come, if any of them may be skipped."""
        has_drawn, turn = bool(self.drawn), self._end_turn()
        self.number += 1
        if turn is None or not self._history or not self._may_skip(turn):
            return None
        if has_drawn and self.laps.trains() and not all([source.has_run_its_largest() for source in self._sources]):
            return None
        if self._starts_to_vary():
            return None
        self._extra_turns += 1
        self._extra_since = clock.now()
        if self._awaits_a_branch() or self._awaits_a_trend():
            return None
        return self._sort_turns()

    def _tests_by_lot(self) -> list[Statement]:
        return [test for test in self.chosen if self._coverage.flow().goes_by_lot(test)]

    def _awaits_a_branch(self) -> bool:
        """Says whether to give chance more turns: for a branch that earlier runs took, or that would be a doubt."""
        if self._extra_turns > _MOST_TURNS / 2 or self._is_spent():
            return False
        if self._record.runs:
            return not self._record.branches <= set().union(*(turn.way for turn in self._history))
        return any(map(self._coverage.has_untaken_branch, self._tests_by_lot()))

    def _awaits_a_trend(self) -> bool:
        """Says whether the script has changed its ways so lately that the values from before spoil some forecast."""
        if not len(self._history) <= 2 * self.laps.period < len(self.laps.turns) or self._is_spent():
            return False
        lost = self.foresight.forecasts(self.laps.period)[1]
        return any(use.statement in self._coverage.flow().steering for use in lost)

    def _starts_to_vary(self) -> bool:
        """Says whether the batches have just been found to vary. The turns so far are then no guide."""
        if self.laps.varies or all(source.margin is None for source in self._sources):
            return False
        self.laps.varies, self._history = True, []
        return True

    def _end_turn(self) -> Turn | None:
        was_turning, self.is_turning = self.is_turning, False
        if self.drawn and self.laps.is_active():
            # A loop of epochs may draw a batch of its own, as for a picture.
            self._sources, self.drawn = set() if self._is_outer else set(self.drawn), []
            for source in self._sources:
                source.where = source.where or self.statement.line
            self._starts_to_vary()
        turn = self.laps.end(self.number) if was_turning and self.is_observed else None
        if turn is None:
            return None
        self._coverage.note_turn(self.laps.live)
        turn = turn._replace(way=frozenset((test.number, self.chosen[test]) for test in self._tests_by_lot()))
        self._record.branches |= turn.way
        self.progress.end(self.number)
        self._trends = self.progress.trends(self.laps.period, self._coverage.is_real)
        fresh = self._coverage.reached_since(self._statements_before) if turn.lap else []
        if self._extra_since is not None and not fresh:
            self._record.seconds += clock.now() - self._extra_since
        self._extra_since = None
        self._fresh_lap = turn.lap if fresh else self._fresh_lap
        if self._skipped_by is not None:
            self._check_against(self._skipped_by, turn, bool(fresh))
        self._history = [*self._history[-_HISTORY:], turn._replace(is_warm_up=True) if fresh else turn]
        if any(map(self._coverage.changes_a_setting, fresh)) or self._moves_irregularly(turn):
            self._history = []
        elif 0 <= self._fresh_lap >= turn.lap - 1 and self._sort_turns().differ():
            self._history, self._differed = [turn], True  # Code that had not run before accounts for the difference.
        return turn

    def _sort_turns(self) -> Kinds:
        forecasts = self.foresight.forecasts(self.laps.period)[0]
        steering = [f for f in forecasts if f.use.statement in self._coverage.flow().steering]
        trusted = [f for f in steering if f.use not in self._record.misjudged and not self._awaits_a_guess(f)]
        return Kinds(self._history, trusted, self.length, self.laps.period)

    def _awaits_a_guess(self, forecast: Forecast) -> bool:
        """Says whether an expression is like `losses[epoch]`: made up, and not there until its turn has run."""
        use = forecast.use
        return not use.watch.is_test and forecast.reads_a_growing_list() and not self._coverage.is_real(use.statement)

    def _moves_irregularly(self, turn: Turn) -> bool:
        """Says whether a turn changed a number that bears on the GPU, in a way that a skip would not."""
        return turn.lap > 0 and not all(
            self.progress.follows(place, trend, turn.number)
            for place, trend in self._trends.items()
            if place.statement in self._coverage.flow().bearing
            and not place.statement.is_installed
            and not place.is_list()
        )

    def _check_against(self, kinds: Kinds, turn: Turn, is_fresh: bool) -> None:
        """Holds a turn that follows a skip to what was foreseen for it."""
        self._unchecked_turns -= 1
        self._skipped_by = kinds if self._unchecked_turns else None
        for forecast in kinds.forecasts:
            if not forecast.came_true(turn.number):
                self._record.misjudged.add(forecast.use)
                if forecast.use.watch.is_test or self._coverage.is_real(forecast.use.statement):
                    self._coverage.note_misjudged(forecast)
        kind = kinds.like(turn)
        last = kind.last_of.get(turn.way) if kind is not None and kind.is_steady() else None
        if last is not None and not is_fresh and not turn.is_like(last):
            is_remainder = self.number + 1 == self.length and turn.is_less_than(last)
            if not is_remainder:
                self._differed = True
                self._doubt("turns", "the turns of the loop at {} differ, and not all of them were run")

    def _has_batches(self) -> bool:
        return bool(self.laps.turns[-1].form.shapes)

    def _is_known_to_be_even(self) -> bool:
        return self.length in self._record.even_lengths or self._needs_no_reading()

    def _needs_no_reading(self) -> bool:
        return self.laps.varies or (bool(self._sources) and all(source.evens_out for source in self._sources))

    def _has_settled_sources(self) -> bool:
        return bool(self._sources) and all(source.is_settled() for source in self._sources)

    def _has_even_sources(self) -> bool:
        return bool(self._sources) and all(source.is_even() for source in self._sources)

    def _may_skip(self, turn: Turn) -> bool:
        laps, steps = self.laps, self._run.steps
        if self.length is not None and self.number >= self.length - 1 and not self._is_cut_by_steps():
            return False
        if not laps.trains():
            return self._may_skip_evaluating()
        if laps.phase or len(laps.turns) < 2 or (steps.optimizers and laps.stepping_turns < 2):
            return False
        is_short = self.length is not None and self.length <= SHORT and not (self._record.runs and self._has_batches())
        # A loop that makes optimizers goes through experiments.
        is_whole = is_short or laps.counts().optimizers > laps.at_entry.optimizers + 1
        if is_whole or self._fresh_lap == turn.lap:
            self._extra_since = clock.now()
            return steps.is_trained() and self._is_out_of_time()
        return steps.is_trained()

    def _is_cut_by_steps(self) -> bool:
        steps = self._run.steps
        is_limited = steps.limits_inference and not steps.optimizers and not self.laps.trains()
        return is_limited and self.ran >= steps.limit and self.number != self.length

    def _may_skip_evaluating(self) -> bool:
        steps = self._run.steps
        self._extra_since = clock.now()
        if self._is_cut_by_steps():
            return True
        if not steps.optimizers:
            return self._has_batches() and self._is_out_of_time()
        is_slow = self._record.seconds > _SHARE_FOR_LIKE_BATCHES * steps.seconds
        has_seen_enough = self._record.runs or self.ran >= _FIRST_BATCHES or (is_slow and self._has_even_sources())
        is_known = self._is_known_to_be_even() or (self._has_batches() and has_seen_enough)
        return len(self.laps.turns) > 1 and ((bool(is_known) and steps.is_trained()) or self._is_out_of_time())

    def _is_out_of_time(self, times: int = 1) -> bool:
        steps = self._run.steps
        is_late = self._record.seconds > times * SHARE_OF_TIME * steps.seconds or steps.share_of_time() > _LATE
        return is_late or self._coverage.has_overflowed

    def _is_spent(self, times: int = 1) -> bool:
        has_run_enough = self.laps.trains() and self._extra_turns > times * _MOST_TURNS
        return has_run_enough or self._is_out_of_time(times) or (times == 1 and self._record.is_in_doubt)

    def _grows_much(self, kind: Kind) -> bool:
        """Says whether to see more of some growth before carrying it forward, in case it levels off."""
        carried = kind.growth() * ((self.length or 0) - self.number)
        return carried > (self._run.capacity / 4 if self.laps.trains() else 1 << 24)

    def _is_covered(self, kinds: Kinds, number: int, form: Form) -> bool:
        """Says whether a turn to come is shown to be harmless."""
        kind = kinds.of(number, form)
        if kind is not None and kind.is_steady():
            return not self._grows_much(kind) or self._is_spent() or self._extra_turns > 2 * _MOST_TURNS
        goes_by_size = self._is_spent() or (
            self.laps.trains() and (self._extra_turns > _FIRST_BATCHES or self._record.runs)
        )
        return bool(goes_by_size) and kinds.has_larger_batch(number, form)

    def _next_to_run(self, kinds: Kinds) -> int | None:
        """Returns the next turn that must be run if the items stay as they are, or None if there is none."""
        if self._is_cut_by_steps():
            self._doubt("turns", f"the loop at {{}} was ended after {self.ran} of its turns, as --steps asks")
            return None
        form = self._history[-1].form
        target = kinds.first_not(lambda number: self._is_covered(kinds, number, form), self.number)
        if target is not None and self._is_not_worth_running(kinds, target, form):
            target = None if self._is_spent(2) else kinds.first_not(kinds.has_seen_tests, self.number)
            self._give_up(kinds)
        if self.length is not None:
            target = self.length - 1 if target is None else target
        elif target is None:
            return None
        else:
            target -= 1  # That turn may end the loop, and then the one before it is the last.
        return max(target - (target - self.number) % kinds.period, self.number)

    def _is_not_worth_running(self, kinds: Kinds, number: int, form: Form) -> bool:
        """A loop that has had its share still runs the turns that meet a test anew, or may settle a kind."""
        if self._extra_turns > 3 * _MOST_TURNS and self._is_spent(2):
            return True
        kind = kinds.of(number, form)
        may_settle = kind is not None and not kind.differs and not self._is_spent(2)
        is_next = number < self.number + kinds.period
        return self._is_spent() and is_next and not may_settle and kinds.has_seen_tests(number)

    def _give_up(self, kinds: Kinds) -> None:
        if self.length is None or self.number + kinds.period < self.length:
            how = "differ" if len({turn.signature for turn in self._history}) > 1 else "may differ"
            self._doubt("turns", f"the turns of the loop at {{}} {how}, and not all of them were run")

    def _doubt(self, kind: str, clause: str) -> None:
        self._record.is_in_doubt = True
        self._run.account.doubt(kind, clause.replace("{}", self.statement.line))

    def _note_skipping(self, kinds: Kinds) -> None:
        self.has_skipped = True
        unforeseen = self.foresight.forecasts(kinds.period)[1]
        unforeseen += [forecast.use for forecast in kinds.forecasts if kinds.is_partly_foreseen]
        self._coverage.note_skipped(self.executed, [use.statement for use in unforeseen])
        is_sampled_by_choice = self.laps.trains() or self._has_batches() or self._is_known_to_be_even()
        if not is_sampled_by_choice and not self._is_cut_by_steps():
            self._doubt("turns", "there was no time for all the turns of the loop at {}")

    def _skip_to(self, target: int, kinds: Kinds) -> None:
        skipped = range(self.number, target)
        if not skipped:
            return
        self._note_skipping(kinds)
        growth = kinds.growth_over(skipped, self._history[-1].form)
        if growth:
            self._run.channel.send("skip", loop=self.laps.id, like=growth)
        self._run.steps.skipped += self.laps.steps_a_period * len(skipped) / kinds.period
        self.progress.skip_to(target, self._trends)
        self.number, self._skipped_by, self._unchecked_turns = target, kinds, kinds.period

    def _end_early(self, kinds: Kinds) -> None:
        self._note_skipping(kinds)
        self._was_ended = True

    def finish(self, outer: Loop | None, is_left_on_a_guess: bool) -> None:
        """Comes when the loop is left, in whatever way."""
        is_left_early = self.is_turning
        turns = self.number + is_left_early
        if is_left_on_a_guess and turns != self.length and not self._was_ended:
            self._end_turn()
            self.number = turns
            self._weigh_the_rest()
            turns = self.length or turns
        elif is_left_early and self.laps.turns and self.laps.is_idle():
            turns, self.ran = turns - 1, self.ran - 1  # It only found that there was nothing more to do.
        elif is_left_early:
            self._skipped_by = None  # It may be only part of a turn.
            self._end_turn()
        if outer is not None:
            outer.executed |= self.executed
            if turns <= _OBSERVED_TURNS and not (self.laps.turns and (self.laps.trains() or self._has_batches())):
                self.foresight.pass_tables_to(outer.foresight, outer.number)
            self.foresight.pass_to(outer.foresight, outer.number, max(turns, 1), self.laps.longest_period)
        if self.laps.turns:
            inner = frozenset() if self.laps.varies else summary(self.laps.turns)
            self._enter_in_account(self.length if self._was_ended else turns)
            self._run.channel.send("left", loop=self.laps.id)
            self._run.steps.leave_loaders(self.statement.line)
            if outer is not None:
                # The loop around may have drawn this one's batches, as for one step. A loader may be one ahead.
                is_fed = not self._sources and bool(outer.drawn or outer._sources) and turns <= len(outer.drawn) + 1
                outer._is_outer = outer._is_outer or (bool(self.laps.stepping_turns) and not is_fed)
                outer.laps.add_inner(self.laps, (self.statement.number, turns, inner))
        elif outer is not None:
            outer.drawn += self.drawn
        self._record.runs += bool(self.laps.turns)

    def note_stopped(self) -> None:
        """Comes in place of `finish` when the whole run is stopped."""
        if self.laps.turns:
            self._was_ended = True
            self._enter_in_account(self.length)

    def _weigh_the_rest(self) -> None:
        """Is for a loop that a made-up value has ended, as by early stopping. A real run may go on."""
        self._was_ended = True
        self._run.steps.skipped += (
            self.laps.steps_a_period * max((self.length or 0) - self.number, 0) / self.laps.period
        )
        if self._history and not self.laps.phase:
            kinds, form = self._sort_turns(), self._history[-1].form
            is_flat = not any(kind.growth() for kind in kinds.all.values())
            if is_flat and kinds.first_not(lambda number: self._is_covered(kinds, number, form), self.number) is None:
                self._note_skipping(kinds)
                return
        self._doubt("placeholder", "a placeholder ended the loop at {}, which a real run may go on with")

    def _enter_in_account(self, turns: int | None) -> None:
        laps = self.laps
        steady = [turn for turn in laps.turns if not turn.is_warm_up] or laps.turns
        if len(steady) > 1 and steady[-1].is_less_than(steady[-2]):
            steady = steady[:-1]  # A last batch may be smaller.
        by_phase = {turn.phase: turn for turn in reversed(steady)}
        is_alike = not self._differed and all(turn.is_like(by_phase[turn.phase]) for turn in steady)
        is_whole = self._read_all and not self._was_ended and (self._has_batches() or not self.has_skipped)
        if is_alike and is_whole and self.ran > SHORT:
            self._record.even_lengths.add(self.length)
        self._record.summaries.add(summary(laps.turns))
        if self.has_skipped or self._was_ended or self._has_batches() or laps.trains():
            entry = LoopEntry(
                where=self.statement.line,
                ran=self.ran,
                of=turns,
                alike=is_alike and len(self._record.summaries) == 1 and not laps.varies,
                trains=laps.trains(),
                is_outer=self._is_outer,
                ran_last=not self._was_ended,
                has_batches=self._has_batches(),
                read_all=self._read_all,
                is_settled=self._has_settled_sources(),
            )
            self._run.account.add_loop(entry)

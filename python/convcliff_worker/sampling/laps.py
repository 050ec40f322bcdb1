"""Measures the turns of one run of a loop."""

from __future__ import annotations

import itertools
import threading
from typing import TYPE_CHECKING, Any, NamedTuple

from .items import Form
from .kinds import Signature, Turn

if TYPE_CHECKING:
    from convcliff_worker.runner.run import Run

_ids = itertools.count(1)


class Usage(NamedTuple):
    """What the script has asked of the GPU so far."""

    allocations: int
    size: int  # Of them all, in bytes.
    live: int


class Counts(NamedTuple):
    """Some of Steps' counts."""

    steps: int
    first_steps: int
    optimizers: int
    backward_passes: int
    model_calls: int
    whole_steps: float  # With those that were skipped.


class Laps:
    def __init__(self, run: Run) -> None:
        self._run = run
        self.id = next(_ids)
        self.turns: list[Turn] = []
        self.at_entry = self._at_start = self.counts()
        self.usage_at_entry = run.usage()
        self.period = 1  # How many turns the last step took.
        self.longest_period = 1
        self.steps_a_period = 0.0
        self.stepping_turns = 0
        self.phase = 0
        self.live = 0
        self.varies = False  # Whether the batches do. Their source then answers for the sizes, and no turn's are kept.
        self._boundary: tuple[int, int] | None = None  # The lap after which memory was last compared, and the bytes.
        self._start: Usage | None = None
        self._inner: set[Any] = set()
        self._form = Form()
        self._steps_at_step = self.at_entry.whole_steps

    def counts(self) -> Counts:
        s = self._run.steps
        return Counts(s.taken, s.first_steps, s.optimizers, s.backward_passes, s.model_calls, s.taken + s.skipped)

    def trains(self) -> bool:
        steps = self._run.steps
        return steps.backward_passes > self.at_entry.backward_passes or steps.taken > self.at_entry.steps

    def is_active(self) -> bool:
        """Says whether the loop has run a model. Any other is run whole, as part of the turn around it."""
        steps = self._run.steps
        has_run_one = steps.model_calls > self.at_entry.model_calls or self.trains()
        return has_run_one and steps.thread == threading.get_ident()

    def is_idle(self) -> bool:
        """Says whether the running turn has run no model so far."""
        return self.counts() == self._at_start

    def begin(self, form: Form) -> None:
        self._form, self._start, self._at_start = form, self._run.usage(), self.counts()
        self._steps_at_step = self._steps_at_step if self.phase else self._at_start.whole_steps
        self._inner = set()

    def add_inner(self, inner: Laps, summary: Any) -> None:
        """Counts a loop that has ended within the running turn by its summary, and not by what it allocated."""
        if self._start is not None:
            now, before = self._run.usage(), inner.usage_at_entry
            allocations, size = now.allocations - before.allocations, now.size - before.size
            self._start = Usage(self._start.allocations + allocations, self._start.size + size, self._start.live)
            self._inner.add(summary)

    def end(self, number: int) -> Turn | None:
        """Returns the turn that has just ended, unless it was not measured."""
        start, self._start = self._start, None
        if start is None or not self.is_active():
            return None
        now, counts = self._run.usage(), self.counts()
        stepped = counts.steps > self._at_start.steps
        # Gradients that are being accumulated are no growth, so memory is compared only between whole steps.
        is_accumulating = self.trains() and counts.optimizers > 0 and not stepped
        since, before = self._boundary or (-1, now.live)
        turn = Turn(
            number=number,
            lap=len(self.turns),
            form=self._form,
            phase=self.phase,
            stepped=stepped,
            signature=Signature(now.allocations - start.allocations, now.size - start.size, frozenset(self._inner)),
            rise=0 if is_accumulating else now.live - before if self._boundary else None,
            since=since,
            live=now.live,
            # The first step makes gradients and the optimizer's state.
            is_warm_up=not self.stepping_turns if self.trains() else not self.turns,
        )
        if counts.first_steps > self._at_start.first_steps:
            turn = turn._replace(is_warm_up=True)
        if self.varies:
            turn = turn._replace(form=Form(((),) * bool(turn.form.shapes), turn.form.values), signature=Signature(0, 0))
        if not is_accumulating:  # Batches that vary leave more or less alive, so there only a new high is growth.
            self._boundary = turn.lap, max(now.live, before) if self.varies else now.live
        self.turns.append(turn)
        self.live = now.live
        if stepped:
            self.period, self.steps_a_period = self.phase + 1, counts.whole_steps - self._steps_at_step
            self.longest_period = max(self.longest_period, self.period)
            self.stepping_turns += 1
        self.phase = self.phase + 1 if is_accumulating else 0
        self._run.channel.send("lap", loop=self.id)
        return turn

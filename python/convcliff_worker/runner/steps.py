"""Finds the loops of the user's code, marks each turn, and says when enough of them have been seen.

A step is an optimizer's. With no optimizer, it is a batch from a DataLoader, or else a call of the
same model from the same lines. A loop is ended early rather than the script, where that can be done,
so that what follows it, such as validation, is run too.
"""

from __future__ import annotations

import collections
import itertools
import math
import threading
import time
import weakref
from typing import Any, Callable, NoReturn

from .channel import Channel
from .pytorch import torch
from .sites import running_lines

_LOADERS_SHARE_OF_TIME = 0.25  # A loop over data for inference is ended then, to leave time for what follows it.


class Steps:
    def __init__(self, channel: Channel, stop: Callable[[str], NoReturn]) -> None:
        self.limit = 0  # The most steps to run. With 0, the caller ends the run.
        self.limits_inference = False  # Whether that also holds where no optimizer steps.
        self.seconds = math.inf  # The time limit, from the first work on the GPU.
        self.cut_short = ""  # How, should the script then come to its end.
        self.ended_loaders: set[str] = set()  # Since the last step. A loop over a DataLoader is named by its lines.
        self._channel, self.stop_because = channel, stop
        self._started: float | None = None
        self._loaders_started: dict[str, float] = {}
        self._thread = 0  # The one that steps.
        self._serials: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._next_serial = itertools.count()
        self._running_loaders: set[str] = set()
        self._training_loaders: set[str] = set()
        self._by_optimizer: dict[int, int] = {}  # By its serial number.
        self._turns: collections.Counter[Any] = collections.Counter()
        self._loop_ids: dict[Any, int] = {}

    def is_trained(self) -> bool:
        """Says whether every optimizer has taken all of its steps."""
        return bool(self.limit and self._by_optimizer and min(self._by_optimizer.values()) >= self.limit)

    def is_near_end(self) -> bool:
        """Says whether at most one step is left."""
        return any(count >= max(self.limit - 1, 1) for count in self._by_optimizer.values())

    def counts(self) -> dict[int, int]:
        return dict(self._by_optimizer)

    def taken_since(self, before: dict[int, int]) -> int:
        """Returns the most steps that one optimizer has taken on this thread since some `counts`."""
        if threading.get_ident() != self._thread:
            return 0
        return max(count - before.get(serial, 0) for serial, count in self._by_optimizer.items())

    def ends_loop(self, at_entry: dict[int, int]) -> bool:
        """Says whether a loop has trained enough. One that makes optimizers goes through experiments, and runs on."""
        taken = self.taken_since(at_entry)
        has_had_enough = taken >= max(self.limit, 2) or (taken > 0 and self.is_trained())
        if not has_had_enough or len(self._by_optimizer) > len(at_entry):
            return False
        self.note_shortened()
        return True

    def note_shortened(self) -> None:
        self.cut_short = f"loops were ended after {self._limit_in_words()}"

    def check_time(self) -> None:
        now = time.monotonic()
        self._started = self._started or now
        if now - self._started > self.seconds:
            self.stop_because(f"stopped at the time limit of {self.seconds:g} s")

    def _limit_in_words(self) -> str:
        return "1 step" if self.limit == 1 else f"{self.limit} steps"

    def _stop(self) -> NoReturn:
        self.stop_because(f"stopped after {self._limit_in_words()}")

    def _mark_turn(self, loop: Any, optimizer: bool = False) -> None:
        self._loop_ids.setdefault(loop, len(self._loop_ids) + 1)
        self._channel.send("turn", loop=self._loop_ids[loop], optimizer=optimizer)

    def add_optimizer(self, optimizer: Any) -> int:
        """Returns an optimizer's serial number."""
        if optimizer not in self._serials:
            self._serials[optimizer] = next(self._next_serial)
            self._by_optimizer[self._serials[optimizer]] = 0
        return self._serials[optimizer]

    def before_step(self, optimizer: Any) -> None:
        taken = self._by_optimizer[self.add_optimizer(optimizer)]
        if self.is_trained() or 0 < 2 * self.limit <= taken:  # It may run ahead of another, as a GAN's critic does.
            self._stop()

    def after_step(self, optimizer: Any) -> None:
        self._by_optimizer[self.add_optimizer(optimizer)] += 1
        self._thread = threading.get_ident()
        self._turns.clear()
        self.ended_loaders.clear()
        self._mark_turn(self.add_optimizer(optimizer), optimizer=True)

    def _count_call(self, called: Any, evaluating: bool = False) -> None:
        loop = called, *running_lines()
        is_training = self._by_optimizer and not self.is_trained()
        is_step = not self._running_loaders and not is_training
        if is_step or (evaluating and not self._running_loaders):
            self._mark_turn(loop)
        is_limited = not self._by_optimizer and (self.limits_inference or called == "backward")
        if self.limit and is_step and is_limited and self._turns[loop] >= self.limit:
            self._stop()
        self._turns[loop] += 1

    def before_model(self, module: Any) -> None:
        """Is called when a module that no other module called starts on the GPU."""
        has_weights = any(parameter.requires_grad for parameter in module.parameters())
        learning = torch.is_grad_enabled() and module.training
        if self.is_trained() and learning and has_weights and not self.cut_short:
            self._stop()
        self._count_call(id(module) if has_weights else type(module), evaluating=not learning)

    def before_backward(self) -> None:
        if self.is_trained():
            self._stop()
        if self._by_optimizer:
            self._training_loaders.update(self._running_loaders)
        self._count_call("backward")

    def next_batch(self, fetch: Callable[[], Any]) -> Any:
        """Returns a DataLoader's next batch, or raises StopIteration if its loop has gone on long enough."""
        loop = " ".join(line for line, _ in running_lines())
        trains = loop in self._training_loaders
        if not trains:
            self._mark_turn(loop)
        try:
            if self.limit and (self.is_trained() if trains else self._has_had_enough(loop)):
                self._end_loader(loop, trains)
            batch = fetch()
        except BaseException:
            self._running_loaders.discard(loop)
            self._loaders_started.pop(loop, None)
            raise
        self._running_loaders.add(loop)
        self._turns[loop] += 1
        for inner_loop in [key for key in self._turns if not isinstance(key, str)]:
            del self._turns[inner_loop]
        return batch

    def _has_had_enough(self, loop: str) -> bool:
        """Is for a loop over data that does not train."""
        if self._by_optimizer or self.limits_inference:
            return self._turns[loop] >= self.limit
        now = time.monotonic()
        return now - self._loaders_started.setdefault(loop, now) > self.seconds * _LOADERS_SHARE_OF_TIME

    def _end_loader(self, loop: str, trains: bool) -> NoReturn:
        is_main_loop = trains or (self.limits_inference and not self._by_optimizer)
        if is_main_loop and loop in self.ended_loaders:
            self._stop()
        if not is_main_loop:
            self._turns[loop] = 0  # The same lines may go on to other data.
        self.ended_loaders.add(loop)
        if self._by_optimizer or self.limits_inference:
            self.note_shortened()
        else:
            self.cut_short = "a loop over data was ended for time"
            self._channel.send("partial", name=next((line for line, _ in running_lines()), ""))
        raise StopIteration

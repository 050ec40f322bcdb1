"""Counts a script's steps, marks them in the trace, and stops a run that nothing else would end.

A step is an optimizer's. With no optimizer, it is a batch from a DataLoader, or else a call of the
same model from the same lines.
"""

from __future__ import annotations

import collections
import math
import threading
import weakref
from typing import Any, Callable, NoReturn

from . import clock
from .channel import Channel
from .pytorch import torch
from .sites import running_lines

_LEAST_UNSAMPLED = 20  # So many steps are run in a loop that cannot be sampled, in case it ends by itself.


class Steps:
    def __init__(self, channel: Channel, stop: Callable[[str], NoReturn]) -> None:
        self.limit = 0  # How many are run before any is skipped. With 0, the caller ends the run.
        self.limits_inference = False  # Whether a script with no optimizer runs no more than that.
        self.seconds = math.inf  # The time limit, from the first work on the GPU.
        self.taken = 0  # By all optimizers.
        self.first_steps = 0  # How many optimizers have taken one.
        self.skipped = 0.0  # How many more a whole run would have taken by now.
        self.optimizers = self.backward_passes = self.model_calls = 0
        self.thread = 0  # The one that last ran a model. Others, such as one that loads batches, take no steps.
        self._channel, self._stop = channel, stop
        self._started: float | None = None
        self._serials: weakref.WeakKeyDictionary[Any, int] = weakref.WeakKeyDictionary()
        self._running_loaders: set[str] = set()  # A loop over a DataLoader is named by its lines.
        self._training_loaders: set[str] = set()
        self._calls_at_batch: dict[str, int] = {}
        self._since_turn: collections.Counter[Any] = collections.Counter()
        self._loop_ids: dict[Any, int] = {}

    def is_trained(self) -> bool:
        """Says whether the first steps, which are never skipped, have been taken."""
        done = self.taken // max(self.first_steps, 1) if self.optimizers else self.backward_passes
        return 0 < self.limit <= done

    def share_of_time(self) -> float:
        """Returns how much of the time limit has gone."""
        return 0 if self._started is None else (clock.now() - self._started) / self.seconds

    def check_time(self) -> None:
        self._started = self._started or clock.now()
        if self.share_of_time() > 1:
            self._stop(f"stopped at the time limit of {self.seconds:g} s")

    def note_turn(self) -> None:
        """Is called when a loop that can be sampled comes round."""
        self._since_turn.clear()

    def _count(self, what: Any, most: int) -> None:
        if self.limit and self._since_turn[what] >= most:
            self._stop(f"stopped after {most} step{'s' * (most != 1)}, in a loop that cannot be shortened")
        self._since_turn[what] += 1

    def _mark(self, loop: Any, optimizer: bool = False) -> None:
        self._loop_ids.setdefault(loop, len(self._loop_ids) + 1)
        self._channel.send("turn", loop=self._loop_ids[loop], optimizer=optimizer)

    def add_optimizer(self, optimizer: Any) -> int:
        """Returns an optimizer's serial number."""
        if optimizer not in self._serials:
            self.optimizers += 1
            self._serials[optimizer] = self.optimizers
        return self._serials[optimizer]

    def before_step(self, optimizer: Any) -> None:
        self._count(self.add_optimizer(optimizer), max(self.limit, _LEAST_UNSAMPLED))

    def after_step(self, optimizer: Any) -> None:
        serial = self.add_optimizer(optimizer)
        self.taken += 1
        self.first_steps += serial not in self._loop_ids
        self._mark(serial, optimizer=True)

    def before_model(self, module: Any) -> None:
        """Is called when a module that no other module called starts on the GPU."""
        self.model_calls += 1
        self.thread = threading.get_ident()
        if self.optimizers and torch.is_grad_enabled() and module.training:
            return
        has_weights = any(parameter.requires_grad for parameter in module.parameters())
        loop = id(module) if has_weights else type(module), *running_lines()
        if self.limits_inference and not self.optimizers:
            self._count(loop, self.limit)
        if not self._running_loaders - self._training_loaders:
            self._mark(loop)

    def before_backward(self) -> None:
        self.backward_passes += 1
        self.thread = threading.get_ident()
        if self.optimizers:
            self._training_loaders.update(self._running_loaders)
            return
        loop = "backward", *running_lines()
        self._count(loop, max(self.limit, _LEAST_UNSAMPLED))
        if not self._running_loaders:
            self._mark(loop)

    def next_batch(self, fetch: Callable[[], Any]) -> Any:
        """Returns a DataLoader's next batch. One for which no model was called was skipped, and is no step."""
        loop = " ".join(line for line, _ in running_lines())
        self._running_loaders.discard(loop)
        if loop not in self._training_loaders and self._calls_at_batch.get(loop) != self.model_calls:
            self._calls_at_batch[loop] = self.model_calls
            self._mark(loop)
        batch = fetch()
        self._running_loaders.add(loop)
        return batch

    def leave_loaders(self, line: str) -> None:
        """Is called when the loop at a line ends, perhaps before its data has."""
        self._running_loaders = {loop for loop in self._running_loaders if line not in loop.split(" ")}

"""Finds the loops of the user's code, marks each turn, and ends the run when it has seen enough of them.

A step is an optimizer's. With no optimizer, it is a batch from a DataLoader, or else a call of the
same model from the same lines. A DataLoader is ended early rather than the script, so that what
follows it, such as validation, is run too.
"""

from __future__ import annotations

import collections
from typing import Any, Callable, NoReturn

from .channel import Channel
from .pytorch import torch
from .sites import running_lines

# The most turns of a loop that is taken to be part of one step, such as gradient accumulation.
_MOST_TURNS_IN_A_STEP = 256


class Steps:
    def __init__(self, channel: Channel, finish: Callable[..., NoReturn]) -> None:
        self.limit = 0  # The most steps to run. With 0, the caller ends the run.
        self.cut_short = ""  # How, should the script then come to its end.
        self.ended_loaders: set[str] = set()  # Since the last step. A loop over a DataLoader is named by its lines.
        self._channel, self._finish = channel, finish
        self._running_loaders: set[str] = set()
        self._training_loaders: set[str] = set()
        self._by_optimizer: dict[int, int] = {}
        self._turns: collections.Counter[Any] = collections.Counter()
        self._loop_ids: dict[Any, int] = {}

    def is_trained(self) -> bool:
        """Says whether every optimizer has taken all of its steps."""
        return bool(self.limit and self._by_optimizer and min(self._by_optimizer.values()) >= self.limit)

    def _limit_in_words(self) -> str:
        return "1 step" if self.limit == 1 else f"{self.limit} steps"

    def _stop(self) -> NoReturn:
        self._finish(stopped=f"stopped after {self._limit_in_words()}")

    def stop_early(self, after: str) -> NoReturn:
        self._channel.warn(f"the trace was ended after {after}; the peak may come later")
        self._finish(stopped="stopped early")

    def _mark_turn(self, loop: Any, optimizer: bool = False) -> None:
        self._loop_ids.setdefault(loop, len(self._loop_ids) + 1)
        self._channel.send("turn", loop=self._loop_ids[loop], optimizer=optimizer)

    def add_optimizer(self, optimizer: Any) -> None:
        self._by_optimizer[id(optimizer)] = 0

    def before_step(self, optimizer: Any) -> None:
        if self.limit and self._by_optimizer.get(id(optimizer), 0) >= self.limit:
            self._stop()

    def after_step(self, optimizer: Any) -> None:
        self._by_optimizer[id(optimizer)] = self._by_optimizer.get(id(optimizer), 0) + 1
        self._turns.clear()
        self.ended_loaders.clear()
        self._mark_turn(id(optimizer), optimizer=True)

    def _count_call(self, called: Any, evaluating: bool = False) -> None:
        loop = called, *running_lines()
        is_training = self._by_optimizer and not self.is_trained()
        is_step = not self._running_loaders and not is_training
        if is_step or (evaluating and not self._running_loaders):
            self._mark_turn(loop)
        if self.limit and is_step and self._turns[loop] >= self.limit:
            self._stop()
        if self.limit and self._turns[loop] >= max(self.limit, _MOST_TURNS_IN_A_STEP):
            self.stop_early(f"{self._turns[loop]} passes in one step")
        self._turns[loop] += 1

    def before_model(self, module: Any) -> None:
        """Is called when a module that no other module called starts on the GPU."""
        has_weights = any(parameter.requires_grad for parameter in module.parameters())
        learning = torch.is_grad_enabled() and module.training
        if self.is_trained() and learning and has_weights:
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
        has_had_enough = self.is_trained() if trains else self._turns[loop] >= self.limit
        try:
            if self.limit and has_had_enough:
                self._end_loader(loop)
            batch = fetch()
        except BaseException:
            self._running_loaders.discard(loop)
            raise
        self._running_loaders.add(loop)
        self._turns[loop] += 1
        for inner_loop in [key for key in self._turns if not isinstance(key, str)]:
            del self._turns[inner_loop]
        return batch

    def _end_loader(self, loop: str) -> NoReturn:
        if loop in self.ended_loaders:
            self._stop()
        self.ended_loaders.add(loop)
        self.cut_short = f"loops over data were ended after {self._limit_in_words()}"
        raise StopIteration

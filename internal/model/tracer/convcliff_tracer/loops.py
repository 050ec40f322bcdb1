"""Finds the traced code's loops, marks each turn, and ends the trace when it has seen enough of them.

A step is an optimizer's. With no optimizer, it is a batch from a DataLoader, or else a call of the
same model from the same lines. A DataLoader is ended early rather than the script, so that what
follows it, such as validation, is traced too.
"""

from __future__ import annotations

import collections
from typing import Any

from . import ending, recorder, sites
from .api import torch

_PATIENCE = 256
"""The most turns of a loop that is taken to be part of one step, such as gradient accumulation."""

_MOST_OPERATORS = 2_000_000

limit = 0
"""The most steps to trace. With 0, the caller ends the trace."""

_steps: dict[int, int] = {}
_turns: collections.Counter[Any] = collections.Counter()
_loaders: set[str] = set()
_training: set[str] = set()
_ended: set[str] = set()
_ids: dict[Any, int] = {}


def is_trained() -> bool:
    """Says whether every optimizer has taken all of its steps."""
    return bool(limit and _steps and min(_steps.values()) >= limit)


def has_ended_a_loader() -> bool:
    return bool(_ended)


def _mark(loop: Any, optimizer: bool = False) -> None:
    recorder.send({"type": "turn", "loop": _ids.setdefault(loop, len(_ids) + 1), "optimizer": optimizer})


def _stop(what: str = "") -> None:
    ending.finish({"stopped": what or f"stopped after {limit} step{'s' * (limit != 1)}"})


def after_operator() -> None:
    if recorder.operators >= _MOST_OPERATORS:
        recorder.warn(f"the trace was ended after {_MOST_OPERATORS} operators; the peak may come later")
        _stop("stopped early")


def optimizer_made(optimizer: Any) -> None:
    _steps[id(optimizer)] = 0


def before_step(optimizer: Any) -> None:
    if limit and _steps.get(id(optimizer), 0) >= limit:
        _stop()


def after_step(optimizer: Any) -> None:
    _steps[id(optimizer)] = _steps.get(id(optimizer), 0) + 1
    _turns.clear()
    _ended.clear()
    _mark(id(optimizer), optimizer=True)


def _turn(what: Any, evaluating: bool = False) -> None:
    loop = what, *sites.lines(whole=True)
    is_step = not _loaders and (not _steps or is_trained())
    if is_step or (evaluating and not _loaders):
        _mark(loop)
    if limit and _turns[loop] >= (limit if is_step else max(limit, _PATIENCE)):
        if not is_step:
            recorder.warn(f"the trace was ended after {_turns[loop]} passes in one step; the peak may come later")
        _stop("" if is_step else "stopped early")
    _turns[loop] += 1


def before_model(module: Any) -> None:
    """Is called when a module that no other module called starts on the GPU."""
    has_weights = any(parameter.requires_grad for parameter in module.parameters())
    learning = torch.is_grad_enabled() and module.training
    if is_trained() and learning and has_weights:
        _stop()
    _turn(id(module) if has_weights else type(module), evaluating=not learning)


def before_backward() -> None:
    if is_trained():
        _stop()
    if _steps:
        _training.update(_loaders)
    _turn("backward")


def before_batch() -> str:
    """Returns the name of the loop that asks a DataLoader for a batch, or raises StopIteration to end it."""
    loop = " ".join(sites.lines(whole=True))
    if loop not in _training:
        _mark(loop)
    if limit and (is_trained() if loop in _training else _turns[loop] >= limit):
        if loop in _ended:
            _stop()
        _ended.add(loop)
        _loaders.discard(loop)
        ending.note(f"loops over data were ended after {limit} step{'s' * (limit != 1)}")
        raise StopIteration
    return loop


def after_batch(loop: str, got_one: bool) -> None:
    if not got_one:
        _loaders.discard(loop)
        return
    _loaders.add(loop)
    _turns[loop] += 1
    for inner in [key for key in _turns if not isinstance(key, str)]:
        del _turns[inner]

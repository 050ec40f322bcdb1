"""Keeps our hooks out of torch.compile's sight, since they would break its graph at every module and every line."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any, Iterator

from convcliff_worker.runner import clock
from convcliff_worker.runner.patching import Function, patch
from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.run import Run


def _do_nothing(_number: int) -> None:
    return None


# What rewritten code calls in place of its Coverage's methods. Dynamo traces plain functions away.
_INERT_COVERAGE = {
    **dict.fromkeys(("reach", "begins", "leave"), _do_nothing),
    "each": lambda iterable_and_number: iterable_and_number[0],
    "goes_on": lambda _number: True,
}


class Compiler:
    """Is made before the hooks are installed, and installed after them."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._own_call = torch.nn.Module.__call__
        self._is_timed = False
        self._compiling_since = 0.0

    def install(self) -> None:
        patch(torch, "compile", self._compile)

    @contextlib.contextmanager
    def _unhooked(self) -> Iterator[None]:
        coverage = vars(self._run.coverage)
        hooked_call = torch.nn.Module.__call__
        methods = {name: getattr(self._run.coverage, name) for name in _INERT_COVERAGE}
        torch.nn.Module.__call__ = self._own_call
        coverage.update(_INERT_COVERAGE)
        try:
            yield
        finally:
            torch.nn.Module.__call__ = hooked_call
            coverage.update(methods)

    def _call_unhooked(self, compiled: Function) -> Function:
        unhooked = self._unhooked

        @functools.wraps(compiled)
        def call(*args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():  # One compiled function calls another.
                return compiled(*args, **kwargs)
            with unhooked():
                return compiled(*args, **kwargs)

        return call

    def _compile(self, original: Function, model: Any = None, **options: Any) -> Any:
        if model is None:
            return original(**options)  # A decorator, which will call torch.compile again.
        self._exempt_from_time_limit()
        with self._unhooked():
            compiled = original(model, **options)
        if not isinstance(compiled, torch.nn.Module):
            return self._call_unhooked(compiled)
        compiled.forward = self._call_unhooked(compiled.forward)
        return compiled

    def _exempt_from_time_limit(self) -> None:
        if not self._is_timed:
            self._is_timed = True
            dynamo = importlib.import_module("torch._dynamo")
            dynamo.on_compile_start(self._note_start)
            dynamo.on_compile_end(self._note_end)

    def _note_start(self, *_: Any) -> None:
        self._compiling_since = clock.now()

    def _note_end(self, *_: Any) -> None:
        self._run.steps.seconds += round(clock.now() - self._compiling_since)

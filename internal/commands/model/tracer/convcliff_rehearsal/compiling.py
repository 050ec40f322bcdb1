"""Keeps our hook on modules out of torch.compile's sight, since it would break the graph at every module."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Iterator

from convcliff_runner.patching import Function, patch
from convcliff_runner.pytorch import torch


@contextlib.contextmanager
def _unhooked(own_call: Function) -> Iterator[None]:
    hooked, torch.nn.Module.__call__ = torch.nn.Module.__call__, own_call
    try:
        yield
    finally:
        torch.nn.Module.__call__ = hooked


def _call_unhooked(own_call: Function, compiled: Function) -> Function:
    @functools.wraps(compiled)
    def call(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():  # One compiled function calls another.
            return compiled(*args, **kwargs)
        with _unhooked(own_call):
            return compiled(*args, **kwargs)

    return call


def _compile(own_call: Function, original: Function, model: Any = None, **options: Any) -> Any:
    if model is None:
        return original(**options)  # A decorator, which will call torch.compile again.
    with _unhooked(own_call):
        compiled = original(model, **options)
    if not isinstance(compiled, torch.nn.Module):
        return _call_unhooked(own_call, compiled)
    compiled.forward = _call_unhooked(own_call, compiled.forward)
    return compiled


def install(own_call: Function) -> None:
    """own_call is PyTorch's own Module.__call__."""
    patch(torch, "compile", functools.partial(_compile, own_call))

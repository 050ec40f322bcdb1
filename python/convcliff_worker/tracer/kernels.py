"""The layer above autograd, where PyTorch chooses by device. It catches calls made from C++ too."""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import torch

from . import autocast, composites
from .api import FUSED, Facts, overloads
from .trace import Call, Trace

_KEYS = torch._C.DispatchKey


def _original(facts: Facts, args: tuple[Any, ...], kwargs: dict[str, Any], below_autograd: bool) -> Any:
    if facts.is_composite:
        return facts.operator._op_dk(_KEYS.CompositeImplicitAutograd, *args, **kwargs)
    if below_autograd:
        return facts.operator(*args, **kwargs)
    return facts.operator._op_dk(_KEYS.Autograd, *args, **kwargs)


def call(trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any], below_autograd: bool = False) -> Any:
    """Runs an operator on meta tensors as PyTorch would on CUDA's."""
    thread = trace.thread
    if autocast.applies(trace, facts) and not thread.untraced:
        thread.autocast = False
        try:
            operator, args, kwargs = autocast.cast(trace, facts.operator, args, kwargs)
            return call(trace, Facts.of(operator), args, kwargs, below_autograd)
        finally:
            thread.autocast = True
    choose = composites.CHOICES.get(facts.name)
    if choose is None or thread.untraced:
        return _original(facts, args, kwargs, below_autograd)
    usual = functools.partial(_original, facts, args, kwargs, below_autograd)
    return choose(Call(trace, facts.operator, args, kwargs, {}), usual)


def _kernel(trace: Trace, facts: Facts) -> Function:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with trace.plain():
            return call(trace, facts, args, kwargs)

    return kernel


def install(trace: Trace) -> None:
    names = {name[len("aten::") :].partition(".")[0] for name in composites.CHOICES}
    named = {Facts.of(operator) for name in names for operator in overloads(name)}
    chosen = {facts for facts in named if facts.name in composites.CHOICES}
    fused = {Facts.of(operator) for name in FUSED for operator in overloads(name)}
    for facts in chosen | fused | set(autocast.POLICIES):
        trace.library.impl(facts.name[len("aten::") :], _kernel(trace, facts), "AutogradMeta")
    # With this, Module.cuda() keeps each Parameter object, as it does on a GPU: tied weights stay tied.
    trace.library.impl("_has_compatible_shallow_copy_type", lambda a, b: a.layout == b.layout, "AutogradMeta")

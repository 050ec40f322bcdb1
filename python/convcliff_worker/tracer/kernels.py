"""The layer above autograd, where PyTorch chooses by device. It catches calls made from C++ too."""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import torch

from . import autocast, composites
from .api import FUSED, Operator, full_name, is_composite, overloads
from .trace import Call, Trace

_KEYS = torch._C.DispatchKey


def _original(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], below_autograd: bool) -> Any:
    if is_composite(operator):
        return operator._op_dk(_KEYS.CompositeImplicitAutograd, *args, **kwargs)
    if below_autograd:
        return operator(*args, **kwargs)
    return operator._op_dk(_KEYS.Autograd, *args, **kwargs)


def call(trace: Trace, operator: Operator, args: Any, kwargs: dict[str, Any], below_autograd: bool = False) -> Any:
    """Runs an operator on meta tensors as PyTorch would on CUDA's."""
    usual = functools.partial(_original, operator, args, kwargs, below_autograd)
    if trace.thread.untraced:
        return usual()
    if autocast.applies(trace, operator):
        with trace.setting(autocast=False):
            operator, args, kwargs = autocast.cast(trace, operator, args, kwargs)
            return call(trace, operator, args, kwargs, below_autograd)
    choose = composites.CHOICES.get(full_name(operator))
    return usual() if choose is None else choose(Call(trace, operator, args, kwargs, {}), usual)


def _kernel(trace: Trace, operator: Operator) -> Function:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with trace.plain():
            return call(trace, operator, args, kwargs)

    return kernel


def install(trace: Trace) -> None:
    names = {name[len("aten::") :].partition(".")[0] for name in composites.CHOICES}
    chosen = {operator for name in names for operator in overloads(name) if full_name(operator) in composites.CHOICES}
    fused = {operator for name in FUSED for operator in overloads(name)}
    for operator in chosen | fused | set(autocast.POLICIES):
        trace.library.impl(full_name(operator)[len("aten::") :], _kernel(trace, operator), "AutogradMeta")
    # With this, Module.cuda() keeps each Parameter object, as it does on a GPU: tied weights stay tied.
    trace.library.impl("_has_compatible_shallow_copy_type", lambda a, b: a.layout == b.layout, "AutogradMeta")

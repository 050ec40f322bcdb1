"""The layer above autograd, where PyTorch chooses by device. It catches calls made from C++ too."""

from __future__ import annotations

from typing import Any

from . import autocast, composites
from .api import FUSED, Function, Operator, arguments, full_name, is_composite, overloads, plain, state, torch

_KEYS = torch._C.DispatchKey
_library = torch.library.Library("aten", "IMPL")


def _original(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], below_autograd: bool) -> Any:
    if is_composite(operator):
        return operator._op_dk(_KEYS.CompositeImplicitAutograd, *args, **kwargs)
    if below_autograd:
        return operator(*args, **kwargs)
    return operator._op_dk(_KEYS.Autograd, *args, **kwargs)


def call(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], below_autograd: bool = False) -> Any:
    """Runs an operator on meta tensors as PyTorch would on CUDA's."""
    if state.untraced:
        return _original(operator, args, kwargs, below_autograd)
    if autocast.applies(operator):
        with autocast.suspended():
            operator, args, kwargs = autocast.cast(operator, args, kwargs)
            return call(operator, args, kwargs, below_autograd)
    choose = composites.CHOICES.get(full_name(operator))
    if choose is not None:
        return choose(arguments(operator, args, kwargs), lambda: _original(operator, args, kwargs, below_autograd))
    return _original(operator, args, kwargs, below_autograd)


def _kernel(operator: Operator) -> Function:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        with plain():
            return call(operator, args, kwargs)

    return kernel


def install() -> None:
    names = {name[len("aten::") :].partition(".")[0] for name in composites.CHOICES}
    chosen = {operator for name in names for operator in overloads(name) if full_name(operator) in composites.CHOICES}
    fused = {operator for name in FUSED for operator in overloads(name)}
    for operator in chosen | fused | set(autocast.POLICIES):
        _library.impl(full_name(operator)[len("aten::") :], _kernel(operator), "AutogradMeta")
    # With this, Module.cuda() keeps each Parameter object, as it does on a GPU: tied weights stay tied.
    _library.impl("_has_compatible_shallow_copy_type", lambda a, b: a.layout == b.layout, "AutogradMeta")

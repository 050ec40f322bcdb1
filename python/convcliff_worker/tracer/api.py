"""PyTorch's operators and meta device, the same from release 1.13 on."""

from __future__ import annotations

from operator import methodcaller
from typing import Any, Callable, Iterable

from convcliff_worker.runner.pytorch import RELEASE, Tensor, tensors, torch

Operator = Any
aten: Any = torch.ops.aten
META = torch.device("meta")

FUSED = ("mish_backward", "_fused_rms_norm")
"""Operators that are one kernel on CUDA, and that the meta device would break up."""

_FILLED_LIKE = ("zeros_like", "ones_like", "empty_like")

storage_of: Callable[[Tensor], Any] = methodcaller("untyped_storage" if RELEASE >= (2, 0) else "_storage")


def bytes_of(tensor: Tensor) -> int:
    """Returns the size of a dense copy."""
    return int(tensor.numel() * tensor.element_size())


def empty(shape: Iterable[int], dtype: Any, layout: Any = torch.contiguous_format) -> Tensor:
    return torch.empty(list(shape), dtype=dtype, device=META, memory_format=layout)


class Facts:
    """What does not change about an operator. Reading its schema, or even hashing it, is too slow for every call."""

    def __init__(self, operator: Operator) -> None:
        schema = operator._schema
        self.operator = operator
        self.name: str = schema.name + ("." + schema.overload_name if schema.overload_name else "")  # aten::add.Tensor
        self.short_name: str = schema.name.replace("aten::", "")  # add, or torchvision::nms
        self.defaults = {argument.name: argument.default_value for argument in schema.arguments}
        self.written = [a.name for a in schema.arguments if a.alias_info is not None and a.alias_info.is_write]
        self.is_mutable: bool = schema.is_mutable
        self.is_view = any(value.alias_info is not None and not value.alias_info.is_write for value in schema.returns)
        self.returns_nothing = not schema.returns
        is_pointwise = getattr(torch.Tag, "pointwise", None) in getattr(operator, "tags", ())
        self.is_elementwise = self.name.startswith("aten::") and (is_pointwise or self.short_name in _FILLED_LIKE)
        has_own = self.has_kernel("CPU") or self.short_name in FUSED
        self.is_composite = self.has_kernel("CompositeImplicitAutograd") and not has_own  # It only calls others.

    @staticmethod
    def of(operator: Operator) -> Facts:
        facts: Facts | None = operator.__dict__.get("convcliff_facts")
        if facts is None:
            facts = operator.convcliff_facts = Facts(operator)
        return facts

    def has_kernel(self, key: str) -> bool:
        try:
            return bool(torch._C._dispatch_has_kernel_for_dispatch_key(self.name, key))
        except RuntimeError:  # TorchScript's operators are not in the dispatcher.
            return False


def short_name(operator: Operator) -> str:
    return Facts.of(operator).short_name


def overloads(name: str) -> list[Operator]:
    """Lists the forms of an aten operator, none if this release lacks it."""
    packet = getattr(aten, name, None)
    return [getattr(packet, overload) for overload in packet.overloads()] if packet is not None else []


def arguments(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Returns a call's arguments by name, with the defaults that the dispatcher left out."""
    call = Facts.of(operator).defaults.copy()
    call.update(zip(tuple(call), args), **kwargs)
    return call


def written_by(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    """Lists the arguments that a call writes to."""
    call = arguments(operator, args, kwargs)
    return tensors([call[name] for name in Facts.of(operator).written])

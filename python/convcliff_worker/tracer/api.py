"""PyTorch's operators and meta device, the same from release 1.13 on."""

from __future__ import annotations

import functools
from typing import Any, Iterable

from convcliff_worker.runner.pytorch import RELEASE, Tensor, tensors, torch

Operator = Any
aten: Any = torch.ops.aten
META = torch.device("meta")

FUSED = ("mish_backward", "_fused_rms_norm")
"""Operators that are one kernel on CUDA, and that the meta device would break up."""


def storage_of(tensor: Tensor) -> Any:
    return tensor.untyped_storage() if RELEASE >= (2, 0) else tensor._storage()


def bytes_of(tensor: Tensor) -> int:
    """Returns the size of a dense copy."""
    return int(tensor.numel() * tensor.element_size())


def empty(shape: Iterable[int], dtype: Any, layout: Any = torch.contiguous_format) -> Tensor:
    return torch.empty(list(shape), dtype=dtype, device=META, memory_format=layout)


@functools.lru_cache(maxsize=None)
def full_name(operator: Operator) -> str:
    """Returns a name such as "aten::add.Tensor"."""
    schema = operator._schema
    return str(schema.name + ("." + schema.overload_name if schema.overload_name else ""))


@functools.lru_cache(maxsize=None)
def short_name(operator: Operator) -> str:
    """Returns a name such as "add", or "torchvision::nms"."""
    return str(operator._schema.name).replace("aten::", "")


@functools.lru_cache(maxsize=None)
def has_kernel(operator: Operator, key: str) -> bool:
    try:
        return bool(torch._C._dispatch_has_kernel_for_dispatch_key(full_name(operator), key))
    except RuntimeError:  # TorchScript's operators are not in the dispatcher.
        return False


def is_composite(operator: Operator) -> bool:
    """Says whether an operator has no kernel of its own, and only calls others."""
    has_own = has_kernel(operator, "CPU") or short_name(operator) in FUSED
    return has_kernel(operator, "CompositeImplicitAutograd") and not has_own


def overloads(name: str) -> list[Operator]:
    """Lists the forms of an aten operator, none if this release lacks it."""
    packet = getattr(aten, name, None)
    return [getattr(packet, overload) for overload in packet.overloads()] if packet is not None else []


def arguments(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """Returns a call's arguments by name, with the defaults that the dispatcher left out."""
    return {
        argument.name: args[i] if i < len(args) else kwargs.get(argument.name, argument.default_value)
        for i, argument in enumerate(operator._schema.arguments)
    }


@functools.lru_cache(maxsize=None)
def written_names(operator: Operator) -> list[str]:
    return [a.name for a in operator._schema.arguments if a.alias_info is not None and a.alias_info.is_write]


def written_by(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Tensor]:
    """Lists the arguments that a call writes to."""
    return tensors([arguments(operator, args, kwargs)[name] for name in written_names(operator)])

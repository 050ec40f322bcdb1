"""PyTorch as the tracer uses it, the same from release 1.13 on."""

from __future__ import annotations

import functools
import importlib
import re
import threading
from typing import Any, Callable, Iterable

# The tracer leans on private parts that differ between releases, so PyTorch's own annotations do not apply.
torch: Any = importlib.import_module("torch")
aten: Any = torch.ops.aten

RELEASE = tuple(int(number) for number in re.findall(r"\d+", torch.__version__)[:2])
META = torch.device("meta")
CUDA = torch.device("cuda", 0)

FUSED = ("mish_backward", "_fused_rms_norm")
"""Operators that are one kernel on CUDA, and that the meta device would break up."""

Tensor = Any
Operator = Any
Function = Callable[..., Any]


class _State(threading.local):
    plain = False
    untraced = False
    autocast = False
    """Whether CUDA's autocast is on. PyTorch's own flag always reads as off below autograd."""
    placing = ""
    """Where the running call asked for its result: "cuda", "meta", or "" for beside its inputs."""
    kind = ""
    """What the tensors being made are for, if the caller knows: one of kinds.go's kinds."""


state = _State()


class setting:
    """Sets an attribute of `state` for a block."""

    def __init__(self, name: str, value: object) -> None:
        self.name, self.value = name, value

    def __enter__(self) -> None:
        self.before = getattr(state, self.name)
        setattr(state, self.name, self.value)

    def __exit__(self, *_: object) -> None:
        setattr(state, self.name, self.before)


class plain:
    """A block in which tensors show their real device, and subclasses have no say."""

    def __enter__(self) -> None:
        self.before = state.plain, state.untraced
        state.plain = True
        self.guard = torch._C.DisableTorchFunction()
        self.guard.__enter__()

    def __exit__(self, *_: object) -> None:
        self.guard.__exit__(None, None, None)
        state.plain, state.untraced = self.before


class untraced(plain):
    """A `plain` block whose operators are not recorded."""

    def __enter__(self) -> None:
        super().__enter__()
        state.untraced = True


def patch(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replaces owner.name, if it exists, by the decorated function, which gets the original first."""

    def decorate(replacement: Function) -> Function:
        original = getattr(owner, name, None)
        if original is not None:

            @functools.wraps(original)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                return replacement(original, *args, **kwargs)

            setattr(owner, name, wrapper)
        return replacement

    return decorate


def tensors(value: Any) -> list[Tensor]:
    """Lists the tensors in nested lists, tuples and dicts."""
    if isinstance(value, torch.Tensor):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (list, tuple)):
        return [tensor for item in value if not isinstance(item, (int, float)) for tensor in tensors(item)]
    return []


def map_tensors(change: Callable[[Tensor], Any], value: Any) -> Any:
    """Copies nested lists, tuples and dicts with each tensor changed."""
    if isinstance(value, torch.Tensor):
        return change(value)
    if isinstance(value, dict):
        return {key: map_tensors(change, item) for key, item in value.items()}
    if isinstance(value, list):
        return [map_tensors(change, item) for item in value]
    if isinstance(value, tuple) and not isinstance(value, torch.Size):
        items = [map_tensors(change, item) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value


def storage_of(tensor: Tensor) -> Any:
    return tensor.untyped_storage() if RELEASE >= (2, 0) else tensor._storage()


def bytes_of(tensor: Tensor) -> int:
    """Returns the size of a dense copy."""
    return int(tensor.numel() * tensor.element_size())


def layout_of(tensor: Tensor) -> Any:
    """Returns the memory format that PyTorch would read from the strides."""
    return importlib.import_module("torch._prims_common").suggest_memory_format(tensor)


def channels_last(dimensions: int) -> Any:
    return {4: torch.channels_last, 5: torch.channels_last_3d}.get(dimensions, torch.contiguous_format)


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

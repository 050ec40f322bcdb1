"""The layer below autograd, which sees every operator that would launch a kernel."""

from __future__ import annotations

import importlib
from typing import Any

from . import autocast, channel, kernels, loops, recorder, scratch, shapes, sites, storages, values
from .api import (
    RELEASE,
    Operator,
    Tensor,
    full_name,
    has_kernel,
    is_composite,
    plain,
    short_name,
    state,
    tensors,
    torch,
    untraced,
)

_Mode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

# Autograd does these in place when it owns the first argument, but never while a mode such as ours is watching.
_IN_PLACE_IN_BACKWARD = {"scatter", "scatter_add", "index_put", "index_add", "masked_scatter"}
if RELEASE >= (2, 0):
    _IN_PLACE_IN_BACKWARD.add("add")

# These are written in terms of other operators, whose temporaries are as large as the input.
_OPENED = {"aten::binary_cross_entropy_with_logits", "aten::soft_margin_loss"}
_PADS = ("reflection_pad", "replication_pad", "constant_pad_nd")


def _follow(members: list[Tensor], gpu: bool) -> list[storages.Storage]:
    followed = [storages.follow(tensor, gpu) for tensor in members if tensor.is_meta]
    return [storage for storage in followed if storage is not None and storage.on_gpu and storage.size]


def _kind(name: str, on_gpu: list[Tensor]) -> str:
    if state.kind or recorder.phase != "forward":
        return state.kind
    if name.startswith(_PADS):
        return "padded_copies"
    return "inputs" if not on_gpu and not sites.running.calls else ""


def _record(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], on_meta: list[Tensor]) -> Any:
    recorder.settle()
    adopted = _follow(on_meta, True)  # PyTorch makes a few tensors, such as index lists, without the dispatcher.
    if adopted:
        recorder.operator("tensor", adopted, "", {})
    on_gpu = [tensor for tensor in on_meta if storages.on_gpu(tensor)]
    if state.placing == "meta" or (on_meta and not on_gpu and state.placing != "cuda"):
        result = operator(*args, **kwargs)
        _follow(tensors(result), False)
        return result

    name = short_name(operator)
    if kwargs.get("generator") is not None:
        kwargs = {**kwargs, "generator": None}  # Some meta kernels refuse one.
    details: dict[str, Any] = {}
    result = shapes.result(operator, args, kwargs, details)
    outputs = tensors(result)
    new = _follow(outputs, True)
    values.update(operator, args, kwargs, result, bool(new))
    if any(tensor.layout != torch.strided for tensor in outputs):
        recorder.unseen("sparse tensors", "approximate", "they are not counted")
    if new or operator._schema.is_mutable:
        scratch.add(operator, args, kwargs, result, details)
    if new or details:
        event = recorder.operator(name, new, _kind(name, on_gpu), details)
        if recorder.phase == "backward" and name in _IN_PLACE_IN_BACKWARD and not torch.is_grad_enabled():
            old = None if args[0]._is_view() else storages.find(args[0])  # A view shares its storage with its base.
            if old is not None and len(new) == 1 and old.size == new[0].size and args[0].shape == result.shape:
                recorder.may_overwrite(event, old, new[0])
        loops.after_operator()
    elif recorder.phase == "forward" and torch.is_grad_enabled():
        sites.of_operator(False)  # A view, or an operator in place, may still allocate in backward.
    return result


class Mode(_Mode):
    def __torch_dispatch__(
        self, operator: Operator, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if state.untraced:
            return operator(*args, **kwargs)
        with plain():
            on_meta = [tensor for tensor in tensors((args, kwargs)) if tensor.is_meta]
            if not on_meta and getattr(kwargs.get("device"), "type", "") != "meta":
                return operator(*args, **kwargs)
            if is_composite(operator) or autocast.applies(operator):
                with self:  # Inference mode skips autograd, and with it the layer above.
                    return kernels.call(operator, args, kwargs, below_autograd=True)
            if full_name(operator) in _OPENED and has_kernel(operator, "CompositeExplicitAutograd"):
                with self:
                    return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
            with channel.lock, untraced():
                return _record(operator, args, kwargs, on_meta)

"""The layer below autograd, which sees every operator that would launch a kernel."""

from __future__ import annotations

import importlib
import re
from typing import Any, NamedTuple

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import RELEASE, Tensor, tensors, torch

from . import autocast, kernels, oom, scratch, shapes, values
from .api import Operator, full_name, has_kernel, is_composite, short_name
from .storages import Storage
from .trace import Trace

_Mode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

# Autograd does these in place when it owns the first argument, but never while a mode such as ours is watching.
_IN_PLACE_IN_BACKWARD = {"scatter", "scatter_add", "index_put", "index_add", "masked_scatter"}
if RELEASE >= (2, 0):
    _IN_PLACE_IN_BACKWARD.add("add")

# These are written in terms of other operators, whose temporaries are as large as the input.
_MADE_OF_OTHERS = {"aten::binary_cross_entropy_with_logits", "aten::soft_margin_loss"}

_PADS = ("reflection_pad", "replication_pad", "constant_pad_nd")
_MOST_OPERATORS = 2_000_000
_MAY_REFUSE_SIZES = re.compile(r"upsample_|_pad\dd|_pool\dd")


class _DoesNotFit(NamedTuple):
    """Stands for an operator's result, which a traceback from inside `_record` would keep alive."""

    message: str


def _sizes(name: str, first: Tensor, result: Tensor) -> dict[str, Any]:
    """Describes the forward operator's input and output, by which PyTorch may refuse either pass."""
    x, y = (result, first) if "backward" in name else (first, result)
    return {"input": list(x.shape), "output": list(y.shape), "channels_last": layout_of(x) != torch.contiguous_format}


def _follow(trace: Trace, members: list[Tensor], gpu: bool) -> list[Storage]:
    followed = [trace.storages.follow(tensor, gpu) for tensor in members if tensor.is_meta]
    return [storage for storage in followed if storage is not None and storage.on_gpu and storage.size]


def _kind(trace: Trace, name: str, on_gpu: list[Tensor]) -> str:
    if trace.thread.kind or trace.phase != "forward":
        return trace.thread.kind
    if name.startswith(_PADS):
        return "padded_copies"
    return "inputs" if not on_gpu and not trace.sites.thread.calls else ""


def _relabel_if_filled(trace: Trace, on_gpu: list[Tensor]) -> None:
    """Takes a blank tensor into which an operator writes results as a buffer for those, and no input."""
    written, *read = (trace.storages.find(tensor) for tensor in on_gpu)
    if written is not None and written.blank and any(source is not None and not source.kind for source in read):
        written.blank = False
        trace.label("activations", on_gpu[:1])


def _offer_in_place(trace: Trace, event: dict[str, Any], first: Tensor, result: Tensor, new: list[Storage]) -> None:
    old = None if first._is_view() else trace.storages.find(first)  # A view shares its storage with its base.
    if old is not None and len(new) == 1 and old.size == new[0].size and first.shape == result.shape:
        trace.may_overwrite(event, old, new[0])


def _record(trace: Trace, operator: Operator, args: Any, kwargs: dict[str, Any], on_meta: list[Tensor]) -> Any:
    trace.send_frees()
    adopted = _follow(trace, on_meta, True)  # PyTorch makes a few tensors, such as index lists, without the dispatcher.
    if adopted:
        trace.send_operator("tensor", adopted, "", {})
    on_gpu = [tensor for tensor in on_meta if trace.storages.on_gpu(tensor)]
    if trace.thread.placing == "meta" or (on_meta and not on_gpu and trace.thread.placing != "cuda"):
        result = operator(*args, **kwargs)
        _follow(trace, tensors(result), False)
        return result

    name = short_name(operator)
    if kwargs.get("generator") is not None:
        kwargs = {**kwargs, "generator": None}  # Some meta kernels refuse one.
    details: dict[str, Any] = {}
    result = shapes.result(trace, operator, args, kwargs, details)
    outputs = tensors(result)
    new = _follow(trace, outputs, True)
    values.update(trace, operator, args, kwargs, result, bool(new))
    if any(tensor.layout != torch.strided for tensor in outputs):
        trace.unseen("sparse tensors", "approximate", "they are not counted")
    if new or operator._schema.is_mutable:
        scratch.add(trace, operator, args, kwargs, result, details)
    if operator._schema.is_mutable and len(on_gpu) > 1:
        _relabel_if_filled(trace, on_gpu)
    if new and _MAY_REFUSE_SIZES.search(name) and isinstance(args[0], torch.Tensor):
        details["sizes"] = _sizes(name, args[0], outputs[0])
    if new or details:
        event = trace.send_operator(name, new, _kind(trace, name, on_gpu), details)
        if event.get("kind") == "inputs" and new and name in ("empty", "zeros"):
            new[0].blank = True
        if trace.phase == "backward" and name in _IN_PLACE_IN_BACKWARD and not torch.is_grad_enabled():
            _offer_in_place(trace, event, args[0], result, new)
        else:
            message = oom.error_of_last_operator(trace)
            result = _DoesNotFit(message) if message else result
        trace.steps.check_time()
        if trace.operator_count >= _MOST_OPERATORS:
            trace.stop(f"stopped after {_MOST_OPERATORS} operators")
    elif trace.phase == "forward" and torch.is_grad_enabled():
        trace.sites.of_operator(False)  # A view, or an operator in place, may still allocate in backward.
    return result


class Mode(_Mode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def _on_host(self, operator: Operator, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
        trace = self._trace
        if not trace.host.concerns(operator, inputs):
            return operator(*args, **kwargs)
        if is_composite(operator):  # In inference mode it comes whole.
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        with trace.untraced():
            return trace.host.run(operator, args, kwargs)

    def __torch_dispatch__(self, operator: Operator, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace, kwargs = self._trace, kwargs or {}
        if trace.thread.untraced:
            return operator(*args, **kwargs)
        with trace.plain():
            inputs = tensors((args, kwargs))
            on_meta = [tensor for tensor in inputs if tensor.is_meta]
            if not on_meta and getattr(kwargs.get("device"), "type", "") != "meta":
                return self._on_host(operator, args, kwargs, inputs)
            if is_composite(operator) or autocast.applies(trace, operator):
                with self:  # Inference mode skips autograd, and with it the layer above.
                    return kernels.call(trace, operator, args, kwargs, below_autograd=True)
            if full_name(operator) in _MADE_OF_OTHERS and has_kernel(operator, "CompositeExplicitAutograd"):
                with self:
                    return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
            with trace.channel.lock, trace.untraced():
                result = _record(trace, operator, args, kwargs, on_meta)
            if isinstance(result, _DoesNotFit):
                raise oom.error(result.message)
            return result

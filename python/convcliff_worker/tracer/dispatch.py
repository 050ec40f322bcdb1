"""The layer below autograd, which sees every operator that would launch a kernel."""

from __future__ import annotations

import importlib
import re
from operator import attrgetter
from typing import Any, NamedTuple

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import RELEASE, Tensor, tensors, torch

from . import autocast, kernels, oom, scratch, shapes, values
from .api import Facts, Operator
from .storages import Storage
from .trace import Trace

_Mode: Any = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode

# Autograd does these in place when it owns the first argument, but never while a mode such as ours is watching.
_IN_PLACE_IN_BACKWARD = {"scatter", "scatter_add", "index_put", "index_add", "masked_scatter"}
if RELEASE >= (2, 0):
    _IN_PLACE_IN_BACKWARD.add("add")

# These are written in terms of other operators, whose temporaries are as large as the input.
_MADE_OF_OTHERS = {"aten::binary_cross_entropy_with_logits", "aten::soft_margin_loss"}

_is_meta = attrgetter("is_meta")

_PADS = ("reflection_pad", "replication_pad", "constant_pad_nd")
_MAY_REFUSE_SIZES = re.compile(r"upsample_|_pad\dd|_pool\dd")


class _DoesNotFit(NamedTuple):
    """Stands for an operator's result, which a traceback from inside `_record` would keep alive."""

    message: str


def _sizes(name: str, first: Tensor, result: Tensor) -> dict[str, Any]:
    """Describes the forward operator's input and output, by which PyTorch may refuse either pass."""
    x, y = (result, first) if "backward" in name else (first, result)
    return {"input": list(x.shape), "output": list(y.shape), "channels_last": layout_of(x) != torch.contiguous_format}


def _follow(trace: Trace, members: list[Tensor], gpu: bool) -> list[Storage]:
    """Follows tensors' storages, and returns those that are new on the GPU."""
    new = []
    for tensor in members:
        storage = trace.storages.follow(tensor, gpu) if tensor.is_meta else None
        if storage is not None and storage.on_gpu and storage.size:
            new.append(storage)
    return new


def _kind(trace: Trace, name: str, on_gpu: list[Tensor]) -> str:
    if trace.thread.kind or trace.phase != "forward":
        return trace.thread.kind
    if name.startswith(_PADS):
        return "padded_copies"
    return "inputs" if not on_gpu and not trace.sites.thread.calls else ""


def _relabel_if_filled(trace: Trace, on_gpu: list[Tensor]) -> None:
    """Takes a blank tensor into which an operator writes results as a buffer for those, and no input."""
    written, read = trace.storages.find(on_gpu[0]), map(trace.storages.find, on_gpu[1:])
    if written is not None and written.blank and any(source is not None and not source.kind for source in read):
        written.blank = False
        trace.label("activations", on_gpu[:1])


def _offer_in_place(trace: Trace, event: dict[str, Any], first: Tensor, result: Tensor, new: list[Storage]) -> None:
    old = None if first._is_view() else trace.storages.find(first)  # A view shares its storage with its base.
    if old is not None and len(new) == 1 and old.size == new[0].size and first.shape == result.shape:
        trace.may_overwrite(event, old, new[0])


def _describe(trace: Trace, operator: Operator, args: Any, kwargs: Any, result: Any, is_new: bool) -> dict[str, Any]:
    """Returns the details of an event that follow from the forms of the operator's arguments and result."""
    facts, outputs = Facts.of(operator), tensors(result)
    details: dict[str, Any] = {}
    if any(tensor.layout != torch.strided for tensor in outputs):
        trace.unseen("sparse tensors", "approximate", "they are not counted")
    if is_new or facts.is_mutable:
        scratch.add(trace, operator, args, kwargs, result, details)
    if is_new and _MAY_REFUSE_SIZES.search(facts.short_name) and isinstance(args[0], torch.Tensor):
        details["sizes"] = _sizes(facts.short_name, args[0], outputs[0])
    return details


def _note_site(trace: Trace) -> None:
    """Notes where an operator ran that sends no event. A view, or one in place, may still allocate in backward."""
    if trace.phase == "forward" and torch.is_grad_enabled():
        trace.sites.of_operator(False)


def _record(trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
    operator, name, placing = facts.operator, facts.short_name, trace.thread.placing
    trace.send_frees()
    on_gpu = on_meta = inputs
    are_followed = trace.storages.are_followed(inputs)
    if not are_followed:
        on_meta = [tensor for tensor in inputs if tensor.is_meta]
        adopted = _follow(trace, on_meta, True)  # PyTorch makes a few, such as index lists, without the dispatcher.
        if adopted:
            trace.send_operator("tensor", adopted, "", {})
        on_gpu = [tensor for tensor in on_meta if trace.storages.on_gpu(tensor)]
    if placing == "meta" or (on_meta and not on_gpu and placing != "cuda"):
        result = operator(*args, **kwargs)
        _follow(trace, tensors(result), False)
        return result

    if facts.is_view and are_followed and not facts.is_mutable:  # A third of all calls, and none allocates.
        result = operator(*args, **kwargs)
        _note_site(trace)
        return result

    if kwargs.get("generator") is not None:
        kwargs = {**kwargs, "generator": None}  # Some meta kernels refuse one.
    has_key = not shapes.needs_no_key(facts) and (are_followed or all(x.layout == torch.strided for x in inputs))
    key = shapes.key_of(trace, facts, args, kwargs) if has_key else None
    known = trace.known_results.get(key)
    if known is None:
        details: dict[str, Any] = {}
        result, answer = shapes.result(trace, facts, args, kwargs, inputs, details)
    else:
        result, details = known.result(args), known.details
    new = _follow(trace, tensors(result), True)
    if new or facts.written:
        values.update(trace, facts, args, kwargs, inputs, result, bool(new))
    if known is None:
        details.update(_describe(trace, operator, args, kwargs, result, bool(new)))
        if has_key and answer is not None:
            trace.known_results[key] = shapes.Known(answer, details)
    if facts.is_mutable and len(on_gpu) > 1:
        _relabel_if_filled(trace, on_gpu)
    if new or details:
        stack = trace.sites.stack()
        event = trace.send_operator(name, new, _kind(trace, name, on_gpu), details, stack)
        if event.get("kind") == "inputs" and new and name in ("empty", "zeros"):
            new[0].blank = True
        if trace.phase == "backward" and name in _IN_PLACE_IN_BACKWARD and not torch.is_grad_enabled():
            _offer_in_place(trace, event, args[0], result, new)
        elif stack.may_catch:
            message = oom.error_of(trace, event)
            result = _DoesNotFit(message) if message else result
        trace.check_limits()
    else:
        _note_site(trace)
    return result


class Mode(_Mode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def _on_host(self, operator: Operator, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
        trace = self._trace
        if not trace.host.concerns(operator, inputs):
            return operator(*args, **kwargs)
        if Facts.of(operator).is_composite:  # In inference mode it comes whole.
            with self:
                return operator._op_dk(torch._C.DispatchKey.CompositeImplicitAutograd, *args, **kwargs)
        with trace.untraced():
            return trace.host.run(operator, args, kwargs)

    def __torch_dispatch__(self, operator: Operator, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace, kwargs = self._trace, kwargs or {}
        thread = trace.thread
        if thread.untraced:
            return operator(*args, **kwargs)
        with trace.plain():
            facts, inputs = Facts.of(operator), tensors(args) + tensors(kwargs) if kwargs else tensors(args)
            if not any(map(_is_meta, inputs)) and getattr(kwargs.get("device"), "type", "") != "meta":
                return self._on_host(operator, args, kwargs, inputs)
            if facts.is_composite or autocast.applies(trace, facts):
                with self:  # Inference mode skips autograd, and with it the layer above.
                    return kernels.call(trace, facts, args, kwargs, below_autograd=True)
            if facts.name in _MADE_OF_OTHERS and facts.has_kernel("CompositeExplicitAutograd"):
                with self:
                    return operator._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args, **kwargs)
            thread.untraced = True  # Until the end of the plain block.
            with trace.channel.lock:
                result = _record(trace, facts, args, kwargs, inputs)
            if isinstance(result, _DoesNotFit):
                raise oom.error(result.message)
            return result

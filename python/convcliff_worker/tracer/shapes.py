"""Gives an operator its result: from our own makers, from PyTorch's meta kernel, or from memory of an equal call."""

from __future__ import annotations

import os
from typing import Any, Callable, NamedTuple

from convcliff_worker.runner.pytorch import Tensor, map_tensors, tensors, torch

from . import convolution, forms, results, unknown
from .api import META, Facts, bytes_of, storage_of
from .forms import Form, form_of
from .trace import Call, Trace

_Tensor = torch.Tensor
_MAKERS = {**results.MAKERS, **unknown.MAKERS}
_FIRST_ARGUMENT = object()
_MIXES_DEVICES = ("copy", "index", "_foreach_", "_fused_", "ctc_loss", "_pack_padded", "set_", "_like", "new_")

# What an operator's result or details depend on, besides its arguments.
_SURROUNDINGS: dict[str, Callable[[Trace], Any]] = {
    "convolution": convolution.surroundings,
    "cudnn_convolution": convolution.surroundings,
    "convolution_backward": convolution.surroundings,
    "addmm": lambda trace: os.environ.get("DISABLE_ADDMM_CUDA_LT"),
    "_addmm_activation": lambda trace: os.environ.get("DISABLE_ADDMM_CUDA_LT"),
}


class Known(NamedTuple):
    """What every call with one key gives."""

    answer: Any  # The result, with a Form for each tensor.
    details: dict[str, Any]  # For the event.

    def result(self, args: Any) -> Any:
        return args[0] if self.answer is _FIRST_ARGUMENT else _make(self.answer)


def _key(values: Any) -> tuple[Any, ...]:
    key: list[Any] = []
    for value in values:
        if isinstance(value, _Tensor):
            key.append((value.size(), value.stride(), value.dtype, value.is_meta))
        elif isinstance(value, (list, tuple)):
            key.append(_key(value))
        else:
            key += type(value), value
    return tuple(key)


def key_of(trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any]) -> Any:
    """Returns what is equal for calls that have like results. The tensors must be strided."""
    surroundings = _SURROUNDINGS.get(facts.short_name)
    return facts, _key(args), _key(kwargs.items()), surroundings and surroundings(trace)


def _make(answer: Any) -> Any:
    if isinstance(answer, Form):
        return answer.make()
    if isinstance(answer, (list, tuple)):
        return type(answer)(map(_make, answer))
    return answer


def _tight(tensor: Tensor) -> Form:
    """Undoes what a meta kernel made of views: CUDA's kernels return dense tensors with storage of their own."""
    if tensor.numel() and not forms.is_tight(tensor, bytes_of(tensor)):
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device=META)
    return form_of(tensor)


def _check_devices(name: str, inputs: list[Tensor]) -> None:
    has_host_input = any(not tensor.is_meta and tensor.dim() for tensor in inputs)
    if has_host_input and not any(word in name for word in _MIXES_DEVICES):
        raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")


def _by_maker(call: Call, facts: Facts, args: Any) -> tuple[Any, Any]:
    made = _MAKERS[facts.name](call)
    outputs = tensors(made)
    if facts.name in unknown.MAKERS or not outputs or not all(tensor.is_meta for tensor in outputs):
        return made, None
    if made is args[0]:
        return made, _FIRST_ARGUMENT
    is_plain = all(forms.is_tight(tensor, storage_of(tensor).nbytes()) for tensor in outputs)
    return made, map_tensors(form_of, made) if is_plain else None


def _elementwise(trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
    """Runs an elementwise operator. The meta kernel is asked once for each set of types, and not for each shape."""
    strides = None if tensors(kwargs) else forms.shared_strides(inputs)
    if strides is None:
        return facts.operator(*args, **kwargs)
    shape = inputs[0].shape
    types = _key([(arg.dtype,) if isinstance(arg, _Tensor) else arg for arg in args])
    key = facts, types, _key(kwargs.items()), tuple(n == 1 for n in shape), tuple(step == 1 for step in strides)
    dtype = trace.elementwise_types.get(key)
    if dtype is not None:
        return args[0] if facts.is_mutable else Form(shape, strides, dtype).make()
    made = facts.operator(*args, **kwargs)
    is_alike = isinstance(made, _Tensor) and made.is_meta and made.shape == shape and made.layout == torch.strided
    if is_alike and (made is args[0] if facts.is_mutable else made.stride() == strides):
        trace.elementwise_types[key] = made.dtype
    return made


def _by_kernel(trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any], inputs: list[Tensor]) -> Any:
    made = None
    if facts.is_elementwise and inputs:
        made = _elementwise(trace, facts, args, kwargs, inputs)
    elif facts.name == "aten::cat":
        made = forms.concatenated(*args, **kwargs)
    elif facts.name == "aten::_foreach_sqrt":  # Adam's, over every weight.
        made = [_elementwise(trace, Facts.of(torch.ops.aten.sqrt.default), [x], {}, [x]) for x in inputs]
    return facts.operator(*args, **kwargs) if made is None else made


def needs_no_key(facts: Facts) -> bool:
    """Says whether looking a call up would take longer than making it."""
    return facts.is_view or facts.returns_nothing or facts.name.startswith(("aten::set_", "aten::resize"))


def result(
    trace: Trace, facts: Facts, args: Any, kwargs: dict[str, Any], inputs: list[Tensor], details: dict[str, Any]
) -> tuple[Any, Any]:
    """Returns what the operator would, and adds to details what else it would allocate.

    It also returns the answer for a `Known`, or None if another call with the same key might give something else.
    """
    name, operator = facts.name, facts.operator
    if name in _MAKERS:
        return _by_maker(Call(trace, operator, args, kwargs, details), facts, args)
    if name.startswith(("aten::_foreach_", "aten::_fused_")) and facts.returns_nothing:
        return None, None
    is_sparse = any(tensor.layout != torch.strided for tensor in inputs)
    if facts.is_view or is_sparse or name.startswith(("aten::set_", "aten::resize")):
        return operator(*args, **kwargs), None
    if name.startswith("aten::"):
        _check_devices(name, inputs)
    before = _key(args) if facts.is_mutable else None
    try:
        made = _by_kernel(trace, facts, args, kwargs, inputs)
    except Exception as error:
        if not unknown.is_unanswerable(operator, error):
            raise
        made = _FIRST_ARGUMENT
    if made is _FIRST_ARGUMENT:
        return unknown.stand_in(trace, operator, args, kwargs), None

    if facts.is_mutable:
        is_unchanged = args and made is args[0] and _key(args) == before and "out" not in kwargs
        return made, _FIRST_ARGUMENT if is_unchanged else None
    outputs = tensors(made)
    if "view" in name or "split" in name or not all(t.is_meta and t.layout == torch.strided for t in outputs):
        return made, None
    if not inputs or "strided" in name:
        return made, None
    if not name.startswith("aten::"):
        shared = {storage_of(tensor)._cdata for tensor in inputs}
        if any(storage_of(tensor)._cdata in shared for tensor in outputs):
            return made, None
    answer = map_tensors(_tight, made)
    return _make(answer), answer

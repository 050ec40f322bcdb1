"""Gives an operator its result: from our own makers, from PyTorch's meta kernel, or from memory of an equal call."""

from __future__ import annotations

from typing import Any, NamedTuple

from convcliff_worker.runner.pytorch import Tensor, map_tensors, tensors, torch

from . import results, unknown
from .api import META, Operator, bytes_of, full_name, storage_of
from .trace import Call, Trace

_MAKERS = {**results.MAKERS, **unknown.MAKERS}
_FIRST_ARGUMENT = object()
_MIXES_DEVICES = ("copy", "index", "_foreach_", "_fused_", "ctc_loss", "_pack_padded", "set_", "_like", "new_")


class _Form(NamedTuple):
    shape: Any
    strides: Any
    dtype: Any
    is_meta: bool


def _form(tensor: Tensor) -> _Form:
    return _Form(tensor.shape, tensor.stride(), tensor.dtype, tensor.is_meta)


def _key(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return _form(value)
    if isinstance(value, (list, tuple)):
        return tuple(map(_key, value))
    return type(value), value


def _make(answer: Any) -> Any:
    if isinstance(answer, _Form):
        return torch.empty_strided(answer.shape, answer.strides, dtype=answer.dtype, device=META)
    if isinstance(answer, (list, tuple)):
        return type(answer)(map(_make, answer))
    return answer


def _tight(tensor: Tensor) -> _Form:
    """Undoes what a meta kernel made of views: CUDA's kernels return dense tensors with storage of their own."""
    reach = 1 + sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    if tensor.numel() and reach * tensor.element_size() != bytes_of(tensor):
        tensor = torch.empty(tensor.shape, dtype=tensor.dtype, device=META)
    return _form(tensor)


def _check_devices(name: str, inputs: list[Tensor]) -> None:
    has_host_input = any(not tensor.is_meta and tensor.dim() for tensor in inputs)
    if has_host_input and not any(word in name for word in _MIXES_DEVICES):
        raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")


def result(trace: Trace, operator: Operator, args: Any, kwargs: dict[str, Any], details: dict[str, Any]) -> Any:
    """Returns what the operator would, and adds to details what else it would allocate."""
    name, schema = full_name(operator), operator._schema
    if name in _MAKERS:
        return _MAKERS[name](Call(trace, operator, args, kwargs, details))
    if name.startswith(("aten::_foreach_", "aten::_fused_")) and not schema.returns:
        return None
    inputs = tensors((args, kwargs))
    is_view = any(value.alias_info is not None and not value.alias_info.is_write for value in schema.returns)
    is_sparse = any(tensor.layout != torch.strided for tensor in inputs)
    if is_view or is_sparse or name.startswith(("aten::set_", "aten::resize")):
        return operator(*args, **kwargs)

    known = trace.known_results
    key = operator, _key(args), _key(list(kwargs.items()))
    if key in known:
        return args[0] if known[key] is _FIRST_ARGUMENT else _make(known[key])
    if name.startswith("aten::"):
        _check_devices(name, inputs)
    try:
        made = operator(*args, **kwargs)
    except Exception as error:
        if not unknown.is_unanswerable(operator, error):
            raise
        made = _FIRST_ARGUMENT
    if made is _FIRST_ARGUMENT:
        return unknown.stand_in(trace, operator, args, kwargs)

    outputs = tensors(made)
    if schema.is_mutable:
        if args and made is args[0] and _key(args) == key[1] and not kwargs.keys() & {"out"}:
            known[key] = _FIRST_ARGUMENT
        return made
    if "view" in name or "split" in name or not all(t.is_meta and t.layout == torch.strided for t in outputs):
        return made
    if not inputs or "strided" in name:
        return made
    shared = {storage_of(tensor)._cdata for tensor in inputs}
    if not name.startswith("aten::") and any(storage_of(tensor)._cdata in shared for tensor in outputs):
        return made
    known[key] = map_tensors(_tight, made)
    return _make(known[key])

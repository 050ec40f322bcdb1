"""Gives an operator its result: from our own makers, from PyTorch's meta kernel, or from memory of an equal call."""

from __future__ import annotations

from typing import Any, NamedTuple

from . import results, unknown
from .api import META, Operator, Tensor, arguments, bytes_of, full_name, map_tensors, storage_of, tensors, torch

_MAKERS = {**results.MAKERS, **unknown.MAKERS}
_FIRST_ARGUMENT = object()
_MIXES_DEVICES = ("copy", "index", "_foreach_", "_fused_", "ctc_loss", "_pack_padded", "set_", "_like", "new_")

# Most meta kernels are written in Python and take far longer than a look-up.
_answers: dict[Any, Any] = {}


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
    if any(not tensor.is_meta and tensor.dim() for tensor in inputs) and not any(w in name for w in _MIXES_DEVICES):
        raise RuntimeError(f"{name} expected all tensors to be on the same device, but found cuda:0 and cpu")


def result(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], details: dict[str, Any]) -> Any:
    """Returns what the operator would, and adds to details what else it would allocate."""
    name, schema = full_name(operator), operator._schema
    if name in _MAKERS:
        return _MAKERS[name](arguments(operator, args, kwargs), details)
    if name.startswith(("aten::_foreach_", "aten::_fused_")) and not schema.returns:
        return None
    inputs = tensors((args, kwargs))
    is_view = any(r.alias_info is not None and not r.alias_info.is_write for r in schema.returns)
    if is_view or name.startswith(("aten::set_", "aten::resize")) or any(t.layout != torch.strided for t in inputs):
        return operator(*args, **kwargs)

    key = operator, _key(args), _key(list(kwargs.items()))
    if key in _answers:
        return args[0] if _answers[key] is _FIRST_ARGUMENT else _make(_answers[key])
    if name.startswith("aten::"):
        _check_devices(name, inputs)
    try:
        made = operator(*args, **kwargs)
    except Exception as error:
        if not unknown.is_unanswerable(operator, error):
            raise
        made = _FIRST_ARGUMENT
    if made is _FIRST_ARGUMENT:
        return unknown.stand_in(operator, args, kwargs)

    outputs = tensors(made)
    if schema.is_mutable:
        if args and made is args[0] and _key(args) == key[1] and not kwargs.keys() & {"out"}:
            _answers[key] = _FIRST_ARGUMENT
        return made
    if "view" in name or "split" in name or not all(t.is_meta and t.layout == torch.strided for t in outputs):
        return made
    if not inputs or "strided" in name:
        return made
    shared = {storage_of(tensor)._cdata for tensor in inputs}
    if not name.startswith("aten::") and any(storage_of(tensor)._cdata in shared for tensor in outputs):
        return made
    _answers[key] = map_tensors(_tight, made)
    return _make(_answers[key])

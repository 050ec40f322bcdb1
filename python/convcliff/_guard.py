"""Puts the guard before PyTorch's functional convolutions, and takes it away again."""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import threading
from typing import Any, Callable, Sequence

import torch
import torch.nn.functional as F

from ._cliffs import Cliff, Limits, choose_slabs, find_cliff, is_harmless
from ._slabs import ConvCall, convolve_in_slabs, read_call

Function = Callable[..., Any]

_NAMES = ("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
_MOST_REMEMBERED = 4096

_log = logging.getLogger("convcliff")
_lock = threading.Lock()
_originals: dict[str, Function] = {}
_logged: set[str] = set()
_cliffs: dict[tuple[Any, ...], Cliff | None] = {}  # By all that a call's cliff depends on.
_harmless: set[tuple[Any, ...]] = set()  # Sizes that meet no cliff, whatever the type, layout and switches.

active: list[Limits] = []
"""The limits of the guards that are on. The last one counts."""


def _never() -> bool:
    return False


# What torch.backends.cudnn and torch.jit ask, without the microseconds that their wrappers take.
_cudnn_enabled, _cudnn_deterministic = torch._C._get_cudnn_enabled, torch._C._get_cudnn_deterministic
_all_deterministic, _is_tracing = torch._C._get_deterministic_algorithms, torch._C._is_tracing

# PyTorch 1.13 has none of these.
_AUTOCAST_TAKES_DEVICE = hasattr(torch, "get_autocast_dtype")
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", _never)
_is_in_torch_func = getattr(torch._C, "_are_functorch_transforms_active", _never)
_outside_compiler = getattr(torch, "_disable_dynamo", lambda function: function)


def turn_on(limits: Limits) -> None:
    with _lock:
        if not active:
            # torch.conv3d and its like must stay: torch.compile takes whatever has those names for PyTorch's own.
            for name in _NAMES:
                _originals[name] = getattr(F, name)
                setattr(F, name, _guarded(_originals[name], name))
        active.append(limits)


def turn_off(limits: Limits) -> None:
    with _lock:
        active[:] = [other for other in active if other is not limits]
        while _originals and not active:
            name, original = _originals.popitem()
            # If another library has wrapped ours meanwhile, ours stays inside it, and passes every call on.
            if getattr(F, name) is _guarded(original, name):
                setattr(F, name, original)


@functools.lru_cache(maxsize=None)
def _guarded(original: Function, name: str) -> Function:
    """Returns what stands for one of PyTorch's functions. It has the same arguments, by the same names."""
    dims = int(name[-2])

    def conv(
        input: Any, weight: Any, bias: Any = None, stride: Any = 1, padding: Any = 0, dilation: Any = 1, groups: int = 1
    ) -> Any:
        y = _split_if_needed(input, weight, bias, dims, False, (stride, padding, dilation, 0, groups))
        return original(input, weight, bias, stride, padding, dilation, groups) if y is None else y

    def conv_transpose(
        input: Any,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
    ) -> Any:
        y = _split_if_needed(input, weight, bias, dims, True, (stride, padding, dilation, output_padding, groups))
        return original(input, weight, bias, stride, padding, output_padding, groups, dilation) if y is None else y

    guarded: Function = conv_transpose if "transpose" in name else conv
    guarded.__name__, guarded.__doc__ = name, original.__doc__
    # TorchScript knows PyTorch's functions by their identity, and would try to compile ours.
    with contextlib.suppress(ImportError, AttributeError):  # PyTorch is dropping TorchScript.
        importlib.import_module("torch.jit._builtins")._register_builtin(guarded, "aten::" + name)
    return guarded


def _split_if_needed(x: Any, weight: Any, bias: Any, dims: int, transposed: bool, settings: tuple[Any, ...]) -> Any:
    """Returns the result in slabs, or None for a call that is left to PyTorch. Every call pays for this function."""
    if not active or not isinstance(x, torch.Tensor) or not isinstance(weight, torch.Tensor):
        return None
    limits = active[-1]
    if not (x.is_cuda or (limits.cpu and x.is_cpu)) or x.is_nested:
        return None
    if _is_compiling():
        cliff = _cliff_of(x, weight, dims, transposed, settings, limits)
    elif _is_tracing():
        return None
    else:
        sizes = x.shape, weight.shape, dims, transposed, settings, limits
        try:
            if sizes in _harmless:
                return None
        except TypeError:  # A list is no key, and neither is a size that is only a symbol.
            if not any(type(setting) is list for setting in settings):
                return None
            settings = tuple(tuple(setting) if type(setting) is list else setting for setting in settings)
            return _split_if_needed(x, weight, bias, dims, transposed, settings)
        cliff = None if _is_in_torch_func() else _remembered_cliff_of(x, weight, sizes)
    return None if cliff is None else _split(x, weight, bias, transposed, settings, cliff, limits)


def _remembered_cliff_of(x: torch.Tensor, weight: torch.Tensor, sizes: tuple[Any, ...]) -> Cliff | None:
    switches = _autocast_dtype(x), _cudnn_enabled(), _cudnn_deterministic(), _all_deterministic()
    key = sizes, switches, x.stride(), x.dtype, x.get_device(), weight.stride()
    try:
        return _cliffs[key]
    except KeyError:
        if len(_cliffs) >= _MOST_REMEMBERED:
            _cliffs.clear()
            _harmless.clear()
    _, _, dims, transposed, settings, limits = sizes
    call = _read_valid_call(x, weight, dims, transposed, settings)
    if call is not None and is_harmless(call, _batched(x, weight), weight, limits):
        _harmless.add(sizes)
    cliff = _cliffs[key] = _cliff_of(x, weight, dims, transposed, settings, limits)
    return cliff


def _autocast_dtype(x: torch.Tensor) -> Any:
    """Returns the type to which autocast converts on x's device, or None if it is off."""
    if _AUTOCAST_TAKES_DEVICE:
        device = "cuda" if x.is_cuda else "cpu"
        return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
    if x.is_cuda:
        return torch.get_autocast_gpu_dtype() if torch.is_autocast_enabled() else None
    return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None


def _read_valid_call(
    x: torch.Tensor, weight: torch.Tensor, dims: int, transposed: bool, settings: Sequence[Any]
) -> ConvCall | None:
    """Returns None for a call that is wrong, so that PyTorch raises its own error."""
    if weight.dim() != dims + 2 or x.dim() not in (dims + 1, dims + 2) or not x.is_floating_point():
        return None
    padding = settings[1]
    if isinstance(padding, str) and (transposed or padding not in ("same", "valid")):
        return None
    call = read_call(weight, transposed, settings)
    if any(len(numbers) != dims for numbers in (call.stride, call.before, call.dilation, call.output_padding)):
        return None
    if min(call.stride) < 1 or min(call.before) < 0 or (padding == "same" and max(call.stride) > 1):
        return None
    return call


def _batched(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x if x.dim() == weight.dim() else x.unsqueeze(0)


def _cliff_of(
    x: torch.Tensor, weight: torch.Tensor, dims: int, transposed: bool, settings: Sequence[Any], limits: Limits
) -> Cliff | None:
    call = _read_valid_call(x, weight, dims, transposed, settings)
    if call is None:
        return None
    dtype = x.dtype if x.dtype == torch.float64 else _autocast_dtype(x) or x.dtype
    return find_cliff(call, _batched(x, weight), weight, dtype, limits)


def _split_eagerly(
    x: Any, weight: Any, bias: Any, transposed: bool, settings: Sequence[Any], cliff: Cliff, limits: Limits
) -> Any:
    call = read_call(weight, transposed, settings)
    batched = x.dim() == weight.dim()
    shape = list(x.shape) if batched else [1, *x.shape]
    slabs, dim = choose_slabs(cliff, shape if transposed else call.output_shape(shape, weight.shape), limits)
    if slabs < 2:
        return None
    dim = dim if batched else dim - 1
    _log_once(f"convcliff.guard: {_describe(x, weight, transposed)} runs in {slabs} slabs along dim {dim}", cliff)
    return convolve_in_slabs(call, x, weight, bias, slabs, dim)


# A compiler would be free to fuse or reorder the slabs, and to hold them all at once.
_split: Function = _outside_compiler(_split_eagerly)


def _describe(x: torch.Tensor, weight: torch.Tensor, transposed: bool) -> str:
    name = f"conv{'_transpose' if transposed else ''}{weight.dim() - 2}d"
    x_shape, weight_shape = ("x".join(map(str, tensor.shape)) for tensor in (x, weight))
    return f"{name} of {x_shape} with a weight of {weight_shape}"


def _log_once(text: str, cliff: Cliff) -> None:
    if text in _logged:
        return
    _logged.add(text)
    if cliff.elements:
        _log.warning("%s, since a tensor has %d elements.", text, cliff.elements)
    else:
        _log.warning("%s, since PyTorch would make a column buffer of %.2f GiB.", text, cliff.column_bytes / 2**30)

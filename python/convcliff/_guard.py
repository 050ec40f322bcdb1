"""Puts the guard before PyTorch's functional convolutions, and takes it away again."""

from __future__ import annotations

import contextlib
import functools
import importlib
import logging
import numbers
import sys
import threading
from typing import Any, Callable, Sequence

import torch
import torch.nn.functional as F
from torch.autograd import forward_ad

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

# PyTorch 1.13 has none of these, or has them by other names.
_AUTOCAST_TAKES_DEVICE = hasattr(torch, "get_autocast_dtype")
_CPU_AUTOCASTS_TRANSPOSED = not torch.__version__.startswith("1.")
_is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", _never)
_is_in_torch_func = getattr(torch._C, "_are_functorch_transforms_active", None) or (
    vars(torch._C)["_functorch"].are_transforms_active
)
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


class _Guarded:
    """Stands for one of PyTorch's functions, with the same arguments by the same names.

    It is an object because a Python function, unlike PyTorch's, turns into a method when a class holds it, and cannot
    be pickled once the guard is off.
    """

    def __init__(self, original: Function, name: str) -> None:
        self.original, self.dims = original, int(name[-2])
        self.__name__ = self.__qualname__ = name
        self.__doc__ = original.__doc__

    def __reduce__(self) -> Any:
        """A saved model holds PyTorch's own function, so it loads where convcliff is not installed."""
        return getattr(torch, self.__name__).__reduce__()

    def __deepcopy__(self, _: Any) -> _Guarded:
        return self

    def __repr__(self) -> str:
        return f"<{self.__name__} under convcliff.guard>"


class _GuardedConv(_Guarded):
    def __call__(
        self,
        input: Any,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
    ) -> Any:
        y = _split_if_needed(input, weight, bias, self.dims, False, (stride, padding, dilation, 0, groups))
        return self.original(input, weight, bias, stride, padding, dilation, groups) if y is None else y


class _GuardedConvTranspose(_Guarded):
    def __call__(
        self,
        input: Any,
        weight: Any,
        bias: Any = None,
        stride: Any = 1,
        padding: Any = 0,
        output_padding: Any = 0,
        groups: int = 1,
        dilation: Any = 1,
    ) -> Any:
        y = _split_if_needed(input, weight, bias, self.dims, True, (stride, padding, dilation, output_padding, groups))
        return self.original(input, weight, bias, stride, padding, output_padding, groups, dilation) if y is None else y


@functools.lru_cache(maxsize=None)
def _guarded(original: Function, name: str) -> Function:
    guarded: Function = _GuardedConvTranspose(original, name) if "transpose" in name else _GuardedConv(original, name)
    # TorchScript knows PyTorch's functions by their identity, and would try to compile ours.
    with contextlib.suppress(ImportError, AttributeError):  # PyTorch is dropping TorchScript.
        importlib.import_module("torch.jit._builtins")._register_builtin(guarded, "aten::" + name)
    return guarded


def _is_transformed() -> bool:
    """Says whether PyTorch is recording the call for later, batching it, or differentiating it forwards.

    Such a call is left whole. A recording of the slabs would keep their forward pass and lose their backward pass.
    """
    fx = getattr(sys.modules.get("torch.fx._symbolic_trace"), "__dict__", {})  # Its public function logs a warning.
    is_in_fx = fx.get("_is_fx_tracing_flag") or fx.get("_get_is_fx_tracing", _never)()
    return bool(is_in_fx or _is_tracing() or _is_in_torch_func() or forward_ad._current_level >= 0)


def _is_exporting() -> bool:
    """Tells torch.export from torch.compile. torch.compiler.is_exporting() does not in every release."""
    tracing = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
    is_strict = getattr(getattr(tracing, "current_tx", None), "export", False)
    return bool(is_strict or getattr(torch.compiler, "_is_exporting_flag", False))


vars(_is_exporting)["_dynamo_marked_constant"] = True  # The compiler calls it, and does not trace it.


def _split_if_needed(x: Any, weight: Any, bias: Any, dims: int, transposed: bool, settings: tuple[Any, ...]) -> Any:
    """Returns the result in slabs, or None for a call that is left to PyTorch. Every call pays for this function."""
    if not active or not isinstance(x, torch.Tensor) or not isinstance(weight, torch.Tensor):
        return None
    limits = active[-1]
    if not (x.is_cuda or (limits.cpu and x.is_cpu)) or x.is_nested:
        return None
    if _is_compiling():
        # An export must not even look at the sizes, which would narrow those that the program may take.
        cliff = None if _is_exporting() else _cliff_of(x, weight, dims, transposed, settings, limits)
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
        if x.layout != torch.strided or weight.layout != torch.strided or _is_transformed():
            return None
        cliff = _remembered_cliff_of(x, weight, sizes)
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
    stride, padding, dilation, output_padding, groups = settings
    is_named = isinstance(padding, str) and not transposed and padding in ("same", "valid")
    if not all(_are_whole(setting) for setting in (stride, 0 if is_named else padding, dilation, output_padding)):
        return None
    call = read_call(weight, transposed, settings)
    if any(len(values) != dims for values in (call.stride, call.before, call.dilation, call.output_padding)):
        return None
    if min(call.stride + call.dilation) < 1 or min(call.before) < 0 or (padding == "same" and max(call.stride) > 1):
        return None
    if not all(0 <= o < max(s, d) for o, s, d in zip(call.output_padding, call.stride, call.dilation)):
        return None
    if not _are_whole([groups]) or x.shape[-dims - 1] != (weight.shape[0] if transposed else weight.shape[1] * groups):
        return None
    return call


def _are_whole(setting: Any) -> bool:
    values = setting if isinstance(setting, (tuple, list)) else [setting]
    return all(isinstance(value, (int, numbers.Integral)) and not isinstance(value, bool) for value in values)


def _computed_in(tensor: torch.Tensor) -> Any:
    """Returns the type that a convolution's operand has after autocast."""
    is_cast = tensor.is_floating_point() and tensor.dtype != torch.float64
    return (is_cast and _autocast_dtype(tensor)) or tensor.dtype


def _are_ordinary(x: torch.Tensor, weight: torch.Tensor, bias: Any, channels: int) -> bool:
    """Says whether PyTorch takes this weight and bias, and neither is a subclass that computes in its own way."""
    if bias is not None and (not isinstance(bias, torch.Tensor) or bias.shape != (channels,)):
        return False
    return all(
        (tensor.device, _computed_in(tensor)) == (x.device, _computed_in(x))
        and (type(tensor) is torch.Tensor or type(tensor).__torch_function__ is torch.nn.Parameter.__torch_function__)
        for tensor in (weight, bias)
        if tensor is not None
    )


def _batched(x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    return x if x.dim() == weight.dim() else x.unsqueeze(0)


def _cliff_of(
    x: torch.Tensor, weight: torch.Tensor, dims: int, transposed: bool, settings: Sequence[Any], limits: Limits
) -> Cliff | None:
    call = _read_valid_call(x, weight, dims, transposed, settings)
    if call is None:
        return None
    return find_cliff(call, _batched(x, weight), weight, _computed_in(x), limits)


def _convcliff_guard_splits_outside_the_graph(
    x: Any, weight: Any, bias: Any, transposed: bool, settings: Sequence[Any], cliff: Cliff, limits: Limits
) -> Any:
    """Its name is for the compiler's error under fullgraph=True."""
    call = _read_valid_call(x, weight, weight.dim() - 2, transposed, settings)  # The cliff of 1 is also that of 1.0.
    if call is None or _is_transformed():
        return None
    batched = x.dim() == weight.dim()
    shape = list(x.shape) if batched else [1, *x.shape]
    output_shape = call.output_shape(shape, weight.shape)
    slabs, dim = choose_slabs(cliff, shape if transposed else output_shape, limits)
    if slabs < 2 or not _are_ordinary(x, weight, bias, output_shape[1]):
        return None
    dim = dim if batched else dim - 1
    _log_once(f"convcliff.guard: {_describe(x, weight, transposed)} runs in {slabs} slabs along dim {dim}", cliff)
    if _has_saved_tensor_hooks():
        call, x, weight = _as_pytorch_saves(call, x, weight)
    return convolve_in_slabs(call, x, weight, bias, slabs, dim)


def _has_saved_tensor_hooks() -> bool:
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("convcliff.guard looks for hooks"):
            return False
    except RuntimeError:
        return True


def _as_pytorch_saves(call: ConvCall, x: torch.Tensor, weight: torch.Tensor) -> tuple[ConvCall, Any, Any]:
    """Casts and pads the operands as the plain layer does before it saves them for backward.

    A checkpoint computes them again during backward, and by then a `with` block may have turned the guard off.
    """
    if x.is_cuda or not call.transposed or _CPU_AUTOCASTS_TRANSPOSED:
        x, weight = x.to(_computed_in(x)), weight.to(_computed_in(weight))
    if call.before != call.after:
        x = F.pad(x, [n for before, after in zip(call.before[::-1], call.after[::-1]) for n in (0, after - before)])
    return call._replace(after=call.before), x, weight


# A compiler would be free to fuse or reorder the slabs, and to hold them all at once.
_split: Function = _outside_compiler(_convcliff_guard_splits_outside_the_graph)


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

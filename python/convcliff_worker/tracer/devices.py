"""The top layer: sends what is meant for "cuda" to the meta device, and shows it as being on "cuda"."""

from __future__ import annotations

import importlib
from typing import Any

from convcliff_worker.runner.hooks import patch_backward
from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import CUDA, Tensor, map_tensors, tensors, torch

from . import arrays, repeats, sizes, values
from .api import META, storage_of
from .trace import Trace

_Mode: Any = torch.overrides.TorchFunctionMode
_Tensor = torch.Tensor
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, _Tensor.new_tensor}
_FACTORY_NAMES = "arange as_tensor empty eye full linspace ones rand randint randn randperm tensor zeros"
_FACTORIES = {getattr(torch, name) for name in _FACTORY_NAMES.split()}


def device_type(trace: Trace, device: Any) -> str:
    """Returns "cuda", "cpu" and so on for anything that names a device, else ""."""
    if isinstance(device, int) and not isinstance(device, bool):
        device = torch.device("cuda", device)
    if not isinstance(device, (str, torch.device)):
        return ""
    device = torch.device(device)
    if device.type == "cuda" and device.index:
        trace.unseen(
            str(device), "approximate", "only the first GPU is traced, and this one's tensors are counted on it"
        )
    return str(device.type)


def _host_copy(trace: Trace, tensor: Tensor) -> Tensor:
    with trace.untraced():
        return values.copy_to_host(trace, tensor.detach()) if tensor.is_meta else tensor


def _to(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    kind = device_type(trace, args[0] if args else kwargs.get("device"))
    if kind not in ("cuda", "meta"):
        return _Tensor.to(tensor, *args, **kwargs)
    if args:
        args = (META, *args[1:])
    else:
        kwargs["device"] = META
    with trace.setting(placing=kind):
        return _Tensor.to(tensor, *args, **kwargs)


def _cuda(trace: Trace, tensor: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Tensor:
    return _to(trace, tensor, CUDA if device is None else device, **kwargs)


def _type(trace: Trace, tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        with trace.untraced():
            name = torch.empty(0, dtype=tensor.dtype).type()
        return name.replace("torch.", "torch.cuda.") if trace.any_on_gpu([tensor]) else _Tensor.type(tensor)
    name = dtype if isinstance(dtype, str) else f"{getattr(dtype, '__module__', '')}.{getattr(dtype, '__name__', '')}"
    if name.startswith("torch.cuda."):
        return _to(trace, tensor, CUDA, getattr(torch, name.rpartition(".")[2]).dtype)
    return _Tensor.type(tensor, dtype, *args, **kwargs)


def _new(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    gives_data = args and isinstance(args[0], (list, tuple)) and not isinstance(args[0], torch.Size)
    if not gives_data or not trace.any_on_gpu([tensor]):
        return _Tensor.new(tensor, *args, **kwargs)
    return _to(trace, torch.tensor(args[0], dtype=tensor.dtype), CUDA)


def _text(trace: Trace, tensor: Tensor, **_: Any) -> str:
    return repr(_host_copy(trace, tensor))[:-1] + ", device='cuda:0')"


def _address(trace: Trace, tensor: Tensor) -> int:
    with trace.plain():
        start = trace.storages.address(storage_of(tensor))
        return start and start + int(tensor.storage_offset() * tensor.element_size())


def _no_numpy(trace: Trace, tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("force"):
        return arrays.hand_out(trace, _host_copy(trace, tensor))
    raise TypeError("can't convert a cuda:0 tensor to numpy; copy it to the host with Tensor.cpu() first")


def _format(trace: Trace, tensor: Tensor, spec: str) -> str:
    return format(_host_copy(trace, tensor).item() if tensor.dim() == 0 else _text(trace, tensor), spec)


_FOR_ANY_TENSOR: dict[Any, Function] = {
    _Tensor.to: _to,
    _Tensor.cuda: _cuda,
    _Tensor.type: _type,
    _Tensor.new: _new,
    _Tensor.pin_memory: lambda trace, tensor, *_, **__: tensor,
}

_FOR_GPU_TENSORS: dict[Any, Function] = {
    _Tensor.device.__get__: lambda *_: CUDA,
    _Tensor.is_cuda.__get__: lambda *_: True,
    _Tensor.is_meta.__get__: lambda *_: False,
    _Tensor.get_device: lambda *_: 0,
    _Tensor.data_ptr: _address,
    _Tensor.tolist: lambda trace, tensor: _host_copy(trace, tensor).tolist(),
    _Tensor.numpy: _no_numpy,
    _Tensor.__array__: _no_numpy,
    _Tensor.__repr__: _text,
    _Tensor.__format__: _format,
}


# All that `_call` does anything about, unless it is given a device or pin_memory.
_SPECIAL = {*_FOR_ANY_TENSOR, *_FOR_GPU_TENSORS, *_FROM_DATA, *_FACTORIES, *sizes.TAKERS, *repeats.LAYERS}
_SPECIAL |= {torch.device, torch._C._nn._parse_to}


def _from_data(trace: Trace, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], kind: str) -> Tensor:
    """Builds a tensor on the host and then moves it: told "meta", PyTorch would drop the data unseen."""
    if function is _Tensor.new_tensor:
        kind = kind or ("cuda" if trace.any_on_gpu([args[0]]) else "cpu")
        function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, **kwargs}
    data = args[0] if args else kwargs.pop("data" if "data" in kwargs else "obj")
    needs_gradient = kwargs.pop("requires_grad", False)
    kwargs.pop("device", None)
    if not isinstance(data, _Tensor) and tensors(data):
        data = map_tensors(lambda tensor: _host_copy(trace, tensor), data)
    made = function(data, *args[1:], **kwargs)
    made = arrays.take_back(trace, made) if arrays.is_array(data) else made
    made = _to(trace, made, kind) if kind else made
    return made.requires_grad_() if needs_gradient else made


def _call(trace: Trace, function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Makes one call of PyTorch's Python interface."""
    if function in _FOR_ANY_TENSOR:
        return _FOR_ANY_TENSOR[function](trace, *args, **kwargs)
    if function in _FOR_GPU_TENSORS and trace.any_on_gpu([args[0]]):
        return _FOR_GPU_TENSORS[function](trace, *args, **kwargs)
    if function is _Tensor.numpy:
        return arrays.hand_out(trace, *args, **kwargs)
    if function is _Tensor.__array__ and not args[0].requires_grad:
        array = arrays.hand_out(trace, args[0])
        dtype = args[1] if len(args) > 1 else kwargs.get("dtype")
        return array if dtype is None else array.astype(dtype, copy=False)
    if function in repeats.LAYERS:
        return repeats.call(trace, function, args, kwargs)
    if function is _Tensor.__getitem__ and trace.coverage.array_readers:
        args = args[0], arrays.as_index(args[1])
    if function in sizes.TAKERS:
        sizes.check(trace, function.__name__, args, kwargs)
    if function is torch.device or function is torch._C._nn._parse_to:
        # A bare number is a GPU's, which PyTorch would go and look for.
        args = tuple(f"cuda:{arg}" if i == 0 and type(arg) is int else arg for i, arg in enumerate(args))
        if type(kwargs.get("device")) is int:
            kwargs["device"] = f"cuda:{kwargs['device']}"
        return function(*args, **kwargs)
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    default = "cuda" if trace.default_to_gpu and function in _FACTORIES else ""
    kind = device_type(trace, kwargs.get("device")) or default
    if function in _FROM_DATA:
        return _from_data(trace, function, args, kwargs, kind)
    if kind in ("cuda", "meta"):
        with trace.setting(placing=kind):
            return function(*args, **{**kwargs, "device": META})
    return function(*args, **kwargs)


class Mode(_Mode):
    def __init__(self, trace: Trace) -> None:
        super().__init__()
        self._trace = trace

    def __torch_function__(self, function: Function, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        trace, kwargs = self._trace, kwargs or {}
        is_ordinary = function not in _SPECIAL and "device" not in kwargs and "pin_memory" not in kwargs
        if is_ordinary or trace.thread.plain or trace.thread.placing:
            return function(*args, **kwargs)
        return _call(trace, function, args, dict(kwargs))


def _call_back(trace: Trace, function: Function, *args: Any, **kwargs: Any) -> Any:
    """Runs a function that leads to traced code, from inside one of PyTorch's calls, where this layer is off."""
    guard = torch._C._EnableTorchFunction()
    try:
        with trace.setting(plain=False), Mode(trace), trace.sites.anchored():
            return function(*args, **kwargs)
    finally:
        del guard


def _as_subclass(_: Trace, original: Function, tensor: Tensor, cls: type) -> Tensor:
    guard = torch._C._DisableTorchDispatch()  # Under a mode the alias would already have a Python class.
    try:
        return original(tensor, cls)
    finally:
        del guard


def _make_saving_hooks(trace: Trace, original: Function, self: Any, pack_hook: Function, unpack_hook: Function) -> None:
    original(self, lambda tensor: _call_back(trace, pack_hook, tensor), unpack_hook)


def _make_parameter(trace: Trace, original: Function, cls: type, data: Any = None, *args: Any, **kwargs: Any) -> Any:
    if type(data) is _Tensor:
        with trace.untraced():
            data = trace.host.as_weight(data)
    return original(cls, data, *args, **kwargs)


def _storage_address(trace: Trace, original: Function, storage: Any) -> int:
    return trace.storages.address(storage) or int(original(storage))


def _group_by_device(_: Trace, original: Function, *args: Any) -> Any:
    groups = original(*args).items()
    return {(CUDA if device == META else device, dtype): group for (device, dtype), group in groups}


def _on_default(trace: Trace, _: Any, mode: Any, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """Replaces set_default_device's mode. PyTorch may keep that below ours, where it would add its device too late."""
    kwargs = dict(kwargs or {})
    makes_tensor = function in torch.utils._device._device_constructors()
    if trace.thread.plain or not makes_tensor or kwargs.get("device") is not None:
        return function(*args, **kwargs)
    return _call(trace, function, args, {**kwargs, "device": mode.device})


def install(trace: Trace) -> None:
    trace.patch(_Tensor, "as_subclass", _as_subclass)
    trace.patch(torch.nn.Parameter, "__new__", _make_parameter)
    trace.patch(torch.UntypedStorage, "data_ptr", _storage_address)
    trace.patch(torch.autograd.graph.saved_tensors_hooks, "__init__", _make_saving_hooks)
    trace.patch(torch._C, "_group_tensors_by_device_and_dtype", _group_by_device)
    patch_backward(trace, _call_back)
    arrays.install(trace)
    if hasattr(torch, "set_default_device"):
        trace.patch(importlib.import_module("torch.utils._device").DeviceContext, "__torch_function__", _on_default)

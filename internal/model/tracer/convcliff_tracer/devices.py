"""The top layer: sends what is meant for "cuda" to the meta device, and shows it as being on "cuda"."""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Callable, Iterator

from . import recorder, storages, values
from .api import CUDA, META, Function, Tensor, map_tensors, patch, plain, setting, state, tensors, torch, untraced

_Mode: Any = torch.overrides.TorchFunctionMode
_T = torch.Tensor
_FROM_DATA = {torch.tensor, torch.as_tensor, torch.asarray, _T.new_tensor}
_FACTORIES = {
    getattr(torch, name)
    for name in [
        "arange",
        "as_tensor",
        "empty",
        "eye",
        "full",
        "linspace",
        "ones",
        "rand",
        "randint",
        "randn",
        "randperm",
        "tensor",
        "zeros",
    ]
}

default_to_gpu = False
"""Set by torch.set_default_tensor_type."""


def device_type(device: Any) -> str:
    """Returns "cuda", "cpu" and so on for anything that names a device, else ""."""
    if isinstance(device, int) and not isinstance(device, bool):
        device = torch.device("cuda", device)
    if not isinstance(device, (str, torch.device)):
        return ""
    device = torch.device(device)
    if device.type == "cuda" and device.index:
        recorder.unseen(str(device), "approximate", "there is one GPU, and this one's tensors are counted on it")
    return str(device.type)


def _is_on_gpu(tensor: Tensor) -> bool:
    with plain():
        return storages.on_gpu(tensor)


def _host_copy(tensor: Tensor) -> Tensor:
    with untraced():
        return values.read(tensor.detach()).clone() if tensor.is_meta else tensor


def _to(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    kind = device_type(args[0] if args else kwargs.get("device"))
    if kind not in ("cuda", "meta"):
        return _T.to(tensor, *args, **kwargs)
    if args:
        args = (META, *args[1:])
    else:
        kwargs["device"] = META
    with setting("placing", kind):
        return _T.to(tensor, *args, **kwargs)


def _cuda(tensor: Tensor, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Tensor:
    return _to(tensor, CUDA if device is None else device, **kwargs)


def _type(tensor: Tensor, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
    if dtype is None:
        with untraced():
            name = torch.empty(0, dtype=tensor.dtype).type()
        return name.replace("torch.", "torch.cuda.") if _is_on_gpu(tensor) else _T.type(tensor)
    name = dtype if isinstance(dtype, str) else f"{getattr(dtype, '__module__', '')}.{getattr(dtype, '__name__', '')}"
    if name.startswith("torch.cuda."):
        return _to(tensor, CUDA, getattr(torch, name.rpartition(".")[2]).dtype)
    return _T.type(tensor, dtype, *args, **kwargs)


def _new(tensor: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    if not _is_on_gpu(tensor) or not args or not isinstance(args[0], (list, tuple)) or isinstance(args[0], torch.Size):
        return _T.new(tensor, *args, **kwargs)
    return _to(torch.tensor(args[0], dtype=tensor.dtype), CUDA)


def _text(tensor: Tensor, **_: Any) -> str:
    return repr(_host_copy(tensor))[:-1] + ", device='cuda:0')"


def _no_numpy(tensor: Tensor, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("force"):
        return _host_copy(tensor).numpy()
    raise TypeError("can't convert a cuda:0 tensor to numpy; copy it to the host with Tensor.cpu() first")


def _as_subclass(original: Function, tensor: Tensor, cls: type) -> Tensor:
    guard = torch._C._DisableTorchDispatch()  # Under a mode the alias would already have a Python class.
    try:
        return original(tensor, cls)
    finally:
        del guard


_ANY_TENSOR: dict[Any, Function] = {
    _T.to: _to,
    _T.cuda: _cuda,
    _T.type: _type,
    _T.new: _new,
    _T.pin_memory: lambda tensor, *_, **__: tensor,
}

_GPU_TENSOR: dict[Any, Function] = {
    _T.device.__get__: lambda _: CUDA,
    _T.is_cuda.__get__: lambda _: True,
    _T.is_meta.__get__: lambda _: False,
    _T.get_device: lambda _: 0,
    _T.tolist: lambda tensor: _host_copy(tensor).tolist(),
    _T.numpy: _no_numpy,
    _T.__array__: _no_numpy,
    _T.__repr__: _text,
    _T.__format__: lambda tensor, spec: format(_host_copy(tensor).item() if tensor.dim() == 0 else _text(tensor), spec),
}


def _from_data(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], kind: str) -> Tensor:
    """Builds a tensor on the host and then moves it: told "meta", PyTorch would drop the data unseen."""
    if function is _T.new_tensor:
        kind = kind or ("cuda" if _is_on_gpu(args[0]) else "cpu")
        function, args, kwargs = torch.tensor, args[1:], {"dtype": args[0].dtype, **kwargs}
    data = args[0] if args else kwargs.pop("data" if "data" in kwargs else "obj")
    needs_gradient = kwargs.pop("requires_grad", False)
    kwargs.pop("device", None)
    if not isinstance(data, _T):
        data = map_tensors(_host_copy, data) if tensors(data) else data
    made = function(data, *args[1:], **kwargs)
    made = _to(made, kind) if kind else made
    return made.requires_grad_() if needs_gradient else made


def run(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Makes one call of PyTorch's Python interface."""
    if function in _ANY_TENSOR:
        return _ANY_TENSOR[function](*args, **kwargs)
    if function in _GPU_TENSOR and _is_on_gpu(args[0]):
        return _GPU_TENSOR[function](*args, **kwargs)
    if function is torch.device or function is torch._C._nn._parse_to:
        # A bare number is a GPU's, which PyTorch would go and look for.
        args = tuple(f"cuda:{arg}" if i == 0 and type(arg) is int else arg for i, arg in enumerate(args))
        if type(kwargs.get("device")) is int:
            kwargs["device"] = f"cuda:{kwargs['device']}"
        return function(*args, **kwargs)
    if kwargs.get("pin_memory"):
        kwargs["pin_memory"] = False
    kind = device_type(kwargs.get("device")) or ("cuda" if default_to_gpu and function in _FACTORIES else "")
    if function in _FROM_DATA:
        return _from_data(function, args, kwargs, kind)
    if kind in ("cuda", "meta"):
        with setting("placing", kind):
            return function(*args, **{**kwargs, "device": META})
    return function(*args, **kwargs)


class Mode(_Mode):
    def __torch_function__(
        self, function: Function, types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if state.plain or state.placing:
            return function(*args, **(kwargs or {}))
        return run(function, args, dict(kwargs or {}))


@contextlib.contextmanager
def shown() -> Iterator[None]:
    """A block for traced code that PyTorch calls back from inside a call, where this layer is off."""
    guard = torch._C._EnableTorchFunction()
    try:
        with setting("plain", False), Mode():
            yield
    finally:
        del guard


def install() -> None:
    patch(_T, "as_subclass")(_as_subclass)

    @patch(torch.autograd.graph.saved_tensors_hooks, "__init__")
    def _(original: Function, self: Any, pack_hook: Function, unpack_hook: Function) -> None:
        original(self, shown()(pack_hook), unpack_hook)

    @patch(torch._C, "_group_tensors_by_device_and_dtype")
    def _(original: Callable[..., dict[Any, Any]], *args: Any) -> Any:
        groups = original(*args).items()
        return {(CUDA if device == META else device, dtype): group for (device, dtype), group in groups}

    if hasattr(torch, "set_default_device"):
        defaults = importlib.import_module("torch.utils._device")

        # PyTorch may keep this mode below ours, where it would add its device after ours has looked.
        @patch(defaults.DeviceContext, "__torch_function__")
        def _(_: Any, self: Any, function: Function, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            kwargs = dict(kwargs or {})
            if state.plain or function not in defaults._device_constructors() or kwargs.get("device") is not None:
                return function(*args, **kwargs)
            return run(function, args, {**kwargs, "device": self.device})

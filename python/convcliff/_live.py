"""Hands a live module to the command's tracer, which runs in another process. Its weights are not copied."""

from __future__ import annotations

import contextlib
import contextvars
import importlib
import itertools
import marshal
import os
import pickle
import sys
from pathlib import Path
from types import CodeType
from typing import IO, Any, Iterator, Mapping, NamedTuple

import torch
from torch._prims_common import suggest_memory_format

from . import _guard
from ._cliffs import allows_tf32, is_deterministic
from ._command import make_error

_MODULE = "live_module"  # Reports name a live module as live_module:Net.
_MOST_VALUES = 1024  # The tracer follows the values of a tensor up to this size, such as a counter's.
_CONVOLUTIONS = tuple(getattr(torch.nn, f"Conv{kind}{dims}d") for kind in ("", "Transpose") for dims in (1, 2, 3))

_carries_guard = contextvars.ContextVar("carries_guard", default=True)


@contextlib.contextmanager
def unguarded() -> Iterator[None]:
    """In this block a module is handed over without the guard that is on."""
    token = _carries_guard.set(False)
    try:
        yield
    finally:
        _carries_guard.reset(token)


def is_plain_convolution(module: Any) -> bool:
    """Says whether a module's printed form tells all about it."""
    return type(module) in _CONVOLUTIONS and not module._forward_pre_hooks and "forward" not in vars(module)


def is_channels_last(tensor: torch.Tensor) -> bool:
    return bool(suggest_memory_format(tensor) != torch.contiguous_format)


def flags_of_layer(layer: Any, of_input: Mapping[str, Any]) -> dict[str, Any]:
    layout = "channels_last" if is_channels_last(layer.weight) else of_input.get("layout")
    return {"dtype": of_input.get("dtype") or layer.weight.dtype, "layout": layout}


def flags_of_process() -> dict[str, Any]:
    """Returns this process's torch.backends.cudnn settings, as a layer's flags."""
    cudnn = torch.backends.cudnn
    switches = {"benchmark": cudnn.benchmark, "deterministic": is_deterministic(), "tf32": allows_tf32()}
    return {**switches, "cudnn": None if cudnn.enabled else "off"}


class Handed(NamedTuple):
    """The names by which the command finds a model and its loss, in an environment."""

    model: Any
    loss: Any
    env: dict[str, str]
    dtype: Any  # Of the model's weights, or None.


def hand_over(folder: Path, model: Any, loss: Any, python: Any, arguments: Any = None) -> Handed:
    """Writes a Python module that rebuilds a model and its loss. What is a name already stays so."""
    if isinstance(model, type) or not (callable(model) or isinstance(model, (str, os.PathLike))):
        raise TypeError(f"a model must be a torch.nn.Module that has been made, a function or a name, not {model!r}")
    name = getattr(model, "__name__", type(model).__name__)
    name = name if name.isidentifier() and name != "loss" else "function"
    live = {key: value for key, value in ((name, model), ("loss", loss)) if callable(value)}
    if arguments is not None:
        live["(arguments)"] = arguments
    pickled = folder / "live.pickle"
    with pickled.open("wb") as file:
        modules = _dump(file, live, name)

    # Another Python must find its own PyTorch first.
    place = "[:0]" if python is None else "[len(sys.path):]"
    paths = [os.path.abspath(path) for path in sys.path]
    source = f"import sys\nsys.path{place} = {paths!a}\nimport convcliff._live\n"
    (folder / f"{_MODULE}.py").write_text(f"{source}globals().update(convcliff._live.load({str(pickled)!a}))\n")
    search = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    weights = (weight for module in modules for weight in module.parameters() if weight.is_floating_point())
    return Handed(
        f"{_MODULE}:{name}" if callable(model) else model,
        f"{_MODULE}:loss" if callable(loss) else loss,
        {"PYTHONPATH": search, "CONVCLIFF_PYTHON": sys.executable},
        next((weight.dtype for weight in weights), None),
    )


def _dump(file: IO[bytes], live: dict[str, Any], model_name: str) -> list[Any]:
    """Pickles the model and the loss, and returns the model's outermost modules."""
    cloudpickle: Any = importlib.import_module("cloudpickle")  # It pickles a notebook's classes by value.
    model = live.get(model_name)
    is_function = not isinstance(model, torch.nn.Module)
    outermost = [] if is_function else [model]
    # What the tracer will move to the GPU itself.
    moved = {id(part) for root in live.values() if isinstance(root, torch.nn.Module) for part in _parts(root)}

    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, value: Any) -> Any:
            if isinstance(value, CodeType):  # cloudpickle drops the file's name, by which reports show a line.
                return _load_code, (sys.version_info[:2], marshal.dumps(_with_cell_name(value)))
            if type(value).__name__ == "OptimizedModule":  # The tracer answers for torch.compile.
                return _compiled, (value._orig_mod,)
            if is_function and isinstance(value, torch.nn.Module) and id(value) not in moved:
                outermost.append(value)
                moved.update(map(id, _parts(value)))
            is_dense = type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided
            if is_dense and (id(value) in moved or value.device.type != "cpu"):
                return _reduce_tensor(value, "cpu" if id(value) in moved else "cuda")
            return super().reducer_override(value)

    pickler = Pickler(file)
    try:
        pickler.dump(live)
    except Exception as error:
        message = f"{model_name} cannot be copied to the tracer ({error}); put it in a file, and name it as net.py:Net"
        raise make_error(message, "bad_input", 2, "") from error
    guard = _guard.active[-1:] if _carries_guard.get() else []
    pickler.dump((model_name, outermost, flags_of_process(), guard))  # The modules are those of the first dump.
    return outermost


def _with_cell_name(code: CodeType) -> CodeType:
    """Names a notebook's code as its tracebacks do, In[3], in place of a temporary file."""
    cell = None
    with contextlib.suppress(KeyError, AttributeError):  # There is no IPython, or none that names cells.
        cell = sys.modules["IPython"].get_ipython().compile.format_code_name(code.co_filename)
    if cell is None:
        return code
    inner = tuple(_with_cell_name(item) if isinstance(item, CodeType) else item for item in code.co_consts)
    return code.replace(co_filename=cell[1], co_consts=inner)


def _load_code(version: tuple[int, int], marshalled: bytes) -> Any:
    if version != sys.version_info[:2]:
        raise RuntimeError(f"the model's code is for Python {version[0]}.{version[1]}, which {sys.executable} is not")
    return marshal.loads(marshalled)


def _parts(module: Any) -> Iterator[Any]:
    return itertools.chain(module.modules(), module.parameters(), module.buffers())


def _reduce_tensor(tensor: Any, device: str) -> tuple[Any, ...]:
    values = tensor.tolist() if 0 < tensor.numel() <= _MOST_VALUES and not tensor.is_meta else None
    is_parameter = isinstance(tensor, torch.nn.Parameter)
    layout = suggest_memory_format(tensor)
    described = list(tensor.shape), str(tensor.dtype), str(layout), device, values, is_parameter, tensor.requires_grad
    return _make_tensor, described, dict(vars(tensor)) or None, None, None, _set_fields


def _set_fields(tensor: Any, fields: dict[str, Any]) -> None:
    vars(tensor).update(fields)


def _make_tensor(
    shape: list[int], dtype: str, layout: str, device: str, values: Any, is_parameter: bool, requires_grad: bool
) -> Any:
    """A large tensor on the host takes no memory, since nothing writes to it."""
    element, memory_format = (getattr(torch, name.rpartition(".")[2]) for name in (dtype, layout))
    tensor = torch.empty(shape, dtype=element, device=device, memory_format=memory_format)
    if values is not None:
        tensor.copy_(torch.tensor(values, dtype=element))
    return torch.nn.Parameter(tensor, requires_grad) if is_parameter else tensor.requires_grad_(requires_grad)


def _compiled(module: Any) -> Any:
    return torch.compile(module)


class Function(torch.nn.Module):
    """A function of the inputs, with the modules that it uses."""

    def __init__(self, function: Any, modules: list[Any]) -> None:
        super().__init__()
        for number, module in enumerate(modules, 1):
            name = type(module).__name__
            self.add_module(f"{name}#{number}" if name in self._modules else name, module)
        self.forward = function


def load(path: str) -> dict[str, Any]:
    """Runs in the tracer: returns the model and the loss by name, and takes on the settings of their process."""
    with open(path, "rb") as file:
        unpickler = pickle.Unpickler(file)
        live: dict[str, Any] = unpickler.load()
        model_name, modules, flags, guard = unpickler.load()
    if model_name in live and not isinstance(live[model_name], torch.nn.Module):
        live[model_name] = Function(live[model_name], modules)
    if "(arguments)" in live:
        live[model_name].convcliff_arrange = live.pop("(arguments)").arrange
    cudnn = torch.backends.cudnn
    cudnn.enabled, cudnn.allow_tf32 = flags["cudnn"] != "off", flags["tf32"]
    cudnn.benchmark, cudnn.deterministic = flags["benchmark"], flags["deterministic"]
    for limits in guard:
        _guard.turn_on(limits)
    return live

"""Answers for torch.cuda: GPUs of one kind. The first one's memory figures come from the replay of the trace so far."""

from __future__ import annotations

import collections
import contextlib
import time
import types
from typing import Any

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import CUDA, Tensor, torch

from .trace import Trace


class _Inert(contextlib.ContextDecorator):
    """Stands for a stream, or a block that selects a stream or device."""

    device, device_index, cuda_stream = CUDA, 0, 0

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __enter__(self) -> _Inert:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def query(self) -> bool:
        return True

    def is_capturing(self) -> bool:
        return False

    def record_event(self, event: Any = None) -> Any:
        return event or torch.cuda.Event()

    def synchronize(self, *_: Any) -> None:
        pass

    wait = wait_event = wait_stream = synchronize


def _streams_and_events(trace: Trace) -> dict[str, type]:
    class Stream(_Inert):
        def __init__(self, *_: Any, **__: Any) -> None:
            trace.unseen("torch.cuda.Stream", "approximate", "all streams are taken to share their cached memory")

    class Event(_Inert):
        moment = 0.0

        def record(self, *_: Any) -> None:
            self.moment = time.perf_counter()

        def elapsed_time(self, end: Event) -> float:
            trace.channel.warn("times that the script measures are the tracer's, and say nothing of a GPU")
            return 1000 * (end.moment - self.moment)

    return {"Stream": Stream, "Event": Event}


def _constant(value: Any) -> Function:
    return lambda *_, **__: value


def _memory_functions(trace: Trace) -> dict[str, Function]:
    def figure(name: str) -> Function:
        return lambda *_, **__: trace.channel.ask("memory?")[name]

    def statistics(*_: Any, **__: Any) -> dict[str, int]:
        now = trace.channel.ask("memory?")
        figures: dict[str, int] = collections.defaultdict(int)
        for key, name in (("allocated", "allocated"), ("active", "allocated"), ("reserved", "reserved")):
            figures[f"{key}_bytes.all.current"] = now[name]
            figures[f"{key}_bytes.all.peak"] = now["peak_" + name]
        return figures

    def set_fraction(fraction: float, device: Any = None) -> None:
        if not 0 <= fraction <= 1:
            raise ValueError(f"the memory fraction must be from 0 to 1, not {fraction}")
        trace.start_allocator()
        trace.channel.send("fraction", fraction=fraction)

    resets = "reset_peak_memory_stats", "reset_max_memory_allocated", "reset_max_memory_cached"
    return {
        **dict.fromkeys(resets, lambda *_, **__: trace.channel.send("reset_peak")),
        "empty_cache": lambda *_, **__: trace.channel.send("empty_cache"),
        "memory_allocated": figure("allocated"),
        "max_memory_allocated": figure("peak_allocated"),
        **dict.fromkeys(("memory_reserved", "memory_cached"), figure("reserved")),
        **dict.fromkeys(("max_memory_reserved", "max_memory_cached"), figure("peak_reserved")),
        "mem_get_info": lambda *_, **__: (figure("free")(), trace.card.memory),
        "memory_stats": statistics,
        "memory_summary": lambda *_, **__: "\n".join(f"{key}: {n}" for key, n in statistics().items()),
        "set_per_process_memory_fraction": set_fraction,
        "_set_allocator_settings": lambda text: trace.channel.warn(
            f"the script's _set_allocator_settings is ignored; give {text} as --allocator"
        ),
    }


def _no_graphs(*_: Any, **__: Any) -> Any:
    raise NotImplementedError("convcliff cannot trace CUDA graphs; run the script without them")


class _Graph:
    """Is a class, as libraries use it in annotations when they are imported."""

    __init__ = _no_graphs


def _tensor_type(name: str) -> type:
    """Returns a stand-in for a class such as torch.cuda.FloatTensor."""
    on_host = getattr(torch, name)

    class Kind(type):
        def __call__(cls, *args: Any, **_: Any) -> Tensor:
            return args[0].to(CUDA) if args and isinstance(args[0], torch.Tensor) else on_host(*args).to(CUDA)

        def __instancecheck__(cls, value: Any) -> bool:
            return isinstance(value, torch.Tensor) and value.is_cuda and value.dtype == on_host.dtype

    return Kind(name, (), {"__module__": "torch.cuda", "dtype": on_host.dtype, "is_cuda": True})


def _answers(trace: Trace) -> dict[str, Any]:
    card = trace.card
    properties = types.SimpleNamespace(name=card.name, major=card.major, minor=card.minor, total_memory=card.memory)
    properties.multi_processor_count = card.multiprocessors
    nothing = """
        _lazy_init init synchronize set_device set_device_index manual_seed manual_seed_all seed seed_all ipc_collect
        set_rng_state set_rng_state_all set_stream reset_accumulated_memory_stats _record_memory_history _dump_snapshot
    """
    return {
        **dict.fromkeys(nothing.split(), _constant(None)),
        **dict.fromkeys(("current_device", "current_device_index", "initial_seed"), _constant(0)),
        **dict.fromkeys(("device", "device_of", "device_index", "stream", "current_stream", "default_stream"), _Inert),
        "CUDAGraph": _Graph,
        "make_graphed_callables": _no_graphs,
        "is_available": _constant(True),
        "device_count": lambda: trace.gpus,
        "current_accelerator": _constant(torch.device("cuda")),
        "is_bf16_supported": _constant(card.major >= 8),
        "is_current_stream_capturing": _constant(False),
        "get_device_name": _constant(card.name),
        "get_device_capability": _constant((card.major, card.minor)),
        "get_device_properties": _constant(properties),
        "get_rng_state": lambda *_, **__: torch.zeros(16, dtype=torch.uint8, device="cpu"),
        "get_rng_state_all": lambda: [torch.cuda.get_rng_state()],
        **_streams_and_events(trace),
        **_memory_functions(trace),
    }


class _AnyGenerator(type):
    real = torch.Generator

    def __call__(cls, device: Any = "cpu") -> Any:
        return _AnyGenerator.real()

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _AnyGenerator.real)


def _set_default_tensor_type(trace: Trace, original: Function, kind: Any) -> None:
    name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"
    trace.default_to_gpu = ".cuda." in name
    original(name.replace(".cuda.", "."))


def _compile(trace: Trace, _: Function, model: Any = None, **__: Any) -> Any:
    trace.unseen("torch.compile", "approximate", "traced uncompiled; fused kernels usually need less memory")
    return (lambda function: function) if model is None else model


def install(trace: Trace) -> None:
    cuda, accelerator = torch.cuda, getattr(torch, "accelerator", None)
    for name, answer in _answers(trace).items():
        for module in (cuda, cuda.memory, cuda.random, accelerator):
            if hasattr(module, name):
                setattr(module, name, answer)
    for name in ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool"):
        setattr(cuda, name + "Tensor", _tensor_type(name + "Tensor"))
    cuda.nvtx.range_push = cuda.nvtx.range_pop = cuda.nvtx.mark = _constant(0)
    torch.Generator = _AnyGenerator("Generator", (), {"__module__": "torch"})
    torch.backends.cudnn.is_available = _constant(True)
    torch.backends.cudnn.version = _constant(trace.card.cudnn or None)
    torch.nn.RNNBase.flatten_parameters = torch.Tensor.record_stream = _constant(None)
    trace.patch(torch, "set_default_tensor_type", _set_default_tensor_type)
    trace.patch(torch, "compile", _compile)

"""Lets a distributed script run as the only process of its job, with no network."""

from __future__ import annotations

import contextlib
import functools
import types
from typing import Any, Iterator

from convcliff_runner.patching import Function
from convcliff_runner.pytorch import Tensor, map_tensors, torch

from .trace import Trace

_Module: Any = torch.nn.Module


class DistributedDataParallel(_Module):
    """Holds what the real wrapper does: buckets as large as the gradients, unless they are the gradients."""

    def __init__(self, module: Any, *_: Any, gradient_as_bucket_view: bool = False, **__: Any) -> None:
        super().__init__()
        self.module = module
        self._make_buckets([] if gradient_as_bucket_view else [p for p in module.parameters() if p.requires_grad])

    def _make_buckets(self, trained: list[Tensor]) -> None:
        self.buckets = [torch.empty_like(parameter) for parameter in trained]

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return _forward_on_gpu(self, *args, **kwargs)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        yield


def _as_gradients(trace: Trace, original: Function, *args: Any) -> None:
    with trace.making("gradients"):
        original(*args)


def _start(trace: Trace, *_: Any, **__: Any) -> None:
    trace.has_process_group = True
    trace.unseen("torch.distributed", "approximate", "traced as a job of one process, without NCCL's buffers")


def _done(*_: Any, async_op: bool = False, **__: Any) -> Any:
    return types.SimpleNamespace(wait=lambda: True) if async_op else None


def _gather(results: list[Tensor], tensor: Tensor, *_: Any, **kwargs: Any) -> Any:
    results[0].copy_(tensor)
    return _done(**kwargs)


def _gather_object(results: list[Any], value: Any, *_: Any, **__: Any) -> None:
    results[0] = value


def _spawn(function: Any, args: tuple[Any, ...] = (), *_: Any, **__: Any) -> None:
    function(0, *args)


def _on_one_gpu(trace: Trace, init: Any, self: Any, module: Any, device_ids: Any = None, *_: Any, **__: Any) -> None:
    if device_ids is not None and len(device_ids) > 1:
        trace.unseen("DataParallel", "approximate", "there is one GPU, which gets the whole batch")
    init(self, module, [0])


def _forward_on_gpu(self: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = map_tensors(lambda tensor: tensor.cuda(), (args, kwargs))
    return self.module(*args, **kwargs)


def install(trace: Trace) -> None:
    trace.patch(torch.nn.DataParallel, "__init__", _on_one_gpu)
    torch.nn.DataParallel.forward = _forward_on_gpu
    trace.patch(DistributedDataParallel, "_make_buckets", _as_gradients)
    collectives = "all_reduce barrier broadcast broadcast_object_list destroy_process_group new_group reduce"
    answers: dict[str, Any] = {
        **dict.fromkeys(collectives.split(), _done),
        "init_process_group": functools.partial(_start, trace),
        "is_initialized": lambda: trace.has_process_group,
        "get_rank": lambda *_, **__: 0,
        "get_world_size": lambda *_, **__: 1,
        "get_backend": lambda *_, **__: "nccl",
        "all_gather": _gather,
        "all_gather_object": _gather_object,
    }
    for name, answer in answers.items():
        setattr(torch.distributed, name, answer)
    torch.nn.parallel.DistributedDataParallel = DistributedDataParallel
    torch.multiprocessing.spawn = _spawn

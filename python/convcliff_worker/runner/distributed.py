"""Lets a distributed script run as the first rank of its job, with no other, with no network."""

from __future__ import annotations

import contextlib
import functools
import os
import types
from typing import Any, Iterator

from .patching import Function
from .pytorch import Tensor, map_tensors, tensors, torch
from .run import Run

_Module: Any = torch.nn.Module


class DistributedDataParallel(_Module):
    """Holds what the real wrapper does: buckets as large as the gradients, unless they are the gradients."""

    static_graph = find_unused_parameters = require_backward_grad_sync = False

    @staticmethod
    def _get_active_ddp_module() -> None:
        """Answers torch.compile."""

    def _get_ddp_logging_data(self) -> dict[str, Any]:
        return {}

    def register_comm_hook(self, *_: Any, **__: Any) -> None:
        pass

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


def _as_gradients(run: Run, original: Function, *args: Any) -> None:
    with run.making("gradients"):
        original(*args)


def _start(run: Run, *_: Any, world_size: int = -1, **__: Any) -> None:
    run.has_process_group = True
    ranks = world_size if world_size > 0 else int(os.environ.get("WORLD_SIZE", run.gpus))
    torch.distributed.get_world_size = lambda *_, **__: ranks
    run.unseen("torch.distributed", "approximate", f"traced as rank 0 of {ranks}, without NCCL's buffers")


def _done(*_: Any, async_op: bool = False, **__: Any) -> Any:
    return types.SimpleNamespace(wait=lambda: True) if async_op else None


def _gather(results: list[Tensor], tensor: Tensor, *_: Any, **kwargs: Any) -> Any:
    for result in results:
        result.copy_(tensor)
    return _done(**kwargs)


def _gather_object(results: list[Any], value: Any, *_: Any, **__: Any) -> None:
    results[:] = [value] * len(results)


def _spawn(function: Any, args: tuple[Any, ...] = (), *_: Any, **__: Any) -> None:
    function(0, *args)


def _on_one_gpu(run: Run, init: Any, self: Any, module: Any, device_ids: Any = None, *_: Any, **__: Any) -> None:
    init(self, module, [0])
    self.shares = run.gpus if device_ids is None else len(device_ids)
    if self.shares > 1:
        run.unseen(
            "DataParallel", "approximate", f"traced on the first of {self.shares} GPUs, with its share of the batch"
        )


def _forward_a_share(self: Any, *args: Any, **kwargs: Any) -> Any:
    """Runs the first GPU's share of a batch, and then gathers results for the whole batch there."""
    batch = next((len(tensor) for tensor in tensors((args, kwargs)) if tensor.dim()), 1)
    if self.shares == 1 or batch == 1:
        return _forward_on_gpu(self, *args, **kwargs)
    share = -(-batch // self.shares)

    def gather(result: Tensor) -> Tensor:
        if not result.dim():
            return torch.stack([result] * self.shares)
        whole = len(result) * batch // share
        return torch.cat([result[: whole - start] for start in range(0, whole, len(result))])

    args, kwargs = map_tensors(lambda tensor: tensor.chunk(self.shares)[0] if tensor.dim() else tensor, (args, kwargs))
    return map_tensors(gather, _forward_on_gpu(self, *args, **kwargs))


def _forward_on_gpu(self: Any, *args: Any, **kwargs: Any) -> Any:
    args, kwargs = map_tensors(lambda tensor: tensor.cuda(), (args, kwargs))
    return self.module(*args, **kwargs)


def install(run: Run) -> None:
    run.patch(torch.nn.DataParallel, "__init__", _on_one_gpu)
    torch.nn.DataParallel.forward = _forward_a_share
    run.patch(DistributedDataParallel, "_make_buckets", _as_gradients)
    collectives = "all_reduce barrier broadcast broadcast_object_list destroy_process_group new_group reduce"
    answers: dict[str, Any] = {
        **dict.fromkeys(collectives.split(), _done),
        "init_process_group": functools.partial(_start, run),
        "is_initialized": lambda: run.has_process_group,
        "get_rank": lambda *_, **__: 0,
        "get_world_size": lambda *_, **__: 1,
        "get_backend": lambda *_, **__: "nccl",
        "all_gather": _gather,
        "all_gather_object": _gather_object,
    }
    for name, answer in answers.items():
        setattr(torch.distributed, name, answer)
    torch.nn.parallel.DistributedDataParallel = DistributedDataParallel
    torch.nn.parallel.distributed.DistributedDataParallel = DistributedDataParallel
    torch.multiprocessing.spawn = _spawn

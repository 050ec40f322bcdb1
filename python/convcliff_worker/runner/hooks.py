"""Watches modules, backward, optimizers and data loaders: the structure that operators alone do not show."""

from __future__ import annotations

import contextlib
import itertools
import os
import pathlib
import shutil
import threading
import warnings
from typing import Any

from . import sites
from .changes import call_under_checkpoint
from .patching import Function, patch
from .pytorch import tensors, torch
from .run import Run


def _call_module(run: Run, original: Function, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    callers = run.sites.thread.calls
    is_model = not callers and run.phase != "backward"
    if is_model:
        if not run.any_on_gpu(itertools.chain(tensors((args, kwargs)), module.parameters())):
            return original(module, *args, **kwargs)
        run.steps.check_time()
        if module not in run.models:
            run.add_model(module)
        run.steps.before_model(module)
        args = run.changes.before_model(module, args)
    name = run.sites.names.get(module)
    if name is None:
        name = callers[-1].name if callers else type(module).__name__
    elif callers and module._modules and name not in run.blocks:
        run.blocks.add(name)
        run.channel.send("block", name=name)
    with run.sites.inside(module, name):
        if run.changes.wants_checkpoint(name) and torch.is_grad_enabled() and run.phase != "backward":
            result = call_under_checkpoint(original, module, args, kwargs)
        else:
            result = original(module, *args, **kwargs)
    if is_model:
        run.add_model(module)  # A call may make weights, as a lazy module's does, or replace them.
        if torch.is_grad_enabled():
            run.channel.send("saved")
    return result


def _make_module(run: Run, original: Function, module: Any, /, *args: Any, **kwargs: Any) -> None:
    original(module, *args, **kwargs)
    with contextlib.suppress(TypeError, AttributeError):  # A module may hash by fields that it has not set yet.
        run.sites.made_at[module] = sites.running_line()


def _move_module(run: Run, original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
    run.modules_moving += 1
    try:
        result = original(module, *args, **kwargs)
    finally:
        run.modules_moving -= 1
    if not run.modules_moving:
        run.add_model(module)
    return result


def _weights_of(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


class _Engine:
    """Stands before autograd's engine, whose own methods cannot be replaced."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)


def patch_backward(run: Run, replacement: Function) -> None:
    engine = _Engine(torch.autograd.Variable._execution_engine)
    run.patch(engine, "run_backward", replacement)
    torch.autograd.Variable._execution_engine = engine


def _run_backward(run: Run, original: Function, *args: Any, **kwargs: Any) -> Any:
    outermost = run.phase != "backward"
    if outermost:
        run.steps.before_backward()
        run.changes.leave_forward()
    run.channel.send("saved")
    callers, run.sites.thread.calls = run.sites.thread.calls, []
    try:
        with run.in_phase("backward"):
            return original(*args, **kwargs)
    finally:
        run.sites.thread.calls = callers
        if outermost:
            weights = [weight for model in run.models for weight in model.parameters()]
            weights += [weight for optimizer in run.optimizers for weight in _weights_of(optimizer)]
            run.label("gradients", (weight.grad for weight in weights if weight.is_leaf))


def _step(run: Run, original: Function, optimizer: Any, /, *args: Any, **kwargs: Any) -> Any:
    if run.phase == "optimizer":
        return original(optimizer, *args, **kwargs)
    run.steps.before_step(optimizer)
    run.changes.leave_forward()
    with run.in_phase("optimizer"):
        result = original(optimizer, *args, **kwargs)
    run.label("parameters", _weights_of(optimizer))
    run.label("optimizer_state", tensors(list(optimizer.state.values())))
    run.steps.after_step(optimizer)
    return result


def _make_optimizer(run: Run, original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> None:
    original(optimizer, *args, **kwargs)
    if type(optimizer) not in run.optimizer_classes:
        run.optimizer_classes.add(type(optimizer))
        run.patch(type(optimizer), "step", _step)
    run.optimizers.add(optimizer)
    run.steps.add_optimizer(optimizer)


def _make_loader(run: Run, original: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
    original(loader, *args, **kwargs)
    loader.pin_memory = False
    sampler = loader.batch_sampler
    if isinstance(sampler, torch.utils.data.BatchSampler):
        run.changes.set_batch(sampler)
        run.channel.send("loader", batch=sampler.batch_size)


def _start_workers(original: Function, loader: Any) -> Any:
    """Loads few batches ahead, since a shortened loop leaves them unused. A stream may be split by its workers."""
    if not loader.num_workers or isinstance(loader.dataset, torch.utils.data.IterableDataset):
        return original(loader)
    asked = loader.num_workers, loader.prefetch_factor
    loader.num_workers, loader.prefetch_factor = min(loader.num_workers, os.cpu_count() or 1), 1
    try:
        return original(loader)
    finally:
        loader.num_workers, loader.prefetch_factor = asked


def _start_batches(original: Function, batches: Any, loader: Any) -> None:
    original(batches, loader)
    batches.convcliff_loader = loader


def _next_batch(run: Run, original: Function, batches: Any) -> Any:
    with run.coverage.suspended():
        if threading.current_thread() is not threading.main_thread():
            return original(batches)
        batch = run.steps.next_batch(lambda: original(batches))
    loader = batches.convcliff_loader  # A package may give PyTorch's iterator a look-alike, which cannot be read.
    return run.coverage.draw(loader, batch) if isinstance(loader, torch.utils.data.DataLoader) else batch


def _remove(run: Run, original: Function, *args: Any, **kwargs: Any) -> None:
    """A script that keeps its last few checkpoints may delete one that a skipped turn would have saved."""
    try:
        original(*args, **kwargs)
    except FileNotFoundError:
        if not run.steps.skipped:
            raise


def _format_warning(original: Function, message: Any, category: Any, path: str, number: int, line: Any = None) -> Any:
    """Shows a warning that PyTorch ascribed to one of our lines as the user's line's."""
    if sites.is_ours(path):
        return f"{sites.running_line() or 'torch'}: {category.__name__}: {message}\n"
    return original(message, category, path, number, line)


def install(run: Run) -> None:
    run.patch(torch.nn.Module, "__call__", _call_module)
    run.patch(torch.nn.Module, "__init__", _make_module)
    run.patch(torch.nn.Module, "_apply", _move_module)
    run.patch(torch.optim.Optimizer, "__init__", _make_optimizer)
    run.patch(torch.utils.data.DataLoader, "__init__", _make_loader)
    patch(torch.utils.data.DataLoader, "_get_iterator", _start_workers)
    patch(torch.utils.data.dataloader._BaseDataLoaderIter, "__init__", _start_batches)
    run.patch(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__", _next_batch)
    patch_backward(run, _run_backward)
    patch(warnings, "formatwarning", _format_warning)
    run.files.install()
    for owner, name in ((os, "remove"), (pathlib.Path, "unlink"), (shutil, "rmtree")):
        run.patch(owner, name, _remove)

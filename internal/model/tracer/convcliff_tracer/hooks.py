"""Watches modules, backward, optimizers and data loaders: the structure that operators alone do not show."""

from __future__ import annotations

import contextlib
import threading
import weakref
from typing import Any, Iterator

from . import changes, devices, dispatch, loops, recorder, sites, storages
from .api import Function, patch, plain, tensors, torch

_names: weakref.WeakKeyDictionary[Any, str] = weakref.WeakKeyDictionary()
_models: weakref.WeakSet[Any] = weakref.WeakSet()
_optimizers: weakref.WeakSet[Any] = weakref.WeakSet()
_taken: dict[str, int] = {}
_blocks: set[str] = set()
_moving = 0


def name_modules(model: Any, root: str | None = None) -> None:
    """Gives dotted names to a model's modules, and labels its weights."""
    if model not in _models:
        _models.add(model)
        if root is None:
            root = type(model).__name__
            if next(model.parameters(), None) is not None:
                _taken[root] = _taken.get(root, 0) + 1
                root += f"#{_taken[root]}" if _taken[root] > 1 else ""
        for name, module in model.named_modules(prefix=root):
            _names.setdefault(module, name)
    recorder.label("parameters", [*model.parameters(), *model.buffers()])


@contextlib.contextmanager
def _phase(name: str) -> Iterator[None]:
    before, recorder.phase = recorder.phase, name
    try:
        yield
    finally:
        recorder.phase = before


def _call_module(original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
    calls = sites.running.calls
    is_model = not calls and recorder.phase != "backward"
    if is_model:
        with plain():
            on_gpu = any(map(storages.on_gpu, [*tensors((args, kwargs)), *module.parameters()]))
        if not on_gpu:
            return original(module, *args, **kwargs)
        name_modules(module)
        loops.before_model(module)
        args = changes.before_model(module, args)
    name = _names.get(module)
    if name is None:
        name = calls[-1].name if calls else type(module).__name__
    elif calls and module._modules and name not in _blocks:
        _blocks.add(name)
        recorder.send({"type": "block", "name": name})
    with sites.inside(module, name):
        result = changes.call(original, module, name, args, kwargs)
    if is_model:
        name_modules(module)  # Lazy modules have their weights only now.
        if torch.is_grad_enabled():
            recorder.send({"type": "saved"})
    return result


def _make_module(original: Function, module: Any, *args: Any, **kwargs: Any) -> None:
    original(module, *args, **kwargs)
    with contextlib.suppress(TypeError, AttributeError):  # A module may hash by fields that it has not set yet.
        sites.made_at[module] = "".join(sites.lines()[:1])


def _move_module(original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
    global _moving
    _moving += 1
    try:
        result = original(module, *args, **kwargs)
    finally:
        _moving -= 1
    if not _moving:
        name_modules(module)
    return result


def _label_gradients() -> None:
    weights = [parameter for model in _models for parameter in model.parameters()]
    weights += [p for optimizer in _optimizers for group in optimizer.param_groups for p in group["params"]]
    with plain():
        recorder.label("gradients", [weight.grad for weight in weights if weight.is_leaf])


class _Engine:
    """Stands before autograd's engine, which Tensor.backward reaches with the top layer switched off."""

    def __init__(self, engine: Any) -> None:
        self._engine = engine

    def __getattr__(self, name: str) -> Any:
        return getattr(self._engine, name)

    def run_backward(self, *args: Any, **kwargs: Any) -> Any:
        outermost = recorder.phase != "backward"
        if outermost:
            loops.before_backward()
            changes.leave_forward()
        recorder.send({"type": "saved"})
        calls, sites.running.calls = sites.running.calls, []
        try:
            with _phase("backward"), devices.shown():
                return self._engine.run_backward(*args, **kwargs)
        finally:
            sites.running.calls = calls
            if outermost:
                _label_gradients()


def _step(original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
    if recorder.phase == "optimizer":
        return original(optimizer, *args, **kwargs)
    loops.before_step(optimizer)
    changes.leave_forward()
    with _phase("optimizer"):
        result = original(optimizer, *args, **kwargs)
    recorder.label("parameters", [p for group in optimizer.param_groups for p in group["params"]])
    recorder.label("optimizer_state", tensors(list(optimizer.state.values())))
    loops.after_step(optimizer)
    return result


_watched: set[type] = set()


def _make_optimizer(original: Function, optimizer: Any, *args: Any, **kwargs: Any) -> None:
    original(optimizer, *args, **kwargs)
    if type(optimizer) not in _watched:
        _watched.add(type(optimizer))
        patch(type(optimizer), "step")(_step)
    _optimizers.add(optimizer)
    loops.optimizer_made(optimizer)


def _make_loader(original: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
    original(loader, *args, **kwargs)
    loader.pin_memory = False
    changes.resize_batches(loader)


def _next_batch(original: Function, batches: Any) -> Any:
    if threading.current_thread() is not threading.main_thread():
        return original(batches)
    loop, got_one = loops.before_batch(), False
    try:
        batch = original(batches)
        got_one = True
        return batch
    finally:
        loops.after_batch(loop, got_one)


def _start_thread(original: Function, thread: Any) -> None:
    with devices.Mode(), dispatch.Mode():
        original(thread)


def install() -> None:
    module, loading = torch.nn.Module, torch.utils.data.dataloader
    patch(module, "__call__")(_call_module)
    patch(module, "__init__")(_make_module)
    patch(module, "_apply")(_move_module)
    patch(torch.optim.Optimizer, "__init__")(_make_optimizer)
    patch(loading.DataLoader, "__init__")(_make_loader)
    patch(loading._BaseDataLoaderIter, "__next__")(_next_batch)
    patch(threading.Thread, "_bootstrap_inner")(_start_thread)
    variable = torch.autograd.Variable
    variable._execution_engine = _Engine(variable._execution_engine)

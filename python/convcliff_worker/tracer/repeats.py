"""Repeats a layer's call without running it, as inference on hundreds of like tiles asks for.

These functions of PyTorch's are several operators each, and run none of the user's code. With no gradient to record,
what one allocates and frees follows from its arguments' forms and a few switches. So its events are noted once, and
sent again for each equal call. Whatever is out of the ordinary runs as usual.
"""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.sites import KNOWS_NODES, Stack

from . import autocast, convolution
from .forms import Form, form_of, is_tight
from .storages import Storage
from .trace import Trace

_NAMES = """conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear
    batch_norm group_norm instance_norm layer_norm"""
LAYERS = {getattr(torch.nn.functional, name) for name in _NAMES.split()} if KNOWS_NODES else set()

_PLAIN_TENSORS = (torch.Tensor, torch.nn.Parameter)
_PLAIN_VALUES = {int, float, bool, str, type(None)}
_OWN_KEYS = {"type", "name", "phase", "site", "new", "kind"}


class _Operator(NamedTuple):
    name: str
    new: list[tuple[int, int]]  # The id that each storage had, and its size.
    kind: str
    details: dict[str, Any]
    freed: list[int]  # After it.


class _Recording(NamedTuple):
    operators: list[_Operator]
    result: Form
    result_id: int


def _key_of_arguments(trace: Trace, values: list[Any]) -> tuple[Any, ...] | None:
    """Returns None unless all are plain, and the first is a tensor whose contents are unknown."""
    key: list[Any] = []
    for value in values:
        kind = type(value)
        if kind in _PLAIN_TENSORS:
            storage = trace.storages.find(value)
            if storage is None or not storage.on_gpu or (not key and storage.value is not None):
                return None
            cast = value.requires_grad and (value.is_leaf, value._is_view(), id(value) in trace.weight_casts)
            key.append((value.size(), value.stride(), value.dtype, cast, storage.kind, storage.value is None))
        elif key and (kind in _PLAIN_VALUES or (kind in (tuple, list) and all(type(n) is int for n in value))):
            key.append(tuple(value) if kind is list else (kind, value))
        else:
            return None
    return tuple(key)


def _key(trace: Trace, function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    arguments = _key_of_arguments(trace, [*args, *kwargs.values()])
    thread = trace.thread
    casts = thread.autocast and (autocast.lower_dtype(), torch.is_autocast_cache_enabled())
    switches = convolution.surroundings(trace), os.environ.get("DISABLE_ADDMM_CUDA_LT"), casts, thread.kind
    return arguments and (function, arguments, tuple(kwargs), switches, torch.is_inference_mode_enabled())


def _recording_of(trace: Trace, events: list[dict[str, Any]], result: Any) -> _Recording | None:
    """Returns None unless the events are all the call's own, and leave nothing behind but its result."""
    operators: list[_Operator] = []
    alive: set[int] = set()
    for event in events:
        if event["type"] == "op":
            new = [(storage["id"], storage["bytes"]) for storage in event.get("new", ())]
            details = {key: value for key, value in event.items() if key not in _OWN_KEYS}
            operators.append(_Operator(event["name"], new, event.get("kind", ""), details, []))
            alive.update(number for number, _ in new)
        elif alive.issuperset(event["ids"]):
            operators[-1].freed.extend(event["ids"])
            alive.difference_update(event["ids"])
        else:
            return None
    storage = trace.storages.find(result) if type(result) is torch.Tensor else None
    if storage is None or alive != {storage.id} or storage.value is not None or not is_tight(result, storage.size):
        return None
    return _Recording(operators, form_of(result), storage.id)


def _repeat(trace: Trace, recording: _Recording, stack: Stack) -> Any:
    guard = torch._C._DisableTorchDispatch()
    result = recording.result.make()
    del guard
    storages = trace.storages
    made: dict[int, Any] = {}
    for operator in recording.operators:
        trace.send_frees()
        new: list[Storage] = []
        for number, size in operator.new:
            made[number] = storages.follow(result, True) if number == recording.result_id else storages.invent(size)
            new.append(made[number])
        trace.send_operator(operator.name, new, operator.kind, operator.details, stack)
        for number in operator.freed:
            storages.release(made[number])
    trace.check_limits()
    return result


def call(trace: Trace, function: Function, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls one of LAYERS, from our function mode."""
    is_watched = torch._C._len_torch_function_stack() or torch._C._len_torch_dispatch_stack() != 1
    if torch.is_grad_enabled() or trace.phase != "forward" or is_watched:
        return function(*args, **kwargs)
    stack = trace.sites.stack()
    with trace.channel.lock:
        with trace.plain():
            key = not stack.may_catch and _key(trace, function, args, kwargs)
            if key and key in trace.known_results:
                return _repeat(trace, trace.known_results[key], stack)
        if not key:
            return function(*args, **kwargs)
        trace.send_frees()
        events: list[dict[str, Any]] = []
        trace.noted = events
        try:
            result = function(*args, **kwargs)
            trace.send_frees()
        finally:
            trace.noted = None
        with trace.plain():
            recording = _recording_of(trace, events, result)
            if recording is not None and key == _key(trace, function, args, kwargs):  # It left its arguments alone.
                trace.known_results[key] = recording
        return result

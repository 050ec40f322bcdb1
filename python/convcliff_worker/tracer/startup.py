"""Installs the tracer in PyTorch."""

from __future__ import annotations

import contextlib
import importlib
import sys
import threading
import warnings
from typing import Any

from convcliff._cliffs import use_rules
from convcliff_worker.runner import distributed, hooks
from convcliff_worker.runner.channel import Channel
from convcliff_worker.runner.patching import Function

from . import autocast, checkpoints, cuda, devices, dispatch, kernels
from .trace import Trace


def _start_thread(trace: Trace, original: Function, thread: Any) -> None:
    with devices.Mode(trace), dispatch.Mode(trace):
        original(thread)


def start(channel: Channel, setup: dict[str, Any]) -> Trace:
    # These look for a real GPU when first imported, and PyTorch imports them on first use.
    for name in ("torch._dynamo", "torch.utils.checkpoint"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    use_rules(*setup["rules"])
    trace = Trace(channel, setup)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in (kernels, autocast, devices, cuda, distributed, checkpoints, hooks):
            part.install(trace)
    trace.patch(threading.Thread, "_bootstrap_inner", _start_thread)
    trace.modules_at_start = set(sys.modules)
    trace.modes = [devices.Mode(trace), dispatch.Mode(trace)]
    for mode in trace.modes:
        mode.__enter__()
    return trace

"""Installs a recording in the user's real PyTorch."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner import distributed, hooks
from convcliff_worker.runner.channel import Channel
from convcliff_worker.runner.errors import BadRequest
from convcliff_worker.runner.patching import patch
from convcliff_worker.runner.pytorch import torch

from .compiling import Compiler
from .recording import Recording


def _refuse_profiler(*_: Any, **__: Any) -> None:
    raise BadRequest("the code starts PyTorch's profiler, which --runner torch needs for itself; switch it off")


def start(channel: Channel, setup: dict[str, Any]) -> Recording:
    recording = Recording(channel, setup)
    try:
        compiler = Compiler(recording)
        hooks.install(recording)
        compiler.install()
        distributed.install(recording)
        recording.start()
    except BaseException as error:
        recording.fail(error)
    patch(torch.autograd.profiler, "_prepare_profiler", _refuse_profiler)
    patch(torch.cuda.memory, "_record_memory_history", lambda *_, **__: None)  # It is on, and must stay so.
    torch.backends.cudnn.enabled = not setup["cudnn_off"]
    return recording

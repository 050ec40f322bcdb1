"""Serves convcliff's requests. A process that has used CUDA cannot fork, so each request loads the subject anew."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from convcliff_worker.runner import hooks, server
from convcliff_worker.runner.channel import Channel
from convcliff_worker.runner.errors import BadRequest
from convcliff_worker.runner.patching import patch
from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.script import Script
from convcliff_worker.runner.target import Target
from convcliff_worker.tracer import distributed

from .compiling import Compiler
from .recording import Recording


def _refuse_profiler(*_: Any, **__: Any) -> None:
    raise BadRequest("the code starts PyTorch's profiler, which --runner torch needs for itself; switch it off")


def _install(recording: Recording) -> None:
    compiler = Compiler(recording)
    hooks.install(recording)
    compiler.install()
    like_a_trace: Any = recording
    distributed.install(like_a_trace)
    recording.start()
    patch(torch.autograd.profiler, "_prepare_profiler", _refuse_profiler)
    patch(torch.cuda.memory, "_record_memory_history", lambda *_, **__: None)  # It is on, and must stay so.


def _answer(channel: Channel, setup: dict[str, Any], request: dict[str, Any]) -> NoReturn:
    channel.claim()
    is_extra = request.get("quiet")  # It tries a remedy.
    recording = Recording(channel, {**setup, "snapshot": setup["snapshot"] and not is_extra})
    try:
        _install(recording)
        torch.backends.cudnn.enabled = not setup["cudnn_off"]
        torch.manual_seed(0)
        subject = Target(recording, setup) if setup.get("model") else Script(recording, setup)
    except BaseException as error:
        recording.fail(error)
    server._answer(recording, subject, request)


def serve() -> NoReturn:
    channel = Channel()
    setup = channel.receive()
    sys.path[0] = os.getcwd()
    sys.argv = [setup["model"]["source"]] if setup.get("model") else sys.argv[:1]
    faulthandler.enable(all_threads=False)
    channel.send("end")
    channel.flush()
    for request in iter(channel.receive, None):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Libraries' idle threads are no danger here.
            child = os.fork()
        if child == 0:
            _answer(channel, setup, request)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        channel.send("exit", text=signal.Signals(-code).name if code < 0 else f"status {code}")
        channel.flush()
    os._exit(0)

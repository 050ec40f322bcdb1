"""Loads the model once, and then forks for each request, which spares importing PyTorch again."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import os
import signal
import sys
from typing import Any, Callable, Iterator, NoReturn

from convcliff._cliffs import use_rules

from .channel import Channel, fork
from .pytorch import torch
from .run import Run, flush_output
from .script import Script
from .target import Target

Start = Callable[[Channel, "dict[str, Any]"], Run]


def _load(start: Start, channel: Channel, setup: dict[str, Any]) -> tuple[Run, Script | Target]:
    run = start(channel, setup)
    gc.freeze()
    gc.enable()
    try:
        torch.manual_seed(0)
        return run, Target(run, setup) if setup.get("model") else Script(run, setup)
    except BaseException as error:
        run.fail(error)


@contextlib.contextmanager
def _output_for(request: dict[str, Any]) -> Iterator[None]:
    """A block whose output is dropped if the request is quiet."""
    saved = {stream: os.dup(stream) for stream in (1, 2) if request.get("quiet")}
    with open(os.devnull, "wb") as nowhere:
        for stream in saved:
            os.dup2(nowhere.fileno(), stream)
    yield
    flush_output()
    for stream, copy in saved.items():
        os.dup2(copy, stream)
        os.close(copy)


def _preload(run: Run, script: Script, request: dict[str, Any]) -> None:
    """Returns if this process, with the script's imports done, is to serve from now on. See trace/preload.go."""
    gc.disable()
    run.files.start_run()
    if not script.preload(request) or not run.channel.ask("end"):
        flush_output()
        os._exit(0)
    gc.freeze()
    gc.enable()


def _answer(run: Run, subject: Script | Target, request: dict[str, Any], setup: dict[str, Any]) -> NoReturn:
    try:
        if request["rules"]:
            setup["rules"] = request["rules"]  # For child processes.
            use_rules(*setup["rules"])
        run.files.start_run()
        run.raises_oom = not request.get("grants_all")
        run.children.start_as_first(setup, request)
        subject.execute(request)
        run.children.wait()
    except BaseException as error:
        run.fail(error)
    run.finish()


def serve(start: Start, loads_once: bool) -> NoReturn:
    """Serves convcliff. start gets its first message, and returns the run that watches the user's code.

    A process that has used CUDA cannot fork, so without loads_once each request loads the subject anew.
    """
    channel = Channel()
    setup = channel.receive()
    sys.path[0] = os.getcwd()
    sys.argv = [setup["model"]["source"]] if setup.get("model") else sys.argv[:1]
    faulthandler.enable(all_threads=False)
    loaded = _load(start, channel, setup) if loads_once else None
    working_folder = os.getcwd()
    gc.freeze()
    gc.enable()
    channel.send("end")
    while True:
        channel.flush()
        flush_output()
        request = channel.receive()
        if request is None:
            os._exit(0)
        if request.get("branch"):
            channel.branch(request["branch"])
            continue
        child = fork()
        if child == 0:
            channel.claim()
            os.chdir(working_folder)  # The sandbox has new copies for each run, and we are still in the old ones.
            run, subject = loaded or _load(start, channel, setup)
            with _output_for(request):
                if isinstance(subject, Script) and request.get("preload"):
                    _preload(run, subject, request)
                    continue
                _answer(run, subject, request, setup)
        setup["snapshot"] = False  # Only the first run's is wanted.
        status = os.waitpid(child, 0)[1]
        was_killed = os.WIFSIGNALED(status)
        how = signal.Signals(os.WTERMSIG(status)).name if was_killed else f"status {os.WEXITSTATUS(status)}"
        channel.queue({"type": "exit", "text": how})

"""Sets the tracer up once, and then forks for each trace, which spares importing PyTorch again."""

from __future__ import annotations

import contextlib
import faulthandler
import gc
import importlib
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from convcliff_runner.files import FileGuard

from . import (
    autocast,
    card,
    changes,
    channel,
    checkpoints,
    cuda,
    devices,
    dispatch,
    distributed,
    ending,
    hooks,
    kernels,
    loops,
    recorder,
    sites,
)
from .api import Function, patch, torch
from .loading import BadRequest
from .script import Script
from .target import Target
from .unknown import Untraceable

# PyTorch crashes on popping a mode that only its own stack refers to.
_MODES = devices.Mode(), dispatch.Mode()


def _guard_files(folder: str) -> FileGuard:
    def report(path: str) -> None:
        recorder.send({"type": "file", "name": sites.shorten(path)})

    def keep(files: Any) -> list[str]:
        return list(recorder.ask({"type": "keep?", "files": files})) if channel.is_owner() else []

    guard = FileGuard(folder, report, keep)
    if not guard.install():
        recorder.send({"type": "unconfined"})
    return guard


def _blame_the_caller(original: Function, message: Any, category: Any, path: str, number: int, line: Any = None) -> Any:
    """Formats a warning that PyTorch laid at the tracer's door as the traced line's."""
    if sites.is_ours(path):
        return f"{''.join(sites.lines()[:1]) or 'torch'}: {category.__name__}: {message}\n"
    return original(message, category, path, number, line)


def _install(setup: dict[str, Any]) -> FileGuard:
    # These look for a real GPU when first imported, and PyTorch imports them on first use.
    for name in ("torch._dynamo", "torch.utils.checkpoint"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    card.describe(setup["device"])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for part in (kernels, autocast, devices, cuda, distributed, checkpoints, hooks):
            part.install()
    patch(warnings, "formatwarning")(_blame_the_caller)
    guard = _guard_files(setup["folder"])
    ending.start()
    for mode in _MODES:
        mode.__enter__()
    return guard


def _fail(error: BaseException) -> NoReturn:
    if isinstance(error, BadRequest):
        ending.finish({"error": {"text": str(error)}})
    text = ending.describe(error)
    if loops.is_trained():
        recorder.warn(f"after its steps the script failed, perhaps on a placeholder: {text.splitlines()[-1]}")
        ending.finish({"stopped": "failed after its steps"})
    ending.finish({"error": {"traceback": text, "untraceable": isinstance(error, Untraceable)}})


def _trace(subject: Script | Target, request: dict[str, Any], guard: FileGuard) -> NoReturn:
    channel.claim()
    if request.get("quiet"):
        nowhere = os.open(os.devnull, os.O_WRONLY)
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
    if isinstance(subject, Script):
        guard.start_afresh()
    changes.wanted = request["changes"]
    try:
        subject.run(request)
        if changes.unmatched():
            raise BadRequest(f"cannot checkpoint {changes.unmatched()[0]}: no module of that name was called")
    except BaseException as error:
        _fail(error)
    ending.finish({})


def serve(setup: dict[str, Any]) -> None:
    sys.path[0] = os.getcwd()
    sys.argv = [setup["model"]["source"]] if setup.get("model") else sys.argv[:1]
    faulthandler.enable(all_threads=False)
    guard = _install(setup)
    torch.manual_seed(0)
    try:
        if setup.get("model"):
            torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
        subject = Target(setup) if setup.get("model") else Script(setup)
    except BaseException as error:
        _fail(error)
    gc.freeze()
    recorder.send({"type": "end"})
    while True:
        channel.flush()
        ending.flush_output()
        request = channel.receive()
        if request is None:
            os._exit(0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # Libraries' idle threads are no danger here.
            child = os.fork()
        if child == 0:
            _trace(subject, request, guard)
        status = os.waitpid(child, 0)[1]
        killed = os.WIFSIGNALED(status)
        how = signal.Signals(os.WTERMSIG(status)).name if killed else f"status {os.WEXITSTATUS(status)}"
        channel.send({"type": "exit", "text": how})

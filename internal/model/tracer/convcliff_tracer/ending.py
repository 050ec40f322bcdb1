"""Ends a trace, and says why."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import traceback
from typing import Any, NoReturn

from . import channel, recorder, sites

_CUDA_LIBRARIES = re.compile(rb"lib(?:c10_cuda|torch_cuda|cudart)\.so")
_COMPILERS = ("cupy", "pycuda", "numba.cuda")
_loaded_at_start = set(sys.modules)
_note = ""


def start() -> None:
    """Takes what is loaded now as PyTorch's own."""
    _loaded_at_start.update(sys.modules)


def note(text: str) -> None:
    """Says how the run was cut short, should it then come to its end."""
    global _note
    _note = text


def _name_extensions() -> None:
    """Names compiled modules that use CUDA. Unless they register operators, their calls pass the tracer by."""
    for name, module in list(sys.modules.items()):
        if name in _loaded_at_start or name.startswith("torch."):
            continue
        path = getattr(module, "__dict__", {}).get("__file__") or ""
        uses_cuda = name in _COMPILERS
        if path.endswith(".so"):
            with contextlib.suppress(OSError), open(path, "rb") as file:
                uses_cuda = _CUDA_LIBRARIES.search(file.read(4 << 20)) is not None
        if uses_cuda:
            text = "this module can allocate on the GPU by itself, which is not counted"
            recorder.send({"type": "unseen", "name": name, "reason": "extension", "text": text})


def describe(error: BaseException) -> str:
    """Returns a traceback without the tracer's frames, nor those of the meta kernels that it called."""
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link is not None:
        frames = list(link.stack)
        below = [i for i, frame in enumerate(frames) if sites.is_ours(frame.filename) and frame.name == "_record"]
        frames = frames[: below[0]] if below else frames
        link.stack[:] = [frame for frame in frames if not sites.is_ours(frame.filename) and not _is_plumbing(frame)]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def _is_plumbing(frame: traceback.FrameSummary) -> bool:
    in_torch = f"{os.sep}torch{os.sep}" in frame.filename
    files = ("_compile.py", "eval_frame.py", "overrides.py", "_python_dispatch.py", "_ops.py")
    return frame.filename.startswith("<frozen ") or (
        in_torch and (frame.name in ("_wrapped_call_impl", "_call_impl") or os.path.basename(frame.filename) in files)
    )


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            if stream is not None:
                stream.flush()


def finish(outcome: dict[str, Any]) -> NoReturn:
    """Sends the last event and leaves at once: an exception could be caught, and the script would go on."""
    with channel.lock:
        _name_extensions()
        flush_output()
        recorder.send({"type": "end", "stopped": _note, **outcome})
        channel.flush()
        if "multiprocessing" in sys.modules:
            for worker in sys.modules["multiprocessing"].active_children():
                worker.terminate()
        os._exit(0)

"""Hears from the stand-in for the CUDA runtime, where one is loaded.

It tells of three things, each a dict with a "type":

    plan      cuDNN was told to run a plan. The other keys are those of rehearse.Plan.
    read      The host copied from the GPU, where no kernel has computed anything.
    unknown   Something was asked that only a GPU knows. "name" says what.
"""

from __future__ import annotations

import ctypes
import importlib
import json
import re
from typing import Any, Callable

_process = ctypes.CDLL(None)
_listeners: list[Any] = []  # The stand-in holds only their addresses.


def is_loaded() -> bool:
    return hasattr(_process, "convcliff_rehearsal")


def check(rehearsing: bool) -> None:
    """Raises unless the stand-in is loaded exactly when it should be."""
    if rehearsing and not is_loaded():
        raise RuntimeError(
            "the stand-in for CUDA was not loaded: the Python must keep LD_PRELOAD and LD_LIBRARY_PATH, "
            "and CONVCLIFF_CACHE must be a folder that allows programs"
        )
    if is_loaded() and not rehearsing:
        raise RuntimeError("this process is part of a rehearsal, and so can measure nothing")
    if rehearsing and importlib.import_module("torch").cuda.get_allocator_backend() != "native":
        raise RuntimeError("backend:cudaMallocAsync leaves memory to the driver, and so cannot be rehearsed")


def listen(listener: Callable[[dict[str, Any]], None]) -> None:
    """Has a function called with each message, at once and on the thread concerned."""

    def receive(text: bytes) -> None:
        message = json.loads(text)
        if message["type"] == "plan":
            knobs = ",".join(f"k{kind}={value}" for kind, value in sorted(message.pop("knobs")))
            message["name"] = f"eng{message['engine']}{{{knobs}}}"
        listener(message)

    callback = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(receive)
    _listeners.append(callback)
    _process.convcliff_listen(callback)


def has_kernels(major: int, minor: int) -> bool:
    """Says whether PyTorch has kernels for a compute capability, or PTX to make them from. Launches are not checked."""
    flags = " ".join(importlib.import_module("torch").cuda.get_arch_list())
    for kind, built_major, built_minor in re.findall(r"(sm|compute)_(\d+)(\d)", flags):
        is_earlier = (int(built_major), int(built_minor)) <= (major, minor)
        if is_earlier and (kind == "compute" or int(built_major) == major):
            return True
    return False

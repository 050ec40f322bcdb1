"""Raises out-of-memory in code that is ready to catch it. Elsewhere the request is granted, to learn the whole need."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.pytorch import torch

from .trace import Trace

_MOST_ERRORS_BEFORE_A_STEP = 16


def error_of(trace: Trace, operator: dict[str, Any]) -> str:
    """Returns PyTorch's message if the last operator, whose error the code may catch, does not fit, else "".

    Asking takes longer than tracing, so it is left out for an operator that has fitted beside as much before, and
    for one with no workspace that leaves half of the GPU free. If it fails all the same, the report still has that.
    """
    has_yet_to_step = trace.steps.optimizers and not trace.steps.taken
    skips_every_batch = has_yet_to_step and trace.errors_raised >= _MOST_ERRORS_BEFORE_A_STEP
    if not trace.raises_oom or skips_every_batch:
        return ""
    need = trace.storages.bytes_live + sum(operator.get("copies", ())) + sum(operator.get("scratch", ()))
    key = operator["site"], operator["name"], *(storage["bytes"] for storage in operator.get("new", ()))
    if need <= trace.fitted.get(key, -1) or (need < trace.usable // 2 and "conv" not in operator):
        return ""
    message, trace.usable = trace.channel.ask("fits?")
    trace.errors_raised += bool(message)
    if not message:
        trace.fitted[key] = need
    return str(message)


def error(message: str) -> Exception:
    exception: Exception = torch.cuda.OutOfMemoryError(message)
    return exception

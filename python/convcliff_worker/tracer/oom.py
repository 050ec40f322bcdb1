"""Raises out-of-memory in code that is ready to catch it. Elsewhere the request is granted, to learn the whole need."""

from __future__ import annotations

from convcliff_worker.runner.pytorch import torch

from .trace import Trace

_MOST_ERRORS_BEFORE_A_STEP = 16


def error_of_last_operator(trace: Trace) -> str:
    """Returns PyTorch's message if the last operator, whose error the code may catch, does not fit, else ""."""
    has_yet_to_step = trace.steps.optimizers and not trace.steps.taken
    skips_every_batch = has_yet_to_step and trace.errors_raised >= _MOST_ERRORS_BEFORE_A_STEP
    if not trace.raises_oom or skips_every_batch:
        return ""
    message = str(trace.channel.ask("fits?"))
    trace.errors_raised += bool(message)
    return message


def error(message: str) -> Exception:
    exception: Exception = torch.cuda.OutOfMemoryError(message)
    return exception

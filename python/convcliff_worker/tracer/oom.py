"""Raises out-of-memory in code that is ready to catch it. Elsewhere the request is granted, to learn the whole need."""

from __future__ import annotations

import ast
import functools
import linecache
import re
import sys
import traceback

from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.sites import show_line

from .trace import Trace

_MOST_ERRORS_BEFORE_A_STEP = 16
_ANY_ERROR = re.compile(r"'(RuntimeError|Exception|BaseException)'")
_ONLY_MEMORY = re.compile(r"OutOfMemory|OOM|oom_")


def _may_recover(handler: ast.ExceptHandler) -> bool:
    caught = "'BaseException'" if handler.type is None else ast.dump(handler.type)
    can_leave = any(isinstance(node, (ast.Return, ast.Continue, ast.Break)) for node in ast.walk(handler))
    always_raises = isinstance(handler.body[-1], ast.Raise) and not can_leave
    return bool(_ANY_ERROR.search(caught) or _ONLY_MEMORY.search(caught)) and not always_raises


@functools.lru_cache(maxsize=None)
def _guarded_lines(path: str) -> frozenset[int]:
    """Returns the lines of a file that are in a `try` which may recover from the error."""
    source = "".join(linecache.getlines(path)) if show_line(path, 1) else ""
    if "except" not in source:
        return frozenset()
    try:
        attempts = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try)]
    except SyntaxError:  # The file is not what was compiled.
        return frozenset()
    guarded = [attempt.body for attempt in attempts if any(map(_may_recover, attempt.handlers))]
    return frozenset(line for body in guarded for line in range(body[0].lineno, (body[-1].end_lineno or 0) + 1))


def error_of_last_operator(trace: Trace) -> str:
    """Returns PyTorch's message if the last operator does not fit and the code may catch that, else ""."""
    has_yet_to_step = trace.steps.optimizers and not trace.steps.taken
    skips_every_batch = has_yet_to_step and trace.errors_raised >= _MOST_ERRORS_BEFORE_A_STEP
    if not trace.raises_oom or skips_every_batch:
        return ""
    stack = traceback.walk_stack(sys._getframe())
    if not any(line in _guarded_lines(frame.f_code.co_filename) for frame, line in stack):
        return ""
    message = str(trace.channel.ask("fits?"))
    trace.errors_raised += bool(message)
    return message


def error(message: str) -> Exception:
    exception: Exception = torch.cuda.OutOfMemoryError(message)
    return exception

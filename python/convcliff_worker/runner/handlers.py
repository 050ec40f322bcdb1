"""Finds the lines of the user's code at which an out-of-memory error may be caught."""

from __future__ import annotations

import ast
import linecache
import re

_ANY_ERROR = re.compile(r"'(RuntimeError|Exception|BaseException)'")
_ONLY_MEMORY = re.compile(r"OutOfMemory|OOM|oom_")


def _may_recover(handler: ast.ExceptHandler) -> bool:
    caught = "'BaseException'" if handler.type is None else ast.dump(handler.type)
    can_leave = any(isinstance(node, (ast.Return, ast.Continue, ast.Break)) for node in ast.walk(handler))
    always_raises = isinstance(handler.body[-1], ast.Raise) and not can_leave
    return bool(_ANY_ERROR.search(caught) or _ONLY_MEMORY.search(caught)) and not always_raises


def guarded_lines(path: str) -> frozenset[int]:
    """Returns the lines of a file that are in a `try` which may recover from the error."""
    source = "".join(linecache.getlines(path))
    if "except" not in source:
        return frozenset()
    try:
        attempts = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Try)]
    except SyntaxError:  # The file is not what was compiled.
        return frozenset()
    guarded = [attempt.body for attempt in attempts if any(map(_may_recover, attempt.handlers))]
    return frozenset(line for body in guarded for line in range(body[0].lineno, (body[-1].end_lineno or 0) + 1))

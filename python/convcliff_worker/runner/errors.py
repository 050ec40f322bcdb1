"""Why a run fails, and how that is shown."""

from __future__ import annotations

import os
import traceback

from .sites import is_ours

_PLUMBING_FILES = ("_compile.py", "eval_frame.py", "overrides.py", "_python_dispatch.py", "_ops.py")
_PLUMBING_FUNCTIONS = ("_wrapped_call_impl", "_call_impl")


class BadRequest(Exception):
    """What was asked for cannot be done. The message is enough, with no traceback."""


class Untraceable(Exception):
    """The run cannot go on, although a GPU could."""

    __module__ = "convcliff"


def describe(error: BaseException, cut_at: str) -> str:
    """Returns a traceback without our frames and PyTorch's plumbing, nor what our function cut_at called."""
    summary = traceback.TracebackException.from_exception(error)
    link: traceback.TracebackException | None = summary
    while link is not None:
        cuts = (i for i, frame in enumerate(link.stack) if is_ours(frame.filename) and frame.name == cut_at)
        frames = link.stack[: next(cuts, None)]
        link.stack[:] = [frame for frame in frames if not _is_plumbing(frame)]
        link = link.__cause__ or link.__context__
    return "".join(summary.format()).rstrip()


def _is_plumbing(frame: traceback.FrameSummary) -> bool:
    if f"{os.sep}torch{os.sep}" in frame.filename and not is_ours(frame.filename):
        return frame.name in _PLUMBING_FUNCTIONS or os.path.basename(frame.filename) in _PLUMBING_FILES
    return is_ours(frame.filename) or frame.filename.startswith("<frozen ")

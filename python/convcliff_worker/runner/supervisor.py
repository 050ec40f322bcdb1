"""Ends every process that the user's code started, even one that has left the process group, as a daemon does."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import shutil
import signal
import sys

_SET_CHILD_SUBREAPER = 36  # From linux/prctl.h.


def fork_and_supervise(folder: str) -> None:
    """Returns in a child process. This one waits for the child's end or for SIGTERM, and then clears up.

    That is to end all its descendants, to delete the folder, and to exit as the child did. Only Linux has the means.
    """
    if not sys.platform.startswith("linux"):
        return
    # Orphans among our descendants now become our children.
    ctypes.CDLL(None).prctl(*map(ctypes.c_long, (_SET_CHILD_SUBREAPER, 1, 0, 0, 0)))
    program = os.fork()
    if program == 0:
        return
    signal.signal(signal.SIGTERM, lambda *_: _kill_children())
    ended, status = os.wait()
    while ended != program:
        ended, status = os.wait()
    with contextlib.suppress(ChildProcessError):  # None is left.
        while True:
            _kill_children()
            os.wait()
    shutil.rmtree(folder, ignore_errors=True)
    if os.WIFSIGNALED(status):
        with contextlib.suppress(OSError):  # SIGKILL has no handler to reset.
            signal.signal(os.WTERMSIG(status), signal.SIG_DFL)
        os.kill(os.getpid(), os.WTERMSIG(status))
    os._exit(os.WEXITSTATUS(status))


def _kill_children() -> None:
    for path in glob.glob("/proc/[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError), open(path, "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])  # The name, in brackets, may hold anything.
            if parent == os.getpid():
                os.kill(int(path.split("/")[2]), signal.SIGKILL)

"""Runs an ordinary script, as python would."""

from __future__ import annotations

import os
import runpy
import sys
from typing import Any

from convcliff_worker import adapters

from .changes import Changes
from .errors import BadRequest
from .preload import preload
from .run import Run


class Script:
    def __init__(self, run: Run, setup: dict[str, Any]) -> None:
        self._run = run
        self._command: list[str] = setup["script"]
        run.gpus = setup.get("gpus") or 1
        if setup.get("torchrun"):
            os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE=str(run.gpus), LOCAL_WORLD_SIZE=str(run.gpus))
        run.coverage.install()
        adapters.install(run)

    def preload(self, request: dict[str, Any]) -> bool:
        """Imports the packages with which the script starts. Returns whether runs may be forked from here."""
        self._enter(request)
        return preload(self._command)

    def _enter(self, request: dict[str, Any]) -> None:
        self._command = request.get("script") or self._command
        words = self._command[1:] if self._command[0] == "-m" else self._command
        sys.argv[:] = words  # A preloaded package may have kept this list.
        sys.argv = list(words)
        if self._command[0] != "-m":
            sys.path[0] = os.path.dirname(os.path.realpath(self._command[0]))

    def prepare(self, request: dict[str, Any]) -> None:
        """Is all of `execute` that a child process needs, if it runs no script."""
        run = self._run
        run.steps.limit = request["steps"]
        run.steps.limits_inference = not request.get("whole_inference")
        run.steps.seconds = request["seconds"]
        run.changes = Changes(request["changes"], for_script=True)

    def execute(self, request: dict[str, Any]) -> None:
        run = self._run
        self._enter(request)
        self.prepare(request)
        try:
            self._run_as_main()
        except SystemExit as ended:
            if ended.code not in (None, 0):
                how = f"status {ended.code}" if isinstance(ended.code, int) else f"the message: {ended.code}"
                if run.children.is_child and not run.has_used_gpu():
                    raise
                if not run.steps.is_trained():
                    raise BadRequest(f"the script exited with {how}") from None
                run.channel.warn(f"after its steps, the script exited with {how}")
                run.stop("exited after its steps", ended)

    def _run_as_main(self) -> None:
        if self._command[0] == "-m":
            runpy.run_module(self._command[1], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(self._command[0], run_name="__main__")

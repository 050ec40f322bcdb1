"""Runs an ordinary script, as python would."""

from __future__ import annotations

import os
import runpy
import sys
from typing import Any

from . import changes, distributed, loops, recorder
from .loading import BadRequest


class Script:
    def __init__(self, setup: dict[str, Any]) -> None:
        self.command: list[str] = setup["script"]
        if setup.get("torchrun"):
            distributed.launch()

    def run(self, request: dict[str, Any]) -> None:
        loops.limit = request["steps"]
        changes.ambient_amp = bool(changes.wanted.get("amp"))
        try:
            self._run()
        except SystemExit as ended:
            if ended.code not in (None, 0):
                how = f"status {ended.code}" if isinstance(ended.code, int) else f"the message: {ended.code}"
                if not loops.is_trained():
                    raise BadRequest(f"the script exited with {how}") from None
                recorder.warn(f"after its steps, the script exited with {how}")
        except StopIteration:
            if not loops.has_ended_a_loader():
                raise

    def _run(self) -> None:
        if self.command[0] == "-m":
            sys.argv = self.command[1:]
            runpy.run_module(self.command[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = list(self.command)
            sys.path[0] = os.path.dirname(os.path.realpath(self.command[0]))
            runpy.run_path(self.command[0], run_name="__main__")

"""Builds the convcliff program into the wheel, with Go and a C compiler.

scripts/dist.sh gives a program that it has built and checked, in $CONVCLIFF_WHEEL_PROGRAM, and its platform tag.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class ProgramHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if shutil.which("go") is None:
            sys.exit("Building convcliff needs Go 1.26 and gcc, and `go` is not on PATH. Its wheel needs neither.")
        self._folder = tempfile.mkdtemp(prefix="convcliff-")
        program = os.environ.get("CONVCLIFF_WHEEL_PROGRAM") or self._build_program()
        licenses = os.path.join(self._folder, "licenses")
        subprocess.run(["bash", "scripts/licenses.sh", licenses], cwd=self.root, check=True)
        platform = os.environ.get("CONVCLIFF_WHEEL_PLATFORM") or re.sub(r"[-.]", "_", sysconfig.get_platform())
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["shared_scripts"][program] = "convcliff"
        build_data["extra_metadata"][licenses] = "licenses"

    def _build_program(self) -> str:
        program = os.path.join(self._folder, "convcliff")
        env = dict(os.environ)
        if sys.platform == "linux":
            env["CGO_ENABLED"] = "1"  # With no compiler, Go would silently build a program that cannot load cuDNN.
            # This compiles what a rehearsal loads, so that the wheel needs no compiler.
            subprocess.run(["go", "generate", "./internal/engine/rehearse"], cwd=self.root, env=env, check=True)
        build = ["go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "./cmd/convcliff"]
        subprocess.run(build, cwd=self.root, env=env, check=True)
        return program

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._folder)

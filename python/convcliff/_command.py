"""Finds the convcliff program and runs it. Its errors become exceptions."""

from __future__ import annotations

import contextlib
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple, Sequence

_GATE_FAILED = 3


class Error(Exception):
    """The command failed. The exception's text is the command's message."""

    kind = "failed"  # Or "usage", "bad_input", "interrupted" or "gate".
    exit_code = 1
    log = ""  # What the command and the traced code printed on standard error.


class BadInput(Error, ValueError):
    """An argument or a file is wrong."""


class Output(NamedTuple):
    stdout: str
    log: str
    exit_code: int

    @property
    def failed_gate(self) -> bool:
        return self.exit_code == _GATE_FAILED


def make_error(message: str, kind: str, exit_code: int, log: str) -> Error:
    error = BadInput(message) if kind in ("usage", "bad_input") else Error(message)
    error.kind, error.exit_code, error.log = kind, exit_code, log
    return error


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="convcliff-") as folder:
        yield Path(folder).absolute()


def _places_of_program() -> Iterator[Path]:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("convcliff") or ():
            if file.name == "convcliff":
                yield Path(str(file.locate()))
    yield Path(__file__).parent.parent / "bin" / "convcliff"  # Where `pip install --target` moves it.


def find_program() -> str:
    """Returns the program that $CONVCLIFF_PROGRAM names, or else that came with this package, or else is on PATH."""
    installed = (str(path) for path in _places_of_program() if path.is_file())
    program = shutil.which(os.environ.get("CONVCLIFF_PROGRAM") or next(installed, "convcliff"))
    if program is None:
        raise Error("the convcliff program was not found; install convcliff's wheel, or set CONVCLIFF_PROGRAM to it")
    return program


def run(args: Sequence[str], *, stdin: str = "", env: Mapping[str, str] | None = None, echo: bool = False) -> Output:
    """Runs a command, and raises unless it succeeds or fails a gate. With echo, its log is shown as it comes."""
    command = [find_program(), args[0], "--json-errors", *args[1:]]
    python = os.environ.get("CONVCLIFF_PYTHON") or sys.executable
    environment = {**os.environ, "CONVCLIFF_PYTHON": python, **(env or {})}
    log = []
    # Files cannot fill up as pipes do, so only the log must be read while the command runs.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        with subprocess.Popen(command, stdin=given, stdout=printed, stderr=subprocess.PIPE, env=environment) as process:
            try:
                for line in process.stderr or ():
                    log.append(line.decode(errors="replace"))
                    if echo:
                        sys.stderr.write(log[-1])
            except BaseException:  # Such as a notebook's stop button. The command cleans up after itself.
                process.terminate()
                process.communicate()
                raise
        printed.seek(0)
        output = Output(printed.read().decode(errors="replace"), "".join(log), process.returncode)
    if output.exit_code != 0 and not output.failed_gate:
        raise _error_of(output)
    return output


def _error_of(output: Output) -> Error:
    try:
        reported = json.loads(output.stdout)["error"]
        return make_error(reported["message"], reported["kind"], output.exit_code, output.log)
    except (ValueError, LookupError, TypeError):  # It failed after it had printed its answer, or it was killed.
        message = output.log.strip() or f"convcliff ended with status {output.exit_code}"
        return make_error(message, "failed", output.exit_code, output.log)

"""Starts the tracer in a Python that the traced code has started. `runner.children` is the parent's half.

A script, a module and a worker of multiprocessing are traced from their first line, so that their loops can be
shortened. Any other Python is left alone until it imports PyTorch.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import re
import sys
from typing import Any, Callable

_CODE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
_WORKERS = re.compile(r"from multiprocessing\.(spawn|forkserver) import")


def _import(name: str) -> Any:
    sys.path.insert(0, _CODE)
    try:
        return importlib.import_module("convcliff_worker." + name)
    finally:
        sys.path.remove(_CODE)


class _AfterPyTorch:
    """Calls a function once PyTorch has been imported."""

    def __init__(self, function: Callable[[], object]) -> None:
        self._function = function

    def find_spec(self, module: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(module) if module == "torch" else None
        if spec is not None:
            execute = spec.loader.exec_module

            def execute_and_call(torch: Any) -> None:
                execute(torch)
                self._function()

            spec.loader.exec_module = execute_and_call
        return spec


def _note_doubt(clause: str) -> None:
    with open(os.path.join(os.environ["CONVCLIFF_RUN"], "doubts"), "a", encoding="utf-8") as file:
        file.write(clause + "\n")


def _read_run() -> Any:
    with open(os.path.join(os.environ["CONVCLIFF_RUN"], "run.json"), encoding="utf-8") as file:
        return json.load(file)


def _attach(command: list[str]) -> tuple[Any, Any]:
    """Returns this process's run and its script, or None twice if it cannot be traced."""
    shared = _read_run()
    try:
        channel = _import("runner.channel").Channel(shared["pipes"])
        channel.share(os.environ["CONVCLIFF_RUN"], os.getpid())
        run = _import("tracer.startup").start(channel, shared["setup"])
    except Exception as error:  # Such as a PyTorch that is too old.
        _note_doubt(f"a child process could not be traced ({type(error).__name__})")
        return None, None
    script = _import("runner.script").Script(run, {**shared["setup"], "script": command, "torchrun": False})
    run.children.start_as_child(shared, os.path.basename(command[command[0] == "-m"]) if command else "")
    script.prepare(shared["request"])
    return run, script


def _watch() -> None:
    _import("runner.children").doubt_any_use_of_the_gpu(os.environ["CONVCLIFF_RUN"])


def on_start() -> None:
    """Runs as Python starts, before the code that it was given."""
    if sys.argv[0] == __file__ or not os.path.exists(os.path.join(os.environ["CONVCLIFF_RUN"], "run.json")):
        return
    if not _read_run()["traces"]:
        sys.meta_path.insert(0, _AfterPyTorch(_watch))
        return
    with open("/proc/self/cmdline", "rb") as file:
        words = [os.fsdecode(word) for word in file.read().split(b"\0")[:-1]]
    place = len(words) - len(sys.argv)  # Of the script, the module's name or the code.
    has_pytorch = importlib.util.find_spec("torch") is not None
    is_module = sys.argv[0] == "-m" and words[place - 1] == "-m"
    if has_pytorch and (is_module or os.path.isfile(sys.argv[0])):
        if os.environ.get("LOCAL_RANK", "0") not in ("0", "-1"):
            os._exit(0)  # A job is traced as its first rank alone.
        start = place - is_module
        os.execv(sys.executable, [sys.executable, *words[1:start], __file__, *words[start:]])
    elif has_pytorch and sys.argv[0] == "-c" and _WORKERS.search(words[place]):
        _attach([])
    else:
        sys.meta_path.insert(0, _AfterPyTorch(lambda: _attach([])))


def main() -> None:
    sys.path[0] = os.getcwd()
    run, script = _attach(sys.argv[1:])
    if run is None:
        del os.environ["CONVCLIFF_RUN"]
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    try:
        script.execute(_read_run()["request"])
    except BaseException as error:
        run.fail(error)


if __name__ == "__main__":
    main()

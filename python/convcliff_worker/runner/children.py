"""Follows the traced code into the processes that it starts. `run_child` is the other half.

Each is traced like the first, and sends its events under its own id. The processes of a run share a folder, with what
a new one must know, and the doubts of those that cannot send events. A DataLoader's workers are left alone.
"""

from __future__ import annotations

import atexit
import contextlib
import json
import multiprocessing.connection
import multiprocessing.process
import multiprocessing.queues
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from typing import TYPE_CHECKING, Any

from .patching import Function, patch
from .pytorch import torch
from .sites import running_line

if TYPE_CHECKING:
    from .run import Run

_VARIABLE = "CONVCLIFF_RUN"
_BOOT = os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "boot")
_PYTHON = re.compile(r"\bpython[\d.]*\s|\.py\b")
# With these options Python does not run our sitecustomize.
_ISOLATED_PYTHON = re.compile(r"\bpython[\d.]*(\s+-\w+)*?\s+-[a-zA-Z]*[EIS][a-zA-Z]*\s.*(torch|\.py\b|-m\s)", re.DOTALL)
_CUDA_RUNTIME = re.compile(rb"libcudart\.so|\.nv_fatbin")


def _note_doubt(folder: str, clause: str) -> None:
    with open(os.path.join(folder, "doubts"), "a", encoding="utf-8") as file:
        file.write(clause + "\n")


def doubt_any_use_of_the_gpu(folder: str) -> None:
    """Is for a child that is not traced. PyTorch calls this function before its first work on a GPU."""

    def start_cuda(original: Function) -> None:
        if not torch.cuda.is_initialized():
            _note_doubt(folder, "a child process used the GPU, and was not followed")
        original()

    def look_for_cuda(original: Function) -> bool:
        """A child that is given an environment of its own loses the stand-in, and may go on with the CPU."""
        is_found = bool(original())
        if not is_found and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
            _note_doubt(folder, "a child process looked for the GPU, and was not followed")
        return is_found

    patch(torch.cuda, "_lazy_init", start_cuda)
    patch(torch.cuda, "is_available", look_for_cuda)


def _is_cuda_program(name: str) -> bool:
    with contextlib.suppress(OSError), open(shutil.which(name) or "", "rb") as file:
        return _CUDA_RUNTIME.search(file.read(4 << 20)) is not None
    return False


class Children:
    def __init__(self, run: Run) -> None:
        self.is_child = False
        self.is_bad_fork = False  # Whether this process was forked after its parent had used the GPU.
        self._run = run
        self._folder = ""
        self._name = ""
        self._started: dict[int, str] = {}  # The lines that started the children that have not been waited for.
        self._pythons: list[Any] = []  # Those of them that subprocess started.
        self._starts_worker = False
        self._has_ended = False

    def start_as_first(self, setup: dict[str, Any], request: dict[str, Any]) -> None:
        """Is called in a run's first process, before the user's code."""
        run = self._run
        self._folder = tempfile.mkdtemp(dir=setup["folder"])
        shared = {"setup": setup, "request": {**request, "script": None}, "traces": run.traces_children}
        with open(os.path.join(self._folder, "run.json"), "w", encoding="utf-8") as file:
            json.dump({**shared, "pipes": run.channel.pipes, "mirror": run.files.mirror}, file)
        run.channel.share(self._folder, 0)
        self._install()

    def start_as_child(self, shared: dict[str, Any], name: str) -> None:
        """Is called in a new Python, with what the first process has shared."""
        self._folder = os.environ[_VARIABLE]
        self._run.files.mirror = shared["mirror"]
        self._run.raises_oom = not shared["request"].get("grants_all")
        self._install()
        self._become_child(name)

    def _install(self) -> None:
        self._add_variables(os.environ)
        os.register_at_fork(after_in_child=self._after_fork)
        patch(multiprocessing.process.BaseProcess, "start", self._start_process)
        patch(subprocess.Popen, "__init__", self._start_program)
        patch(os, "waitpid", self._wait)

    def _add_variables(self, environment: Any) -> Any:
        paths = [path for path in environment.get("PYTHONPATH", "").split(os.pathsep) if path and path != _BOOT]
        environment.update({"PYTHONPATH": os.pathsep.join([_BOOT, *paths]), _VARIABLE: self._folder})
        return environment

    # The parent's side.

    def _announce(self, pid: int) -> None:
        self._started[pid] = running_line()
        self._run.channel.send("started", child=pid, text=self._started[pid])
        self._run.channel.flush()

    def _start_process(self, original: Function, process: Any) -> None:
        self._add_variables(os.environ)
        self._starts_worker = getattr(getattr(process, "_target", None), "__name__", "") == "_worker_loop"
        if self._starts_worker and getattr(process, "_start_method", "") != "forkserver":  # That serves others too.
            del os.environ[_VARIABLE]
        try:
            original(process)
            if not self._starts_worker:
                self._announce(process.pid)
        finally:
            self._starts_worker = False
            self._add_variables(os.environ)

    def _start_program(self, original: Function, program: Any, args: Any, *more: Any, **options: Any) -> None:
        if self._run.channel.is_owner() and len(more) < 10:  # The tenth is the environment.
            given = os.environ if options.get("env") is None else options["env"]
            options["env"] = self._add_variables({os.fsdecode(key): os.fsdecode(given[key]) for key in given})
        original(program, args, *more, **options)
        is_line = isinstance(program.args, (str, bytes, os.PathLike))
        line = os.fsdecode(args) if is_line else shlex.join(map(os.fsdecode, args))
        if _ISOLATED_PYTHON.search(line) or _is_cuda_program(line.partition(" ")[0]):
            _note_doubt(self._folder, f"the program started at {running_line()} may use the GPU, and was not followed")
        elif _PYTHON.search(line):
            self._pythons.append(program)
            self._announce(program.pid)

    def _wait(self, original: Function, pid: int, options: int) -> Any:
        ended, status = original(pid, options)
        was_stopped = os.WIFSIGNALED(status) and os.WTERMSIG(status) in (signal.SIGTERM, signal.SIGKILL)
        if self._started.pop(ended, None) is not None and (was_stopped or os.WIFEXITED(status)):
            self._run.channel.send("reaped", child=ended)
        return ended, status

    def wait(self) -> None:
        """Does what Python does once a script has ended: waits for its threads and processes, but for daemons."""
        if self._started and multiprocessing.active_children():
            if "concurrent.futures.process" in sys.modules:
                sys.modules["concurrent.futures.process"]._python_exit()
            for process in multiprocessing.active_children():
                if process.daemon:
                    self._run.channel.send("reaped", child=process.pid)
                elif process.pid in self._started:
                    process.join()

    def note_end(self, has_failed: bool) -> None:
        """Is called as this process ends. It enters in the account what is not known of its children."""
        account, self._has_ended = self._run.account, True
        if has_failed and self.is_child:
            account.doubt("child", f"a child process failed{self._name and ' in ' + self._name}")
        for program in self._pythons:
            if program.poll() is None:
                line = self._started.get(program.pid)
                account.doubt("child", f"the process started at {line} was still running at the end")
        if self._folder and not self.is_child:
            with contextlib.suppress(OSError), open(os.path.join(self._folder, "doubts"), encoding="utf-8") as file:
                for clause in file:
                    account.doubt("child", clause.strip())

    # The child's side.

    def _after_fork(self) -> None:
        run = self._run
        is_followed = run.channel.was_owner_at_fork() and not self._starts_worker
        self._started, self._pythons, self._starts_worker = {}, [], False
        if not is_followed:
            return
        if not run.traces_children:
            doubt_any_use_of_the_gpu(self._folder)
        elif run.has_used_gpu():
            self.is_bad_fork = True
            patch(run.channel, "ask", lambda *_, **__: self.refuse_the_gpu())
        else:
            run.channel.share(self._folder, os.getpid())
            run.channel.send("forked", parent=os.getppid() if self.is_child else 0)
            self._become_child("")

    def refuse_the_gpu(self) -> None:
        """Raises what PyTorch does in a bad fork."""
        _note_doubt(self._folder, "a forked process used the GPU after its parent had, which CUDA refuses")
        raise RuntimeError(
            "Cannot re-initialize CUDA in forked subprocess. "
            "To use CUDA with multiprocessing, you must use the 'spawn' start method"
        )

    def _become_child(self, name: str) -> None:
        if not self.is_child:
            patch(os, "_exit", self._exit)
            atexit.register(self._end)
            patch(multiprocessing.process.BaseProcess, "_bootstrap", self._run_worker)
            patch(multiprocessing.connection.Connection, "_send_bytes", self._send_result)
            patch(multiprocessing.queues.Queue, "put", self._send_result)
        self.is_child, self._name, self._has_ended = True, name, False
        self._run.channel.send("named", name=name)
        self._run.channel.flush()

    def _send_result(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        """A pool's worker is killed once it has answered, so its events go first."""
        if threading.current_thread() is threading.main_thread():
            self._run.channel.send("named", name=self._name)
            self._run.channel.flush()
        return original(*args, **kwargs)

    def _run_worker(self, original: Function, process: Any, *args: Any, **kwargs: Any) -> Any:
        status = original(process, *args, **kwargs)
        if status:
            self._run.account.doubt("child", "a child process failed")
        return status

    def _exit(self, original: Function, status: int) -> None:
        self._end()
        original(status)

    def _end(self) -> None:
        if not self._has_ended and self._run.channel.is_owner():
            with self._run.channel.lock:
                self._run.send_end()

"""Imports the installed packages with which a script starts, once for all of its runs.

None of the user's own code runs here: it is only read, up to the first statement that could change how a package is
imported, such as one that sets an environment variable.
"""

from __future__ import annotations

import ast
import contextlib
import importlib.machinery
import importlib.util
import sys
import threading
from typing import Any, Iterable, Iterator, List

from .pytorch import torch
from .sites import is_installed


class _CannotPass(Exception):
    """What follows must be imported by the script itself."""


class _WatchedArguments(List[str]):
    """Stands for sys.argv, and notes whether more than the script's name was read."""

    were_read = False

    def __getitem__(self, index: Any) -> Any:
        self.were_read |= index != 0
        return super().__getitem__(index)

    def __iter__(self) -> Iterator[str]:
        self.were_read = True
        return super().__iter__()

    def __contains__(self, word: object) -> bool:
        self.were_read = True
        return super().__contains__(word)


def _is_inert(statement: ast.stmt, is_main: bool) -> bool:
    """Says whether a statement only defines names in its own module."""
    if isinstance(statement, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
        return True
    if isinstance(statement, ast.If) and not is_main and "'__main__'" in ast.dump(statement.test):
        return not statement.orelse
    for node in ast.walk(statement):
        changes_another = isinstance(node, (ast.Attribute, ast.Subscript)) and not isinstance(node.ctx, ast.Load)
        if changes_another or isinstance(node, (ast.Call, ast.Import, ast.ImportFrom)):
            return False
    return True


class _Reader:
    def __init__(self) -> None:
        self._read: set[str] = set()

    def read_file(self, path: str, package: str = "", is_main: bool = False) -> None:
        if path in self._read:
            return
        self._read.add(path)
        try:
            with open(path, "rb") as file:
                statements = ast.parse(file.read()).body
        except (OSError, SyntaxError, ValueError):
            raise _CannotPass from None
        for statement in statements:
            if isinstance(statement, ast.Import):
                for alias in statement.names:
                    self.read_module(alias.name)
            elif isinstance(statement, ast.ImportFrom):
                name = importlib.util.resolve_name("." * statement.level + (statement.module or ""), package)
                self.read_module(name, [alias.name for alias in statement.names])
            elif not _is_inert(statement, is_main):
                raise _CannotPass

    def read_module(self, name: str, members: Iterable[str] = (), is_main: bool = False) -> None:
        """Imports an installed module. One of the user's is read, after the packages that it is in."""
        top, *inner = name.split(".")
        spec = importlib.util.find_spec(top)
        if spec is None:
            raise _CannotPass
        place = next(iter(spec.submodule_search_locations or [spec.origin or ""]))
        if not is_main and (spec.origin in ("built-in", "frozen") or is_installed(place + "/")):
            __import__(name, fromlist=list(members))
            return
        for part in inner:
            self._read_spec(spec)
            spec = _inside(spec, part)
            if spec is None:
                raise _CannotPass
        self._read_spec(spec, is_main)
        for member in members:
            self._read_spec(_inside(spec, member), is_main)

    def _read_spec(self, spec: Any, is_main: bool = False) -> None:
        if spec is not None and spec.has_location:
            self.read_file(spec.origin, spec.parent, is_main)


def _inside(package: Any, name: str) -> Any:
    folders = list(package.submodule_search_locations or ())
    return importlib.machinery.PathFinder.find_spec(f"{package.name}.{name}", folders)


def preload(command: list[str]) -> bool:
    """Imports what a script's command line would. Returns whether runs may be forked from this process."""
    arguments = sys.argv = _WatchedArguments(sys.argv)
    threads, cores = threading.active_count(), torch.get_num_threads()
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    try:
        with contextlib.suppress(_CannotPass):
            if command[0] == "-m":
                _Reader().read_module(command[1], ["__main__"], is_main=True)
            else:
                _Reader().read_file(command[0], is_main=True)
    except (Exception, SystemExit):  # The script will meet that itself, with its own traceback.
        return False
    torch.set_num_threads(cores)
    return not arguments.were_read and threading.active_count() == threads

"""Shortens a script's training loops, so that what follows them is run, and says what still was not."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib.machinery
import operator
import re
import runpy
import types
from typing import Any, Iterable

from .channel import Channel
from .patching import Function, patch
from .rewrite import HOOK, LateBranch, Rewriter, Sequel
from .sites import Sites, is_installed, show_line
from .steps import Steps

# A package is rewritten only where it has a training loop, since compiling all of it would take minutes.
_TRAINING_LOOP = re.compile(rb"for epoch in ")
_COMPILES_BYTECODE = re.compile(rb"^\s*(from|import) numba", re.MULTILINE)


class Coverage:
    """Is called by rewritten code. Lines, and loops, are named as in "train.py:12"."""

    def __init__(self, channel: Channel, sites: Sites, steps: Steps) -> None:
        self._channel, self._sites, self._steps = channel, sites, steps
        self._reached: set[str] = set()
        self.reach = self._reached.add
        self._sequels: dict[str, list[Sequel]] = {}  # By the file's path.
        self._late_branches: list[LateBranch] = []
        self._steps_at_entry: dict[str, dict[int, int]] = {}
        self._training_loops = {""}
        self._came_due: set[str] = set()

    def __reduce__(self) -> Any:
        """A function that is pickled whole, as by joblib, takes along a stand-in that changes nothing."""
        inert = {"reach": bool, "enter": bool, "ends": callable, "is_due": operator.itemgetter(0)}
        return types.SimpleNamespace, (), inert

    def install(self) -> None:
        setattr(builtins, HOOK, self)
        patch(importlib.machinery.SourceFileLoader, "get_code", self._load)
        vars(runpy)["compile"] = lambda source, path, mode: self._compile(source, path) or compile(source, path, mode)

    def _load(self, original: Function, loader: Any, name: str) -> Any:
        is_foreign = not show_line(loader.path, 1)
        code = None if is_foreign else self._compile(loader.get_data(loader.path), loader.path)
        return code or original(loader, name)

    def _compile(self, source: bytes, path: str) -> types.CodeType | None:
        """Returns a file's code rewritten, or None if it is to be left alone."""
        if (is_installed(path) and not _TRAINING_LOOP.search(source)) or _COMPILES_BYTECODE.search(source):
            return None
        rewriter = Rewriter(show_line(path, 1).rpartition(":")[0])
        with contextlib.suppress(SyntaxError, RecursionError):  # Python then reports what is wrong in its own way.
            module = ast.parse(source, path)
            rewriter.rewrite(module)
            if not is_installed(path):
                self._sequels[path] = rewriter.sequels
                self._late_branches += rewriter.late_branches
            return compile(module, path, "exec", dont_inherit=True)
        return None

    def enter(self, loop: str) -> None:
        self._reached.add(loop)
        self._steps_at_entry[loop] = self._steps.counts()

    def _trains(self, loop: str) -> bool:
        if loop not in self._training_loops and self._steps.taken_since(self._steps_at_entry[loop]):
            self._training_loops.add(loop)
        return loop in self._training_loops

    def ends(self, loop: str) -> bool:
        """Is asked before each turn of a loop."""
        return self._trains(loop) and self._steps.ends_loop(self._steps_at_entry[loop])

    def is_due(self, test: tuple[Any, str, str]) -> Any:
        """Returns a periodic test's outcome, given with its line and loop. Near the last step, each is true once."""
        outcome, line, loop = test
        if line in self._came_due or self._sites.thread.calls or not self._steps.is_near_end():
            return outcome
        if not isinstance(outcome, bool) or not self._trains(loop):
            return outcome
        self._came_due.add(line)
        if not outcome:
            self._channel.send("early", name=line)
        return True

    def unreached(self, stack: Iterable[tuple[types.FrameType, int]]) -> list[str]:
        """Returns the first line of each stretch of the user's code that was cut off, given where the run stopped."""
        starts = [
            sequel.following
            for frame, number in stack
            for sequel in self._sequels.get(frame.f_code.co_filename, [])
            if sequel.first <= number <= sequel.last
        ]
        for branch in self._late_branches:
            if branch.test in self._reached and branch.loop in self._training_loops:
                starts.append(branch.start)
        return sorted(set(starts) - self._reached, key=_in_order)


def _in_order(line: str) -> tuple[str, int]:
    path, _, number = line.rpartition(":")
    return path, int(number)

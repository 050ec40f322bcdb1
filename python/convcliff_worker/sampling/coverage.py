"""Hears from the rewritten code as it runs, and says at the end which of the user's code a real run may also reach."""

from __future__ import annotations

import ast
import builtins
import collections
import contextlib
import importlib.machinery
import itertools
import operator
import re
import runpy
import sys
import threading
import traceback
import types
import weakref
from typing import TYPE_CHECKING, Any, Iterable, Iterator

from convcliff_worker.runner.patching import Function, patch
from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.sites import is_installed, show_line

from . import frames
from .expressions import last_name
from .flow import Flow
from .foresight import Forecast, Sample, Use
from .forloop import ForLoop
from .loop import Loop, Record, Records
from .outline import Outline, Statement
from .progress import Place
from .rewrite import HOOK, is_to_rewrite, rewrite
from .source import Source

if TYPE_CHECKING:
    from convcliff_worker.runner.run import Run

_STOPS = re.compile(r"stop|terminate|cancel|prune|interrupt", re.IGNORECASE)
_MOST_OBSERVATIONS = 20_000  # Between two turns that run a model. It spares code that only computes on the host.
_DEEPEST_LOGGER = 8  # In frames.


class _Thread(threading.local):
    def __init__(self) -> None:
        self.loops: list[tuple[Loop, int]] = []  # The running ones, outermost first, each with its frame's id.
        self.last: Statement | None = None
        self.is_suspended = False


class _Suspension:
    def __init__(self, thread: _Thread) -> None:
        self._thread = thread

    def __enter__(self) -> None:
        self._before, self._thread.is_suspended = self._thread.is_suspended, True

    def __exit__(self, *_: Any) -> None:
        self._thread.is_suspended = self._before


class Coverage:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.reached: dict[int, None] = {}  # The statements' numbers, in the order in which they first ran.
        self._is_set_up = False  # Whether a turn has run on the GPU, or a placeholder was handed out.
        self._late: set[int] = set()  # The statements that have run since.
        self.has_overflowed = False  # Then no more turns will make the run fit, and loops make for their ends.
        self._outline = Outline()
        self._followed: tuple[str, ...] = ()
        self.counted_files: tuple[str, ...] = ()  # An adapter has seen to it that no placeholder ends a loop in these.
        self._thread = _Thread()
        self._records: dict[int, Records] = collections.defaultdict(lambda: Records(Record(), Record()))
        self._flow: Flow | None = None
        self._observations = 0
        self._reading: set[Statement] = set()  # Those that were handed a placeholder.
        self._guessing: set[Statement] | None = None  # Those, and all that have used what they give.
        self.array_readers: set[Statement] = set()  # Those that were handed one as an array of NumPy's.
        self._array_users: set[Statement] | None = None  # Those, and all that use what they give.
        self._skipped: set[Statement] = set()  # Those in turns that were not run.
        self._unforeseen: set[Statement] = set()
        self._misjudged: set[Statement] = set()  # Of those, the ones that a turn after a skip has shown to be so.
        self._source_of: weakref.WeakKeyDictionary[Any, Source] = weakref.WeakKeyDictionary()
        self._sources: list[Source] = []  # With those whose loaders are gone.

    def __reduce__(self) -> Any:
        """A function that is pickled whole, as by joblib, takes along a stand-in that changes nothing."""
        inert = {"reach": callable, "each": operator.itemgetter(0), "goes_on": bool, "begins": bool, "leave": bool}
        return types.SimpleNamespace, (), inert

    def install(self) -> None:
        setattr(builtins, HOOK, self)
        patch(importlib.machinery.SourceFileLoader, "get_code", self._load)
        vars(runpy)["compile"] = lambda source, path, mode: self._compile(source, path) or compile(source, path, mode)

    def follow(self, *files: str) -> None:
        """Has an installed package's files, named as in "package/trainer.py", sampled like the user's own."""
        self._followed += tuple("/" + file for file in files)

    def _load(self, original: Function, loader: Any, name: str) -> Any:
        is_foreign = not show_line(loader.path, 1)
        code = None if is_foreign else self._compile(loader.get_data(loader.path), loader.path)
        return code or original(loader, name)

    def _compile(self, source: bytes, path: str) -> types.CodeType | None:
        """Returns a file's code rewritten, or None if it is to be left alone."""
        if not is_to_rewrite(source, path, self._followed):
            return None
        with contextlib.suppress(SyntaxError, RecursionError):  # Python then reports what is wrong in its own way.
            # The outline keeps its own tree, since it reads expressions when they are first needed.
            outlined, module = ast.parse(source, path), ast.parse(source, path)
            self._outline.add(outlined, path, show_line(path, 1).rpartition(":")[0], is_installed(path))
            pairs = zip(ast.walk(outlined), ast.walk(module))
            rewrite(
                module, {twin: self._outline.of_node[node] for node, twin in pairs if node in self._outline.of_node}
            )
            return compile(module, path, "exec", dont_inherit=True)
        return None

    # What rewritten code calls. Each is given a statement's number.

    def reach(self, number: int) -> None:
        self.reached[number] = None
        if self._is_set_up and number not in self._late:
            self._late.add(number)
            self._guessing = None
        thread = self._thread
        if thread.loops and not thread.is_suspended:
            statement = thread.last = self._outline.statements[number - 1]
            loop, test = thread.loops[-1][0], statement.parent
            loop.executed.add(statement)
            if test is not None and statement.previous is None and test in loop.chosen:
                loop.chosen[test] = number
            if isinstance(statement.node, (ast.If, ast.IfExp)):
                loop.chosen[statement] = 0
            if (statement.watches or statement.advances) and not isinstance(statement.node, ast.While):
                self._observe(statement, sys._getframe(1))

    def each(self, iterable_and_number: tuple[Any, int]) -> Any:
        iterable, number = iterable_and_number
        if not self._is_sampling():
            return iterable
        loop = ForLoop(self, self._outline.statements[number - 1], self._records[number], iterable)
        self._thread.loops.append((loop, id(sys._getframe(1))))
        return loop

    def goes_on(self, number: int) -> bool:
        frame = sys._getframe(1)
        loop = self._running(number, frame)
        if loop is None:
            if not self._is_sampling():
                return True
            loop = Loop(self, self._outline.statements[number - 1], self._records[number])
            self._thread.loops.append((loop, id(frame)))
        if not loop.goes_on():
            return False
        loop.executed.add(loop.statement)
        self._observe(loop.statement, frame)
        return True

    def begins(self, number: int) -> None:
        loop = self._running(number, sys._getframe(1))
        if loop is not None:
            loop.begins()

    def leave(self, number: int) -> None:
        frame, thread = sys._getframe(1), self._thread
        loop = self._running(number, frame)
        if loop is not None:
            thread.loops.pop()
            is_guess = bool(self._reading) and loop.laps.is_active() and self._is_ended_by_a_guess(loop, frame)
            loop.finish(thread.loops[-1][0] if thread.loops else None, is_guess)

    def _is_ended_by_a_guess(self, loop: Loop, frame: types.FrameType) -> bool:
        """Is for a loop that is being left. A package's early stopping raises an exception, or sets a flag."""
        error, last = sys.exc_info()[0], self._thread.last
        if error is not None and _STOPS.search(error.__name__) and error is not StopIteration:
            return True
        is_counted = loop.statement.line.rpartition(":")[0] in self.counted_files
        if loop.is_turning:
            tests = list(last.guards()) if last is not None and last.is_jump() else []
            are_trusted = is_counted
        else:  # One that has skipped turns has come to the end that was foreseen.
            tests = [loop.statement] if loop.statement.is_choice() and not loop.has_skipped else []
            are_trusted = loop.statement.is_installed
        flags = [leaf for test in tests for watch in test.watches for leaf in watch.leaves]
        with self.suspended(), frames.variables(frame) as local:
            raised = {last_name(flag) for flag in flags if frames.value_of(flag, local, frame) is True}
        stops = set(filter(_STOPS.search, raised))
        # A flag says more than the object that holds it, which any made-up score may have passed through.
        others = [test for test in tests if stops.isdisjoint(test.sufficient_flags())]
        is_guessed = not are_trusted and not self._guessed().isdisjoint(others)
        return is_guessed or not all(self._is_really_raised(flag, is_counted) for flag in stops)

    def _is_really_raised(self, attribute: str, is_counted: bool) -> bool:
        setters = [s for s in self._ran_late() if "." + attribute in s.writes and not s.clears_a_flag()]
        return bool(setters) and (is_counted or all(map(self.is_real, setters)))

    def _is_sampling(self) -> bool:
        return not self._thread.is_suspended and not self.run.sites.thread.calls

    def _running(self, number: int, frame: types.FrameType) -> Loop | None:
        loop, frame_id = self._thread.loops[-1] if self._thread.loops else (None, 0)
        return loop if loop is not None and (loop.statement.number, frame_id) == (number, id(frame)) else None

    def _observe(self, statement: Statement, frame: types.FrameType) -> None:
        """Notes the values that a statement is about to use, the first time in a turn that a line leads to it."""
        loop, caller = self._thread.loops[-1][0], frame.f_back.f_lineno if frame.f_back else 0
        if not loop.is_observed or self._observations > _MOST_OBSERVATIONS:
            return
        # One line of a logger may add to several lists, and which one is decided further up the stack.
        callers = itertools.islice(traceback.walk_stack(frame), _DEEPEST_LOGGER if statement.advances else 2)
        way = statement, *(line for _, line in callers)
        if way in loop.observed:
            return
        loop.observed.add(way)
        self._observations += 1
        with self.suspended(), frames.variables(frame) as local:
            for watch in statement.watches:
                values = tuple([frames.value_of(leaf, local, frame) for leaf in watch.leaves])
                if any(map(frames.is_number, values)):
                    known = [frames.copied(value) if frames.is_plain(value) else frames.MISSING for value in values]
                    loop.foresight.add(Use(statement, watch, caller), loop.number, Sample(tuple(known)))
                if any(isinstance(value, torch.Tensor) for value in values) and watch.tests_values:
                    self._unforeseen.add(statement)
            place = Place(statement, frame, local) if statement.advances else None
        if place is not None:
            with self.suspended():
                for running, _ in self._thread.loops:
                    running.progress.add(place, running.number)

    # What the loops, and the rest of the run, tell and ask.

    def suspended(self) -> _Suspension:
        """Returns a block, such as the making of a batch, that is no part of any turn."""
        return _Suspension(self._thread)

    def source_of(self, loader: Any) -> Source:
        if loader not in self._source_of:
            self._source_of[loader] = Source(self.run, loader)
            self._sources.append(self._source_of[loader])
        return self._source_of[loader]

    def draw(self, loader: Any, batch: Any) -> Any:
        """Is given each batch that a DataLoader has made, and returns the one that the script is to get."""
        source = self.source_of(loader)
        if self._thread.loops:
            self._thread.loops[-1][0].drawn.append(source)
        return source.draw(batch)

    def note_turn(self, live_bytes: int) -> None:
        self.has_overflowed = self.has_overflowed or live_bytes > self.run.capacity
        self._observations, self._is_set_up = 0, True
        self.run.steps.note_turn()

    def note_placeholder(self) -> None:
        """Is called when the running code is handed a made-up value."""
        stack = traceback.walk_stack(sys._getframe())
        # What a module reads reaches its caller only through tensors, and reading those is noted in its turn.
        inside_module = itertools.takewhile(lambda entry: entry[0].f_code.co_name != "_call_impl", stack)
        is_inside_a_call = False
        for entry in inside_module:
            statements = list(self._on_stack([entry]))
            for statement in statements:
                is_beside_the_call = is_inside_a_call and isinstance(statement.node, ast.expr) and not statement.calls
                if statement not in self._reading and not is_beside_the_call:
                    self._reading.add(statement)
                    self._guessing, self._is_set_up = None, True
            is_inside_a_call = is_inside_a_call or bool(statements)

    def note_made_up_array(self) -> None:
        readers = set(self._on_stack(traceback.walk_stack(sys._getframe())))
        if not readers <= self.array_readers:
            self.array_readers |= readers
            self._array_users = None

    def _using_arrays(self) -> set[Statement]:
        flow = self.flow()
        if self._array_users is None:
            self._array_users = {s for s in flow.handling(self.array_readers) if not s.is_installed}
        return self._array_users

    def uses_made_up_array(self) -> bool:
        """Says whether the innermost of the user's running statements may have such an array, or one made from it."""
        if not self.array_readers or self._thread.is_suspended:
            return False
        stack = traceback.walk_stack(sys._getframe())
        innermost = itertools.islice((entry for entry in stack if not is_installed(entry[0].f_code.co_filename)), 1)
        return not self._using_arrays().isdisjoint(self._on_stack(innermost))

    def note_skipped(self, executed: set[Statement], unforeseen: list[Statement]) -> None:
        """Is called when a loop skips turns, with its statements, and those whose values could not be foreseen."""
        self._unforeseen.update(unforeseen)
        flow = self.flow()
        choosers = {s for s in executed - self._skipped if not s.is_installed and flow.draws_size(s)}
        choosers |= {s for s in unforeseen if not s.is_installed and flow.decides_a_size(s)}
        for statement in sorted(choosers, key=lambda statement: statement.number):
            self.run.account.doubt("turns", f"the size chosen at {statement.line} may be larger in a skipped turn")
        self._skipped |= executed

    def note_misjudged(self, forecast: Forecast) -> None:
        """Is called when a statement met other values after a skip than had been foreseen."""
        statement = forecast.use.statement
        self._unforeseen.add(statement)
        self._misjudged.add(statement)
        if statement.is_installed and isinstance(statement.node, ast.Return):  # A test, whose caller may be unseen.
            is_in_doubt = not forecast.has_gone_both_ways()
        else:
            is_in_doubt = statement in self.flow().bearing and not statement.is_choice()
        if is_in_doubt:
            self.run.account.doubt("turns", f"the count used at {statement.line} could not be moved past skipped turns")

    def flow(self) -> Flow:
        if self._flow is None or self._flow.size != len(self._outline.statements):
            self._flow, self._guessing, self._array_users = Flow(self._outline), None, None
        return self._flow

    def _guessed(self) -> set[Statement]:
        flow = self.flow()
        if self._guessing is None:
            self._guessing = flow.derived(self._reading, self._ran_late()) if self._reading else set()
        return self._guessing

    def has_untaken_branch(self, test: Statement) -> bool:
        firsts = (child for child in test.children if child.previous is None and child.is_decided_by_parent)
        return any(first.number not in self.reached and self._bears(first) for first in firsts)

    def _ran(self) -> list[Statement]:
        return [self._outline.statements[number - 1] for number in list(self.reached)]

    def _ran_late(self) -> list[Statement]:
        """Leaves out the set-up, which gives every turn the same. A loop's head reports once, but runs again."""
        return [s for s in self._ran() if s.number in self._late or isinstance(s.node, (ast.For, ast.While))]

    def _is_guessed_at(self, statement: Statement) -> bool:
        return not self._guessed().isdisjoint(statement.guards())

    def is_real(self, statement: Statement) -> bool:
        """Says whether a statement does what it would in a real run."""
        return statement not in self._guessed() and not self._is_guessed_at(statement)

    def reached_since(self, count: int) -> list[Statement]:
        """Returns the statements that may bear on the GPU, and first ran after a count of others had."""
        return [s for s in self._ran()[count:] if s in self.flow().bearing] if len(self.reached) > count else []

    @staticmethod
    def changes_a_setting(statement: Statement) -> bool:
        """Says whether a statement is like `size = 512` under a test."""
        is_plain = all(call.is_arithmetic for call in statement.calls) and not isinstance(statement.node, ast.For)
        is_chosen = any(guard is statement.parent for guard in statement.guards()) and not statement.is_installed
        return bool(statement.writes) and is_plain and is_chosen

    def _on_stack(self, stack: Iterable[tuple[types.FrameType, int]]) -> Iterator[Statement]:
        for frame, line in stack:
            yield from self._outline.at_line.get((frame.f_code.co_filename, line), [])

    # The end of the run.

    def note_stopped(self) -> None:
        """Enters the loops that are still running in the account."""
        for loop, _ in self._thread.loops:
            loop.note_stopped()

    def note_end(self) -> None:
        for source in self._sources if self._skipped else []:
            source.enter_in_account()
        for statement in sorted(self._using_arrays() if self.array_readers else [], key=lambda s: s.number):
            if statement.number in self.reached and self.flow().counts_into_a_size(statement):
                self.run.account.doubt("size", f"a size at {statement.line} was guessed")

    def unreached(self, stack: Iterable[tuple[types.FrameType, int]]) -> list[str]:
        """Returns the first line of each stretch of the user's code that did not run, might have, and may use the GPU.

        The stack is where the run was stopped, if it was.
        """
        stopped_in = set(self._on_stack(stack))
        if not stopped_in and not self._reading and not self._skipped:
            return []
        flow, ran = self.flow(), self._ran_late()
        unsure = self._guessed() | flow.unforeseeable(self._unforeseen, ran) & self._skipped
        starts = set()
        for statement in self._outline.statements:
            if statement.number in self.reached:
                continue
            is_own = not statement.is_installed
            is_cut_off = is_own and any(not stopped_in.isdisjoint(before.whole()) for before in self._before(statement))
            is_unsure = not (unsure if is_own else self._misjudged).isdisjoint(self._deciders(statement))
            if is_cut_off or (is_unsure and self._bears(statement)):
                starts.add(statement.line)
        return sorted(starts, key=_in_order)

    def _before(self, statement: Statement) -> list[Statement]:
        """Returns the statements that ran, and from which the way would have led straight to one that did not."""
        parent = statement.parent
        if statement.previous is not None:
            before = [statement.previous]
        elif (
            parent is not None
            and isinstance(parent.node, (ast.For, ast.While))
            and statement.node in parent.node.orelse
        ):
            before = parent.children
        else:
            before = []
        return [other for other in before if other.number in self.reached]

    def _deciders(self, statement: Statement) -> Iterator[Statement]:
        """Yields the tests that kept a statement from running."""
        parent = statement.parent
        if statement.previous is None and statement.is_decided_by_parent and parent is not None:
            owner = parent.parent if isinstance(parent.node, ast.IfExp) else parent
            if owner is not None and owner.number in self.reached:
                yield parent
        for before in self._before(statement):
            for jump in before.whole():
                if jump.is_jump() and jump.number in self.reached:
                    yield from jump.guards()

    def _bears(self, first: Statement) -> bool:
        """Says whether the stretch from a statement to the end of its block may bear on the GPU."""
        statement: Statement | None = first
        while statement is not None and not isinstance(statement.node, ast.Raise):
            if not self.flow().bearing.isdisjoint(statement.whole()):
                return True
            statement = statement.following
        return False


def _in_order(line: str) -> tuple[str, int]:
    path, _, number = line.rpartition(":")
    return path, int(number)

"""Follows values from name to name: which statements can bear on the GPU, and which values a real run would not share.

It goes by names alone, and not by the order of statements, so it errs on the side of "may". But a value is passed on
only by statements that ran, or in a large code base some namesake would lead from any name to any other.
"""

from __future__ import annotations

import ast
import collections
import re
from typing import Callable, Iterable, Iterator

from .outline import Call, Outline, Statement

# Calls that print, log, save or stop, or that only compute on the host.
_OFF_THE_GPU = re.compile(
    r"p?print\w*|debug|info|warn|warning|error|exception|critical|log|log_(dict|metrics?|params?)|write\w*|flush|close"
    r"|add_(scalars?|text)|set_(description|postfix)\w*|update|save\w*|dumps?|state_dict|unwrap_model|open|exit|quit"
    r"|format|join|split|strip|replace|(start|end)swith|lower|upper|str|repr|len|sum|sorted|list|dict|tuple|set|vars"
    r"|range|enumerate|zip|items|keys|values|append|extend|item|tolist|cpu|numpy|detach|isinstance|hasattr|getattr"
    r"|time|perf_counter|now|strftime|sleep|makedirs|mkdir|exists|remove|unlink|rename|rmtree|copyfile|copy2|Path"
    r"|zero_grad|empty_cache|collect|synchronize|barrier|wait_for_everyone|get_last_lr|(max_)?memory_\w+|\w+Error"
)
_HOST_RECEIVERS = re.compile(
    r"os|path|shutil|json|np|numpy|math|plt|wandb|logging|\w*(logger|writer|sched\w*|bar)", re.I
)
# Calls that give the same answer in every turn, as long as their arguments have the same form.
_STEADY = re.compile(
    r"is_?\w+|has\w+|len|type|callable|getattr|size|dim|numel|exists|get_(rank|world_size)|device_count|any|all"
    r"|(start|end)swith|lower|upper|keys|items|values|str"
)
_BY_LOT = re.compile(r"random|rand(int|range)?|choices?|uniform|integers")
_BY_CHANCE = re.compile(r"random|rand(int|range)|choices?|uniform|integers|time|perf_counter|monotonic|now|get_last_lr")
_COUNTS = {"sum", "count_nonzero", "nonzero", "flatnonzero", "argwhere", "where", "unique", "label"}
_TAKES_SIZES = {"empty", "zeros", "ones", "rand", "randn", "new_empty", "new_zeros", "new_ones", "repeat", "expand"}


def _spread(start: Iterable[str], edges: dict[str, set[str]]) -> set[str]:
    found, waiting = set(start), list(start)
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found


def _decided_by(statement: Statement) -> set[str]:
    """Returns the names that a statement sets. A test sets those of both its branches."""
    decided = statement.whole() if isinstance(statement.node, (ast.If, ast.IfExp)) else [statement]
    return set().union(*(other.writes for other in decided))


def _passed_over_by(jump: Statement) -> Iterator[Statement]:
    """Yields the statements that a `continue` or a `return` keeps from running."""
    at: Statement | None = jump
    while at is not None and not (isinstance(jump.node, ast.Continue) and isinstance(at.node, (ast.For, ast.While))):
        later = at.following
        while later is not None:
            yield from later.whole()
            later = later.following
        at = at.parent


def _draws_a_lot(statement: Statement) -> bool:
    return any(_BY_LOT.fullmatch(call.name) for call in statement.calls)


class Flow:
    """Is made anew when the outline has grown."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self.size = len(outline.statements)
        self._writers: dict[str, list[Statement]] = collections.defaultdict(list)
        for statement in outline.statements:
            for name in statement.writes:
                self._writers[name].append(statement)
        self._gpu_functions = self._find_gpu_functions()
        self.bearing = self._leading_to(self._may_use_gpu)
        """The statements that may use the GPU, and those that decide how."""
        self.steering = self._leading_to(lambda s: s in self.bearing or self._steers(s))
        """Those, and the ones that decide the way through the code or what is kept."""
        self._sizes = self._find_sizes()
        self._counters = self._find_counters()
        self._lots = {name for statement in filter(_draws_a_lot, outline.statements) for name in statement.writes}

    def _passed(self, statement: Statement) -> Iterator[tuple[set[str], bool, str]]:
        """Yields each argument's names, whether it has a call in it, and a parameter that it may be given to."""
        for call in statement.calls:
            functions = self._outline.parameters.get(call.name)
            if functions is None and "stop" in call.name.lower():  # As in early_stopping(loss).
                functions = self._outline.parameters.get("__call__")
            for parameters in functions or []:
                for argument in call.arguments:
                    if argument.key in parameters:
                        yield argument.names, argument.calls, parameters[argument.key]

    def _is_own(self, call: Call) -> bool:
        return call.receiver in ("", "self") and call.name in self._outline.parameters

    def _is_foreign_work(self, call: Call) -> bool:
        is_off = _OFF_THE_GPU.fullmatch(call.name) or _HOST_RECEIVERS.fullmatch(call.receiver) or call.is_arithmetic
        return not is_off and not self._is_own(call)

    def _find_gpu_functions(self) -> set[str]:
        callers: dict[str, set[str]] = collections.defaultdict(set)
        for statement in self._outline.statements:
            for call in statement.calls:
                if self._is_own(call) or not statement.is_installed:
                    callers[call.name].add(statement.function)
        working = {s.function for s in self._outline.statements if any(map(self._is_foreign_work, s.calls))}
        return _spread(working - {""}, callers)

    def _is_work(self, call: Call) -> bool:
        is_users = self._is_own(call) or call.name not in ("update", "save", "log", "state_dict")
        return self._is_foreign_work(call) or (is_users and call.name in self._gpu_functions)

    def _may_use_gpu(self, statement: Statement) -> bool:
        if isinstance(statement.node, (ast.Raise, ast.Assert)):
            return False
        if statement.may_be_a_number() and statement.parent and statement.parent.parent:  # As in f(8 if small else 64).
            return any(map(self._is_work, statement.parent.parent.calls))
        return ".requires_grad" in statement.writes or any(map(self._is_work, statement.calls))

    def _steers(self, statement: Statement) -> bool:
        if isinstance(statement.node, ast.For):
            return bool(statement.watches) and not self.bearing.isdisjoint(statement.whole())
        if isinstance(statement.node, (ast.Break, ast.Continue, ast.Return, ast.While)):
            return True
        return statement.advances is not None and statement.stores()

    def _leading_to(self, is_end: Callable[[Statement], bool]) -> set[Statement]:
        waiting = list(filter(is_end, self._outline.statements))
        found = set(waiting)
        names: set[str] = set()
        needed: set[Statement] = set()
        while waiting:
            statement = waiting.pop()
            # That `score = validate()` uses the GPU does not make what validate returns bear on it.
            is_used = statement in needed or not isinstance(statement.node, (ast.Assign, ast.Expr))
            new = statement.reads - names - (set() if is_used else statement.result())
            names |= new
            causes = {*statement.guards(), *(writer for name in new for writer in self._writers.get(name, []))}
            waiting += causes - needed
            needed |= causes
        return found | needed

    def derived(self, sources: Iterable[Statement], ran: list[Statement], names: Iterable[str] = ()) -> set[Statement]:
        """Returns some statements, and those among the ones that ran that use what these give or decide."""
        sources, start = set(sources), set(names)
        for source in sources:
            start |= _decided_by(source)
            start.update(parameter for _, calls, parameter in self._passed(source) if calls)
        onward: dict[str, set[str]] = collections.defaultdict(set)
        for statement in ran:
            decided = _decided_by(statement)
            for name in statement.reads:
                onward[name] |= decided
            for given, _, parameter in self._passed(statement):
                for name in given:
                    onward[name].add(parameter)
        reached = _spread(start, onward)
        return sources | {statement for statement in ran if statement.reads & reached}

    def unforeseeable(self, sources: Iterable[Statement], ran: list[Statement]) -> set[Statement]:
        """Is `derived` for some statements, all that go by chance, and the lists that skipped turns would use up.

        A counter that only some turns come to is as unsure as the test that sends the others away.
        """
        sources = [*sources, *filter(self._draws_by_chance, ran)]
        names = {".param_groups"}.union(*(s.uses_up for s in ran if not s.is_installed))
        jumps = [s for s in ran if isinstance(s.node, (ast.Continue, ast.Return)) and not s.is_installed]
        while True:
            found = self.derived(sources, ran, names)
            unsure = [jump for jump in jumps if not found.isdisjoint(jump.guards())]
            counted = {name for jump in unsure for s in _passed_over_by(jump) if s.advances for name in s.writes}
            if counted <= names:
                return found
            names |= counted

    def goes_by_lot(self, test: Statement) -> bool:
        """Says whether a test draws a random number, or compares one that has just been drawn."""
        return _draws_a_lot(test) or (not test.calls and not self._lots.isdisjoint(test.reads))

    def handling(self, sources: Iterable[Statement]) -> set[Statement]:
        """Is `derived` for all statements, with those that only take the length of what is made from the values."""
        found = self.derived(sources, self._outline.statements)
        names = set().union(*(statement.writes for statement in found))
        return found | {
            statement
            for statement in self._outline.statements
            if any(argument.names & names for call in statement.calls for argument in call.arguments)
        }

    def _is_opaque(self, call: Call) -> bool:
        """Says whether a call's result may change from turn to turn in a way that cannot be foreseen."""
        return not (call.is_arithmetic or self._is_own(call) or _STEADY.fullmatch(call.name) or call.name == "range")

    def _cannot_be_foreseen(self, call: Call) -> bool:
        """Says whether a call goes by chance, or by a count in code that is not followed."""
        is_hidden = self._is_opaque(call) or (call.name.startswith(("is_", "has_")) and not self._is_own(call))
        is_given_count = any(argument.names & self._counters for argument in call.arguments)
        return bool(_BY_CHANCE.fullmatch(call.name)) or (is_hidden and is_given_count)

    def _draws_by_chance(self, statement: Statement) -> bool:
        calls = statement.calls
        if statement.is_choice():
            return (
                any(map(self._is_opaque, calls))
                or any(map(self._cannot_be_foreseen, calls))
                or self.goes_by_lot(statement)
            )
        if isinstance(statement.node, (ast.Assign, ast.Return)):
            return any(map(self._cannot_be_foreseen, calls))
        is_matched = hasattr(statement.node, "cases") and bool(statement.reads & self._counters)
        return is_matched or any(_BY_CHANCE.fullmatch(call.name) for call in calls)

    def _find_counters(self) -> set[str]:
        """Returns the counters, and the parameters of the user's functions that are given one."""
        onward: dict[str, set[str]] = collections.defaultdict(set)
        for statement in self._outline.statements:
            for names, has_call, parameter in [] if statement.is_installed else self._passed(statement):
                for name in [] if has_call else names:
                    onward[name].add(parameter)
        return _spread(self._outline.counters, onward)

    def _find_sizes(self) -> set[str]:
        """Returns the names whose values become the size of a tensor."""
        backward: dict[str, set[str]] = collections.defaultdict(set)
        start: set[str] = set()
        for statement in self._outline.statements:
            start.update(*self._sizes_given(statement))
            if not any(map(self._is_opaque, statement.calls)):
                for name in statement.writes:
                    backward[name] |= statement.reads
            for names, _, parameter in self._passed(statement):
                backward[parameter] |= names
        return _spread(start, backward)

    @staticmethod
    def _sizes_given(statement: Statement) -> Iterator[set[str]]:
        for call in statement.calls:
            for key, names, _ in call.arguments:
                if key in ("size", "scale_factor") or (call.name in _TAKES_SIZES and isinstance(key, int)):
                    yield names

    def makes_a_size(self, path: str, line: int) -> bool:
        """Says whether a whole number that a line reads from a tensor becomes a size, or the end of a slice."""
        return any(map(self._makes_a_size, self._outline.at_line.get((path, line), [])))

    def _makes_a_size(self, statement: Statement) -> bool:
        given = (argument for call in statement.calls if call.name in _TAKES_SIZES for argument in call.arguments)
        parts = [] if statement.children else ast.walk(statement.node)
        bounds = [part.upper for part in parts if isinstance(part, ast.Slice) and part.upper is not None]
        ends_a_slice = any(isinstance(part, ast.Call) for bound in bounds for part in ast.walk(bound))
        return ends_a_slice or any(argument.calls for argument in given) or bool(statement.writes & self._sizes)

    def counts_into_a_size(self, statement: Statement) -> bool:
        """Says whether a statement counts or searches an array's contents, and so gives a size."""
        return any(call.name in _COUNTS for call in statement.calls) and self._makes_a_size(statement)

    def decides_a_size(self, statement: Statement) -> bool:
        """Says whether a statement sets a tensor's size, or is a test that some such statement stands under."""
        return bool(_decided_by(statement) & self._sizes)

    def draws_size(self, statement: Statement) -> bool:
        """Says whether a statement takes a tensor's size by chance, or from what skipped turns would use up."""
        given = set().union(*self._sizes_given(statement))
        is_a_size = statement.writes & self._sizes and isinstance(statement.node, (ast.Assign, ast.Return))
        calls = [call for call in statement.calls if is_a_size or "()" + call.name in given]
        return any(call.name in ("next", "pop", "popleft") or self._cannot_be_foreseen(call) for call in calls)

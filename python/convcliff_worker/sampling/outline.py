"""Notes what each statement of a file reads, writes and calls.

A variable is named "scope:name", an attribute of any object ".name", and what a function returns "()name".
"""

from __future__ import annotations

import ast
import collections
import dataclasses
from typing import Any, Iterator, NamedTuple

from .expressions import Watch, is_arithmetic, is_path, is_pure, last_name, watched

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DECLARATIONS = (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal, ast.Pass)
_ABOUT_FORM = {"shape", "size", "dim", "ndim", "numel", "dtype", "device", "len", "isinstance", "hasattr", "type"}
_STORING = {"append", "extend", "add", "update", "insert", "setdefault", "appendleft"}


class Argument(NamedTuple):
    key: int | str  # Its position or keyword.
    names: set[str]
    calls: bool


class Call(NamedTuple):
    name: str
    receiver: str  # The last name before the dot. It is "" for a plain function, and "?" for what has no name.
    arguments: list[Argument]
    is_arithmetic: bool


@dataclasses.dataclass(eq=False)
class Statement:
    """A simple statement, the head of a compound one, or one side of `a if test else b`."""

    number: int
    line: str  # As in "train.py:12".
    node: Any
    is_installed: bool
    function: str
    parent: Statement | None  # The compound statement that it is in, within its function.
    previous: Statement | None = None  # In its block.
    following: Statement | None = None
    children: list[Statement] = dataclasses.field(default_factory=list)
    is_decided_by_parent: bool = False  # Whether the parent's test or iterable says if it runs.
    reads: set[str] = dataclasses.field(default_factory=set)  # For their values, and not just their shape or type.
    writes: set[str] = dataclasses.field(default_factory=set)
    calls: list[Call] = dataclasses.field(default_factory=list)
    watches: list[Watch] = dataclasses.field(default_factory=list)
    advances: ast.expr | None = None  # The counter that it moves on, or the list that it adds to.
    is_regular: bool = False  # Whether it does so by a plain operation, which may be repeated.
    uses_up: set[str] = dataclasses.field(default_factory=set)  # The lists that it takes an item from.

    def is_jump(self) -> bool:
        leaves = isinstance(self.node, (ast.Break, ast.Continue, ast.Return, ast.Raise))
        return leaves or any(call.name in ("exit", "quit") for call in self.calls)

    def is_choice(self) -> bool:
        return isinstance(self.node, (ast.If, ast.While, ast.IfExp))

    def may_be_a_number(self) -> bool:
        """Says whether it is one side of `a if test else b`, and only names a value or gives a number."""
        return type(self.node.value) in (int, float) if isinstance(self.node, ast.Constant) else is_path(self.node)

    def sufficient_flags(self) -> set[str]:
        """Is for a choice. Returns the attributes of which any one makes its test true, as in `if a.stop or b.stop`."""
        test = self.node.test
        parts = test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.Or) else [test]
        return {part.attr for part in parts if isinstance(part, ast.Attribute)}

    def clears_a_flag(self) -> bool:
        value = getattr(self.node, "value", None)
        return isinstance(value, ast.Constant) and not value.value

    def result(self) -> set[str]:
        """Returns the name of the outermost call's result, if its value is a call."""
        value = getattr(self.node, "value", None)
        return {"()" + last_name(value.func)} if isinstance(value, ast.Call) else set()

    def stores(self) -> bool:
        return any(call.name in _STORING for call in self.calls)

    def whole(self) -> Iterator[Statement]:
        """Yields it, and all that is inside it."""
        yield self
        for child in self.children:
            yield from child.whole()

    def guards(self) -> Iterator[Statement]:
        """Yields the tests that it stands under."""
        if self.parent is not None:
            if self.is_decided_by_parent and isinstance(self.parent.node, (ast.If, ast.IfExp)):
                yield self.parent
            yield from self.parent.guards()


class _Scope:
    def __init__(self, node: Any, key: str, outer: _Scope | None) -> None:
        self.key, self.outer, self.function = key, outer, getattr(node, "name", "")
        own = list(_within(node))
        stores = [part.id for part in own if isinstance(part, ast.Name) and not isinstance(part.ctx, ast.Load)]
        self.stores = collections.Counter(stores + [part.arg for part in own if isinstance(part, ast.arg)])
        for part in own:
            for name in part.names if isinstance(part, (ast.Global, ast.Nonlocal)) else []:
                del self.stores[name]
        # A name that is set once, from other names, is foreseen through them.
        self.definitions: dict[str, ast.expr] = {}

    def forget_what_changes_in(self, loop: ast.AST) -> None:
        stored = {last_name(part) for part in ast.walk(loop) if isinstance(getattr(part, "ctx", None), ast.Store)}
        kept = self.definitions.items()
        self.definitions = {
            name: value for name, value in kept if not stored & set(map(last_name, ast.walk(value))) - {""}
        }

    def name(self, plain: str) -> str:
        if self.outer is None:
            return f":{plain}"  # Other files may import it.
        return f"{self.key}:{plain}" if plain in self.stores else self.outer.name(plain)


def _within(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _FUNCTIONS):
            yield from _within(child)


def _head(node: Any) -> list[ast.expr]:
    """Returns the expressions that a statement itself evaluates."""
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return [item.context_expr for item in node.items]
    if isinstance(node, (ast.If, ast.While, ast.IfExp, ast.Assert)):
        return [node.test]
    if isinstance(node, ast.expr):
        return [node]
    parts = (getattr(node, field, None) for field in ("value", "iter", "subject"))
    return [part for part in parts if isinstance(part, ast.expr)]


def _is_action(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return not is_docstring and not isinstance(node, _DECLARATIONS)


class Outline:
    """The statements of all the files that are followed."""

    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.of_node: dict[ast.AST, Statement] = {}
        self.at_line: dict[tuple[str, int], list[Statement]] = {}  # By path and number.
        self.parameters: dict[
            str, list[dict[int | str, str]]
        ] = {}  # Of each function of a name, by position and keyword.
        self.counters: set[str] = set()
        self._path = self._name = ""
        self._is_installed = False

    def add(self, module: ast.Module, path: str, name: str, is_installed: bool) -> None:
        self._path, self._name, self._is_installed = path, name, is_installed
        self._add_block(module.body, _Scope(module, "", None), None, False)

    def _add_block(self, block: list[ast.stmt], scope: _Scope, parent: Statement | None, is_decided: bool) -> None:
        previous = None
        for node in block:
            if isinstance(node, _FUNCTIONS):
                self._add_function(node, scope)
            elif isinstance(node, ast.ClassDef):
                self._add_block(node.body, scope, None, False)
            elif _is_action(node):
                statement = self._add_statement(node, scope, parent, is_decided)
                if previous is not None:
                    statement.previous, previous.following = previous, statement
                previous = statement
                is_loop = isinstance(node, (ast.For, ast.While))
                self._add_block(getattr(node, "body", []), scope, statement, is_loop or isinstance(node, ast.If))
                self._add_block(getattr(node, "orelse", []), scope, statement, isinstance(node, ast.If))
                self._add_block(getattr(node, "finalbody", []), scope, statement, False)
                for part in getattr(node, "handlers", []) + getattr(node, "cases", []):
                    self._add_block(part.body, scope, statement, hasattr(node, "cases"))

    def _add_function(self, node: Any, outer: _Scope) -> None:
        scope = _Scope(node, f"{self._name}:{node.lineno}", outer)
        names = [argument.arg for argument in node.args.posonlyargs + node.args.args]
        names = names[1:] if names[:1] in (["self"], ["cls"]) else names
        parameters: dict[int | str, str] = dict(enumerate(map(scope.name, names)))
        parameters.update((name, scope.name(name)) for name in names + [only.arg for only in node.args.kwonlyargs])
        self.parameters.setdefault(node.name, []).append(parameters)
        self._add_block(node.body, scope, None, False)

    def _add_statement(self, node: Any, scope: _Scope, parent: Statement | None, is_decided: bool) -> Statement:
        line = f"{self._name}:{node.lineno}"
        statement = Statement(len(self.statements) + 1, line, node, self._is_installed, scope.function, parent)
        statement.is_decided_by_parent = is_decided
        self.statements.append(statement)
        self.of_node.setdefault(node, statement)
        if parent is not None:
            parent.children.append(statement)
        if isinstance(node, (ast.For, ast.While)):
            scope.forget_what_changes_in(node)
        head = _head(node)
        for part in head:
            statement.reads |= _reads(part, scope)
            for call in (inner for inner in ast.walk(part) if isinstance(inner, ast.Call)):
                statement.calls.append(_call(call, scope))
                statement.uses_up.update(_used_up(call, scope))
            if isinstance(node, ast.stmt):
                statement.watches += [
                    Watch(*found, scope.definitions) for found in watched(part, statement.is_choice())
                ]
        for number in range(node.lineno, max([node.lineno, *(part.end_lineno or 0 for part in head)]) + 1):
            self.at_line.setdefault((self._path, number), []).append(statement)
        if isinstance(node, ast.stmt):
            self._note_writes(statement, scope)
            for choice in (inner for part in head for inner in ast.walk(part) if isinstance(inner, ast.IfExp)):
                self._add_sides(choice, scope, statement)
        return statement

    def _add_sides(self, choice: ast.IfExp, scope: _Scope, owner: Statement) -> None:
        if isinstance(choice.body, ast.IfExp) or choice in self.of_node:
            return
        test = self._add_statement(choice, scope, owner, False)
        for side in (choice.body, choice.orelse):
            if not isinstance(side, ast.IfExp):
                self._add_statement(side, scope, test, True).writes = owner.writes

    def _note_writes(self, statement: Statement, scope: _Scope) -> None:
        node = statement.node
        targets = list(getattr(node, "targets", [])) + ([node.target] if hasattr(node, "target") else [])
        targets += [part.target for head in _head(node) for part in ast.walk(head) if isinstance(part, ast.NamedExpr)]
        value: Any = getattr(node, "value", None)
        if isinstance(node, ast.Expr) and isinstance(value, ast.Call) and isinstance(value.func, ast.Attribute):
            if value.func.attr in _STORING:
                targets.append(value.func.value)
            if value.func.attr in ("append", "extend"):
                statement.advances, statement.is_regular = value.func.value, True
        statement.writes = {name for target in targets for name in _written(target, scope)}
        if isinstance(node, ast.Return) or isinstance(value, (ast.Yield, ast.YieldFrom)):
            statement.writes.add("()" + scope.function)
        if isinstance(node, ast.AugAssign):
            statement.advances, statement.is_regular = node.target, True
            if isinstance(value, ast.Constant):
                self.counters |= statement.writes
        elif isinstance(node, ast.Assign) and is_path(targets[0]):
            if statement.writes & statement.reads:
                statement.advances, statement.is_regular = targets[0], isinstance(value, ast.BinOp)
            elif self._is_installed and isinstance(targets[0], ast.Attribute) and isinstance(value, ast.Attribute):
                statement.advances, statement.is_regular = targets[0], True  # It may follow a counter.
            elif isinstance(targets[0], ast.Name) and scope.stores[targets[0].id] == 1 and _is_formula(value):
                scope.definitions = {**scope.definitions, targets[0].id: value}
        elif isinstance(node, ast.For) and any(
            call.name in ("range", "trange", "enumerate") for call in statement.calls
        ):
            self.counters.update(_written(getattr(node.target, "elts", [node.target])[0], scope))


def _is_formula(value: ast.expr) -> bool:
    return isinstance(value, (ast.BinOp, ast.Call, ast.Subscript)) and is_pure(value) and not is_path(value)


def _written(target: ast.AST, scope: _Scope) -> Iterator[str]:
    if isinstance(target, ast.Name):
        yield scope.name(target.id)
    elif isinstance(target, ast.Attribute):
        yield "." + target.attr
    elif isinstance(target, (ast.Subscript, ast.Starred)):
        yield from _written(target.value, scope)
    else:
        for part in getattr(target, "elts", []):
            yield from _written(part, scope)


def _used_up(call: ast.Call, scope: _Scope) -> Iterator[str]:
    is_by_place = all(isinstance(getattr(argument, "value", None), int) for argument in call.args)
    if isinstance(call.func, ast.Attribute) and call.func.attr in ("pop", "popleft") and is_by_place:
        yield from _written(call.func.value, scope)


def _reads(node: ast.AST, scope: _Scope) -> set[str]:
    if isinstance(node, ast.Name):
        return {scope.name(node.id)} if node.id != "self" else set()
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot)):
        return set()
    called = last_name(node.func) if isinstance(node, ast.Call) else ""
    if called in _ABOUT_FORM or (isinstance(node, ast.Attribute) and node.attr in _ABOUT_FORM - {"size"}):
        return set()
    own = {"()" + called} if called else {"." + node.attr} if isinstance(node, ast.Attribute) else set()
    return own.union(*(_reads(part, scope) for part in ast.iter_child_nodes(node)))


def _call(node: ast.Call, scope: _Scope) -> Call:
    given: list[tuple[int | str, ast.expr]] = [*enumerate(node.args), *((k.arg or "", k.value) for k in node.keywords)]
    arguments = [
        Argument(key, _reads(value, scope), any(isinstance(part, ast.Call) for part in ast.walk(value)))
        for key, value in given
    ]
    if isinstance(getattr(node.func, "value", None), (ast.Constant, ast.JoinedStr)):
        return Call("", "?", arguments, True)  # A text's `format` is no function of the user's by that name.
    receiver = (last_name(node.func.value) or "?") if isinstance(node.func, ast.Attribute) else ""
    return Call(last_name(node.func), receiver, arguments, is_arithmetic(node))

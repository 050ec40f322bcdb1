"""Rewrites the user's code as it is loaded, so that `coverage` hears which lines run, and can end its loops.

Python offers no way to end a running loop from outside. Line numbers stay as they were.
"""

from __future__ import annotations

import ast
import re
from typing import Any, NamedTuple

HOOK = "_convcliff"  # The name by which rewritten code finds the Coverage.

_COUNTER = re.compile(r"((global|current|cur|train)_)?(step|epoch|iter|iteration)(_num|_idx)?|batch_idx")
_DECLARATIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom, ast.Global, ast.Pass)
_CALLS_OFF_THE_GPU = "print info debug warning log write format item add_scalar save state_dict join exit"


class Sequel(NamedTuple):
    """A statement's lines, and the line that comes after it."""

    first: int
    last: int
    following: str


class LateBranch(NamedTuple):
    """Code that runs or not by the count of steps or epochs."""

    loop: str  # The loop whose counter it tests, or "" for a counter known by its name.
    test: str
    start: str


def _names(node: ast.AST) -> set[str]:
    plain = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return plain | {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}


def _last_name(node: ast.AST) -> str:
    """Returns "step" for both `step` and `self.step`, and "" for what is no name."""
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def _counters(loop: ast.For | ast.While) -> set[str]:
    targets: list[Any] = [node.target for node in ast.walk(loop) if isinstance(node, ast.AugAssign)]
    if isinstance(loop, ast.For):
        targets.append(loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target)
    return set(map(_last_name, targets))


def _is_action(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return not is_docstring and not isinstance(statement, _DECLARATIONS)


def _may_use_gpu(block: list[ast.stmt]) -> bool:
    calls = [node.func for statement in block for node in ast.walk(statement) if isinstance(node, ast.Call)]
    called = set(map(_last_name, calls))
    return bool(called - set(_CALLS_OFF_THE_GPU.split())) and not isinstance(block[-1], ast.Raise)


def _parse_at(code: str, node: ast.AST) -> Any:
    """Returns a statement that stands on a node's first line."""
    statement = ast.parse(code).body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, node)
    return statement


class Rewriter(ast.NodeTransformer):
    """Rewrites one file. A line is named as in "train.py:12"."""

    def __init__(self, name: str) -> None:
        self.sequels: list[Sequel] = []
        self.late_branches: list[LateBranch] = []
        self._name = name
        self._loops: list[tuple[str, set[str]]] = []  # Those around the node, each with its counters.

    def rewrite(self, module: ast.Module) -> None:
        self.visit(module)
        start = next((i for i, statement in enumerate(module.body) if not self._must_lead(statement)), None)
        if start is not None:
            module.body.insert(start, _parse_at(f"from builtins import {HOOK}", module.body[start]))

    @staticmethod
    def _must_lead(statement: ast.stmt) -> bool:
        if isinstance(statement, ast.ImportFrom):
            return statement.module == "__future__"
        return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)

    def _line(self, node: Any) -> str:
        return f"{self._name}:{node.lineno}"

    def generic_visit(self, node: Any) -> Any:
        is_loop = isinstance(node, (ast.For, ast.While))
        if is_loop:
            self._loops.append((self._line(node), _counters(node)))
        for field in ("body", "orelse", "finalbody"):
            if isinstance(getattr(node, field, None), list):
                self._note_block(getattr(node, field))
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(getattr(node, field, None), list):
                setattr(node, field, [new for statement in getattr(node, field) for new in self._marked(statement)])
        if is_loop:
            self._loops.pop()
            # A generator's loop spans the steps of the loop that draws on it.
            if not any(isinstance(part, (ast.Yield, ast.YieldFrom)) for part in ast.walk(node)):
                node.body.insert(0, _parse_at(f"if {HOOK}.ends({self._line(node)!r}): break", node))
        return node

    def _marked(self, statement: ast.stmt) -> list[ast.stmt]:
        if not _is_action(statement):
            return [statement]
        method = "enter" if isinstance(statement, (ast.For, ast.While)) else "reach"
        return [_parse_at(f"{HOOK}.{method}({self._line(statement)!r})", statement), statement]

    def _counted_loop(self, node: ast.AST) -> str | None:
        """Returns the loop whose counter an expression uses, as in LateBranch, or None if it uses none."""
        names = _names(node)
        if any(map(_COUNTER.fullmatch, names)):
            return ""
        return next((loop for loop, counters in reversed(self._loops) if names & counters), None)

    def _note_block(self, block: list[ast.stmt]) -> None:
        actions = list(filter(_is_action, block))
        for statement, following in zip(actions, actions[1:]):
            self.sequels.append(Sequel(statement.lineno, statement.end_lineno or 0, self._line(following)))
        for i, statement in enumerate(actions):
            if isinstance(statement, ast.If):
                self._note_branches(statement, actions[i + 1 :])

    def _note_branches(self, choice: ast.If, rest: list[ast.stmt]) -> None:
        tests = [node for node in ast.walk(choice.test) if isinstance(node, (ast.Compare, ast.BinOp))]
        loop = next((loop for loop in map(self._counted_loop, tests) if loop is not None), None)
        if loop is None:
            return
        for block in (choice.body, choice.orelse, rest):
            actions = list(filter(_is_action, block))
            if _may_use_gpu(actions):
                self.late_branches.append(LateBranch(loop, self._line(choice), self._line(actions[0])))

    def visit_Compare(self, node: ast.Compare) -> Any:
        """Turns a test such as `step % 1000 == 0` into one that the Coverage can bring forward."""
        left, operator = node.left, node.ops[0]
        is_periodic = isinstance(left, ast.BinOp) and isinstance(left.op, ast.Mod)
        if not is_periodic or len(node.ops) > 1 or not isinstance(operator, (ast.Eq, ast.NotEq)):
            return node
        loop = self._counted_loop(left)
        if loop is None:
            return node
        call = _parse_at(f"{HOOK}.is_due((None, {self._line(node)!r}, {loop!r}))", node).value
        node.ops = [ast.Eq()]
        call.args[0].elts[0] = node
        return call if isinstance(operator, ast.Eq) else ast.copy_location(ast.UnaryOp(ast.Not(), call), node)

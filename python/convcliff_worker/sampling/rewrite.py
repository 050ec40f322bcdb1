"""Rewrites code as it is loaded, so that `coverage` hears which statements run, and stands before each loop.

No expression changes its value or its type, and line numbers stay as they were.
"""

from __future__ import annotations

import ast
import re
from typing import Any

from convcliff_worker.runner.sites import is_installed

from .outline import Statement

HOOK = "_convcliff"  # The name by which rewritten code finds the Coverage.

_PAUSES = (ast.Yield, ast.YieldFrom, ast.Await)
_CALLBACKS = re.compile(r"/(callbacks?|hooks|handlers)(/\w+)?\.py$")
_OF_EPOCHS = re.compile(rb"for epoch in |range\(epochs\):|epoch\w* <=? [\w.]*epochs|(epoch|_step)( \+ 1\))? % ")
_DENOISES = re.compile(rb" t in [\w.(]*timesteps\)?:")
_COMPILES_BYTECODE = re.compile(rb"^\s*(from|import) numba", re.MULTILINE)


def is_to_rewrite(source: bytes, path: str, named: tuple[str, ...]) -> bool:
    """Takes only those of a package's files that are named, have a long loop, or may act in some of its turns.

    To compile all of a package would take minutes.
    """
    counts_epochs = b"epoch" in source and (_CALLBACKS.search(path) or _OF_EPOCHS.search(source))
    is_wanted = not is_installed(path) or path.endswith(named) or counts_epochs or _DENOISES.search(source)
    return bool(is_wanted) and not _COMPILES_BYTECODE.search(source)


def _parse_at(code: str, node: ast.AST) -> Any:
    """Returns a statement that stands on a node's first line."""
    statement = ast.parse(code).body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, node)
    return statement


def _must_lead(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, of_node: dict[ast.AST, Statement]) -> None:
        self._of_node = of_node

    def visit(self, node: Any) -> Any:
        self.generic_visit(node)
        if node not in self._of_node:
            return node
        number = self._of_node[node].number
        if isinstance(node, ast.expr):
            either = _parse_at(f"{HOOK}.reach({number}) or 0", node).value
            either.values[1] = node
            return either
        reach = _parse_at(f"{HOOK}.reach({number})", node)
        # A generator's loop spans the turns of the loop that draws on it.
        if not isinstance(node, (ast.For, ast.While)) or any(isinstance(part, _PAUSES) for part in ast.walk(node)):
            return [reach, node]
        guarded = _parse_at(f"try: pass\nfinally: {HOOK}.leave({number})", node)
        guarded.body = [node]
        if isinstance(node, ast.For):
            call = _parse_at(f"{HOOK}.each((0, {number}))", node).value
            call.args[0].elts[0], node.iter = node.iter, call
        else:
            both = _parse_at(f"{HOOK}.goes_on({number}) and 0", node).value
            both.values[1], node.test = node.test, both
            node.body.insert(0, _parse_at(f"{HOOK}.begins({number})", node))
        if node.orelse:
            node.orelse.insert(0, _parse_at(f"{HOOK}.leave({number})", node))
        return [reach, guarded]


def rewrite(module: ast.Module, of_node: dict[ast.AST, Statement]) -> None:
    """Rewrites a module, given the statement that each node stands for."""
    _Rewriter(of_node).visit(module)
    start = next((i for i, statement in enumerate(module.body) if not _must_lead(statement)), None)
    if start is not None:
        module.body.insert(start, _parse_at(f"from builtins import {HOOK}", module.body[start]))

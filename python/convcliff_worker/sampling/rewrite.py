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
_LEAVES = (ast.Name, ast.Constant, ast.expr_context)
_CALLBACKS = re.compile(r"/(callbacks?|hooks|handlers)(/\w+)?\.py$")
_OF_EPOCHS = re.compile(rb"for epoch in |range\(epochs\):|epoch\w* <=? [\w.]*epochs|(epoch|_step)( \+ 1\))? % ")
_DENOISES = re.compile(rb" t in [\w.(]*timesteps\)?:")
_COMPILES_BYTECODE = re.compile(rb"^\s*(from|import) numba", re.MULTILINE)


def is_to_rewrite(source: bytes, path: str, named: tuple[str, ...]) -> bool:
    """Takes only those of a package's files that are named, have a long loop, or may act in some of its turns.

    To compile all of a package would take minutes.
    """
    counts_epochs = b"epoch" in source and (_CALLBACKS.search(path) or _OF_EPOCHS.search(source))
    denoises = b"timesteps" in source and _DENOISES.search(source)
    is_wanted = not is_installed(path) or path.endswith(named) or counts_epochs or denoises
    return bool(is_wanted) and not (b"numba" in source and _COMPILES_BYTECODE.search(source))


def _place_of(node: Any) -> dict[str, Any]:
    return {key: getattr(node, key) for key in ("lineno", "col_offset", "end_lineno", "end_col_offset")}


def _must_lead(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module == "__future__"
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, of_node: dict[ast.AST, Statement]) -> None:
        self._of_node = of_node

    def visit(self, node: Any) -> Any:
        if isinstance(node, _LEAVES) and node not in self._of_node:
            return node
        self.generic_visit(node)
        if node not in self._of_node:
            return node
        at = _place_of(node)
        number = ast.Constant(self._of_node[node].number, **at)

        def call(name: str, argument: ast.expr = number) -> ast.expr:
            return ast.Call(
                ast.Attribute(ast.Name(HOOK, ast.Load(), **at), name, ast.Load(), **at), [argument], [], **at
            )

        def tell(name: str) -> ast.stmt:
            return ast.Expr(call(name), **at)

        if isinstance(node, ast.expr):
            return ast.BoolOp(ast.Or(), [call("reach"), node], **at)
        # A generator's loop spans the turns of the loop that draws on it.
        if not isinstance(node, (ast.For, ast.While)) or any(isinstance(part, _PAUSES) for part in ast.walk(node)):
            return [tell("reach"), node]
        if isinstance(node, ast.For):
            node.iter = call("each", ast.Tuple([node.iter, number], ast.Load(), **at))
        else:
            node.test = ast.BoolOp(ast.And(), [call("goes_on"), node.test], **at)
            node.body.insert(0, tell("begins"))
        if node.orelse:
            node.orelse.insert(0, tell("leave"))
        return [tell("reach"), ast.Try([node], [], [], [tell("leave")], **at)]


def rewrite(module: ast.Module, of_node: dict[ast.AST, Statement]) -> None:
    """Rewrites a module, given the statement that each node stands for."""
    _Rewriter(of_node).visit(module)
    start = next((i for i, statement in enumerate(module.body) if not _must_lead(statement)), None)
    if start is not None:
        at = _place_of(module.body[start])
        module.body.insert(start, ast.ImportFrom("builtins", [ast.alias(HOOK, None, **at)], 0, **at))

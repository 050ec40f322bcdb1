"""Finds the expressions whose value can be worked out for a turn that is not run, such as `epoch % 5 == 0`."""

from __future__ import annotations

import ast
import bisect
import copy
import functools
import math
import sys
from typing import Any, Callable, Iterator

_FUNCTIONS = {function.__name__: function for function in (abs, bool, divmod, float, int, max, min, pow, range, round)}
_FUNCTIONS.update((name, getattr(bisect, name)) for name in ("bisect", "bisect_left", "bisect_right"))
_OF_NUMPY = {"ceil", "clip", "digitize", "floor", "interp", "rint", "round", "searchsorted"}
_WALKS = {"enumerate", "items", "keys", "reversed", "sorted", "values", "zip"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.Subscript, ast.Tuple, ast.List, ast.Set, ast.Dict, ast.Slice)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def last_name(node: ast.AST) -> str:
    """Returns "step" for both `step` and `self.step`, and "" for what is no name."""
    return str(getattr(node, "id", "") or getattr(node, "attr", ""))


def index_of(node: ast.Subscript) -> Any:
    index: Any = node.slice
    return index.value if type(index).__name__ == "Index" else index  # Python 3.8 wraps it.


def is_path(node: ast.AST) -> bool:
    """Says whether an expression only names a value, as `self.config["size"]` does."""
    if isinstance(node, ast.Subscript):
        return isinstance(index_of(node), ast.Constant) and is_path(node.value)
    return is_path(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)


def _is_leaf(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        return getattr(node.func, "id", "") == "len" and len(node.args) == 1 and is_path(node.args[0])
    return is_path(node)


def is_arithmetic(call: ast.Call) -> bool:
    """Says whether a call only computes with its arguments."""
    function = call.func
    if isinstance(function, ast.Attribute):
        module = last_name(function.value)
        is_numpys = module in ("np", "numpy") and function.attr in _OF_NUMPY
        return module in ("math", "bisect") or is_numpys or function.attr == "get"
    return last_name(function) in _FUNCTIONS


def _parts(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Subscript):
        return [node.value, index_of(node)]
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, (ast.expr, ast.keyword))]


def _is_sequence(node: ast.AST) -> bool:
    return isinstance(node, (ast.List, ast.Tuple)) or isinstance(getattr(node, "value", None), (str, bytes))


def _power(base: Any, exponent: Any) -> Any:
    """Overflows where an integer would take all memory."""
    return (base if abs(exponent) < 64 else float(base)) ** exponent


def _truth(value: Any) -> Any:
    """Allows for a count that is compared with a whole array of milestones."""
    return value if type(value) is bool else tuple(value.flat) if hasattr(value, "flat") and value.ndim else bool(value)


def _is_key(node: ast.AST) -> bool:
    """Says whether an expression is pure, or only makes text of what is, as for a table that was read from JSON."""
    if isinstance(node, ast.JoinedStr):
        return all(is_pure(part.value) for part in node.values if isinstance(part, ast.FormattedValue))
    return is_pure(node) or (
        isinstance(node, ast.Call) and last_name(node.func) == "str" and all(map(is_pure, node.args))
    )


def is_pure(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant) or _is_leaf(node):
        return True
    if isinstance(node, ast.Call):
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        is_known = _is_key if last_name(node.func) == "get" else is_pure
        return is_arithmetic(node) and not node.keywords and all(map(is_known, [*receiver, *node.args]))
    if isinstance(node, ast.Compare):
        return all(map(_is_key, _parts(node)))
    if isinstance(node, ast.BinOp) and any(map(_is_sequence, _parts(node))):
        return False  # As in "=" * step, which is long for a late turn.
    return isinstance(node, _OPERATIONS) and all(map(is_pure, _parts(node)))


def _is_a_table(node: ast.expr) -> bool:
    """Says whether an iterable is pure, or like `sorted(sizes.items())`."""
    if isinstance(node, ast.Call) and last_name(node.func) in _WALKS:
        receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        return all(map(_is_a_table, [*receiver, *node.args, *(keyword.value for keyword in node.keywords)]))
    return is_pure(node)


def _selection(node: Any) -> Iterator[ast.expr]:
    """Yields the list of what a comprehension's tests give for each item, if it has any that are pure."""
    tests = [test for clause in node.generators for test in clause.ifs]
    tests += [part for part in ast.walk(getattr(node, "elt", None) or node.value) if isinstance(part, ast.Compare)]
    tests = list(filter(is_pure, tests))
    if tests and all(_is_a_table(clause.iter) for clause in node.generators):
        clauses = [ast.comprehension(clause.target, clause.iter, [], 0) for clause in node.generators]
        yield ast.ListComp(ast.Tuple(tests, ast.Load()), clauses)


class _Leaves(ast.NodeTransformer):
    """Replaces each leaf with an argument, and each name that has a definition with that."""

    def __init__(self, definitions: dict[str, ast.expr]) -> None:
        self.leaves: list[ast.expr] = []
        self._definitions = dict(definitions)
        self._bound: set[str] = set()  # By a comprehension.

    def visit(self, node: Any) -> Any:
        if isinstance(node, ast.ListComp):
            self._bound = {last_name(part) for clause in node.generators for part in ast.walk(clause.target)}
        if _is_leaf(node) and any(isinstance(part, ast.Name) and part.id in self._bound for part in ast.walk(node)):
            return node
        if isinstance(node, ast.Name) and node.id in self._definitions:
            definition = self._definitions.pop(node.id)
            inlined = self.visit(copy.deepcopy(definition))
            self._definitions[node.id] = definition
            return inlined
        if _is_leaf(node):
            self.leaves.append(node)
            return ast.Name(f"_{len(self.leaves) - 1}", ast.Load())
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            node = ast.Call(ast.Name("pow", ast.Load()), [node.left, node.right], [])
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.LShift):
            node = ast.BinOp(node.left, ast.Mult(), ast.BinOp(ast.Constant(2), ast.Pow(), node.right))
        if not isinstance(node, ast.Call):
            return self.generic_visit(node)
        module = last_name(node.func.value) if isinstance(node.func, ast.Attribute) else ""
        if module == "bisect":
            node.func = ast.Name(last_name(node.func), ast.Load())
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("get", *_WALKS):
            node.func.value = self.visit(node.func.value)
        node.args = list(map(self.visit, node.args))
        return node


class Watch:
    """An expression without effects, as a function of its leaves: the names and lengths in it."""

    def __init__(self, node: ast.expr, is_test: bool, definitions: dict[str, ast.expr]) -> None:
        self.is_test = is_test
        self._node, self._definitions = node, definitions

    @functools.cached_property
    def _split(self) -> tuple[list[ast.expr], ast.expr]:
        finder = _Leaves(self._definitions)
        body = finder.visit(copy.deepcopy(self._node))
        return finder.leaves, body

    @functools.cached_property
    def tests_values(self) -> bool:
        """Says whether it is a test, and of more than what its leaves are, as `mask is None` would be."""
        return self.is_test and not any(isinstance(part, (ast.Is, ast.IsNot)) for part in ast.walk(self._node))

    @property
    def leaves(self) -> list[ast.expr]:
        return self._split[0]

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        arguments = ", ".join(f"_{i}" for i in range(len(self.leaves)))
        tree: Any = ast.parse(f"lambda {arguments}: truth(0)", mode="eval")
        if self.is_test:
            tree.body.body.args = [self._split[1]]
        else:
            tree.body.body = self._split[1]
        code = compile(ast.fix_missing_locations(_without_locations(tree)), "<foresight>", "eval")
        numpy = sys.modules.get("numpy")
        known = {**_FUNCTIONS, "math": math, "np": numpy, "numpy": numpy, "pow": _power, "truth": _truth}
        function: Callable[..., Any] = eval(code, known)
        return function


def _without_locations(tree: ast.AST) -> Any:
    for node in ast.walk(tree):
        for attribute in node._attributes:
            setattr(node, attribute, 1)
    return tree


def watched(node: ast.AST, is_test: bool = False) -> Iterator[tuple[ast.expr, bool]]:
    """Yields the largest pure parts of an expression, each with whether only its truth is used."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        yield from watched(node.operand, True)
    elif isinstance(node, ast.IfExp):
        yield from (*watched(node.test, True), *watched(node.body, is_test), *watched(node.orelse, is_test))
    elif (
        isinstance(node, ast.expr)
        and is_pure(node)
        and not isinstance(node, (ast.Tuple, ast.List, ast.Dict, ast.Slice))
    ):
        if not isinstance(node, ast.Constant) and (is_test or not _is_leaf(node)):
            yield node, is_test or isinstance(node, ast.Compare)
            # The whole may have a tensor in it, and so no value that can be foreseen.
            inner = (part for part in ast.walk(node) if isinstance(part, ast.Compare) and part is not node)
            yield from ((part, True) for part in inner)
    elif isinstance(node, _COMPREHENSIONS):
        yield from ((selection, False) for selection in _selection(node))
    elif not isinstance(node, (ast.Lambda, ast.JoinedStr)):
        for part in _parts(node):
            yield from watched(part, is_test and isinstance(node, ast.BoolOp))

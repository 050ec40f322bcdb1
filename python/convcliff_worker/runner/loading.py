"""Finds what a name such as net.py:Net or torchvision.models:resnet50() stands for."""

from __future__ import annotations

import ast
import difflib
import importlib
import importlib.util
import inspect
import os
import sys
from typing import Any

from .errors import BadRequest
from .pytorch import torch
from .sites import Sites, show_line


def _import_file(path: str) -> Any:
    path = os.path.abspath(path)
    folder, name = os.path.dirname(path), os.path.splitext(os.path.basename(path))[0]
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == path:
            return module
    sys.path.insert(0, folder)
    # A file inside a package is imported as part of it, so that its relative imports work.
    package: list[str] = []
    while os.path.exists(os.path.join(folder, "__init__.py")):
        folder, last = os.path.split(folder)
        package.insert(0, last)
    if package:
        sys.path.insert(0, folder)
        return importlib.import_module(".".join([*package, name]))
    name = name if name not in sys.modules else "convcliff_target_" + name
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise BadRequest(f"{path} is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import(source: str) -> Any:
    if source.endswith(".py"):
        return _import_file(source)
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        if error.name is not None and (source + ".").startswith(error.name + "."):
            raise BadRequest(f"{sys.executable} has no module {error.name}") from None
        raise


def _missing(name: str, source: str, names: dict[str, Any]) -> BadRequest:
    near = difflib.get_close_matches(name, names, 1)
    if near:
        return BadRequest(f"{source} has no {name}; did you mean {near[0]}?")
    models = [key for key, value in names.items() if isinstance(value, type) and issubclass(value, torch.nn.Module)]
    advice = f"; it has {', '.join(models[:12])}" if models else ""
    return BadRequest(f"{source} has no {name}{advice}")


def evaluate(source: str, expression: str) -> Any:
    """Returns the value of an expression among the names of a file or module. It may also use torch and nn."""
    module = _import(source)
    names = {"torch": torch, "nn": torch.nn, **vars(module)}
    try:
        tree = ast.parse(expression.strip(), mode="eval")
    except SyntaxError as error:
        raise BadRequest(f"{expression} is not a Python expression: {error.msg}") from None
    for node in ast.walk(tree):  # A package such as diffusers makes its names only when they are asked for.
        if isinstance(node, ast.Name) and node.id not in names and hasattr(module, node.id):
            names[node.id] = getattr(module, node.id)
    head: Any = tree.body
    while isinstance(head, (ast.Call, ast.Attribute)):
        head = head.func if isinstance(head, ast.Call) else head.value
    if isinstance(head, ast.Name) and head.id not in names:
        raise _missing(head.id, source, {**dict.fromkeys(dir(module)), **names})
    return eval(compile(tree, "<command line>", "eval"), names)


def required_arguments(function: Any) -> list[str]:
    """Lists the arguments that a class or function cannot do without."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [p.name for p in parameters if p.default is p.empty and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


def defined_at(sites: Sites, model: Any) -> str:
    """Returns the line of a model's forward, or if that is PyTorch's and the user's code made the model, that line."""
    code = getattr(inspect.unwrap(model.forward), "__code__", None)
    if code is None:
        return ""
    inside_torch = f"torch{code.co_filename.rpartition(os.sep + 'torch')[2]}:{code.co_firstlineno}"
    return show_line(code.co_filename, code.co_firstlineno) or sites.made_at.get(model) or inside_torch

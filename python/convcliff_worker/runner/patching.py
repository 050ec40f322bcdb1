"""Replaces other packages' functions."""

from __future__ import annotations

import functools
import importlib.machinery
import sys
from typing import Any, Callable

Function = Callable[..., Any]


def patch(owner: Any, name: str, replacement: Function) -> None:
    """Replaces owner.name, if it exists. The replacement is called with the original, and then the arguments.

    The name may lead through a class, as in "Trainer.step".
    """
    *path, name = name.split(".")
    for part in path:
        owner = getattr(owner, part, None)
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    def make(_: type, /, *args: Any, **kwargs: Any) -> Any:
        return replacement(original, *args, **kwargs)

    # A class stays a class, as other code may use it in annotations.
    setattr(owner, name, type(name, (), {"__new__": make}) if isinstance(original, type) else wrapper)


class ImportPatcher:
    """Patches modules as they are imported, before any other module can copy their functions."""

    def __init__(self) -> None:
        self._waiting: dict[str, dict[str, Function]] = {}
        sys.meta_path.insert(0, self)

    def patch(self, module: str, name: str, replacement: Function) -> None:
        if module in sys.modules:
            patch(sys.modules[module], name, replacement)
        else:
            self._waiting.setdefault(module, {})[name] = replacement

    def find_spec(self, module: str, path: Any = None, target: Any = None) -> Any:
        spec = importlib.machinery.PathFinder.find_spec(module, path) if module in self._waiting else None
        if spec is not None:
            patch(spec.loader, "exec_module", self._execute)
        return spec

    def _execute(self, original: Function, module: Any) -> None:
        original(module)
        for name, replacement in self._waiting.get(module.__name__, {}).items():
            patch(module, name, replacement)

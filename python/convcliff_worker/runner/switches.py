"""What `--enable` turns on: the guard, PyTorch's switches for cuDNN, and a model's own ways to save memory."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import convcliff
from convcliff._cliffs import allows_tf32, is_deterministic

from .channel import Channel
from .patching import Function, patch
from .pytorch import torch

# The names that diffusers, transformers and timm give each switch.
_METHODS = {
    "tiling": ("enable_tiling",),
    "slicing": ("enable_slicing",),
    "gradient_checkpointing": (
        "enable_gradient_checkpointing",
        "gradient_checkpointing_enable",
        "set_grad_checkpointing",
    ),
}


class Switches:
    def __init__(self, wanted: list[str]) -> None:
        self._wanted = wanted
        self._applied = {"guard"}
        self._moving = 0  # How many calls such as Module.to are under way, one inside the other.
        self._channel = Channel()  # Its events say what there is, and need no place among the run's.
        self._told_of_guard = False
        if "guard" in wanted:
            convcliff.guard()
        # A method such as a VAE's decode reads its switches before any module is called.
        patch(torch.nn.Module, "_apply", self._move)

    def unapplied(self) -> str:
        """Returns a sentence on a switch that has not been set, or ""."""
        for name in self._wanted:
            if name not in self._applied and name in _METHODS:
                return f"--enable {name} changed nothing: no model took a call of {' or '.join(_METHODS[name])}"
            if name not in self._applied:
                return f"--enable {name} changed nothing: it was never off when a model ran"
        return ""

    def before_model(self) -> None:
        cudnn = torch.backends.cudnn
        if "cudnn" in self._wanted and not cudnn.enabled:
            cudnn.enabled = True
            self._applied.add("cudnn")
        if "tf32" in self._wanted and not allows_tf32():
            cudnn.allow_tf32 = True
            self._applied.add("tf32")
        if "nondeterministic" in self._wanted and is_deterministic():
            cudnn.deterministic = False
            torch.use_deterministic_algorithms(False)
            self._applied.add("nondeterministic")
        if not self._told_of_guard and getattr(sys.modules.get("convcliff._guard"), "active", None):
            self._told_of_guard = True
            self._tell("guard")

    def _tell(self, kind: str, **fields: Any) -> None:
        self._channel.send(kind, **fields)
        self._channel.flush()

    def _move(self, original: Function, module: Any, *args: Any, **kwargs: Any) -> Any:
        self._moving += 1
        try:
            result = original(module, *args, **kwargs)
        finally:
            self._moving -= 1
        if not self._moving:
            for name in _METHODS:
                self._find(name, module)
        return result

    def _find(self, name: str, model: Any) -> None:
        """Tells of the outermost modules that have a switch, and sets it if it is wanted."""
        found: list[str] = []
        for path, module in model.named_modules():
            method = next((method for method in _METHODS[name] if hasattr(type(module), method)), None)
            if method is None or any(not outer or path.startswith(outer + ".") for outer in found):
                continue
            found.append(path)
            place = {"module": path, "class": type(model if path else module).__name__}
            self._tell("switch", name=name, text=method, place=place)
            if name in self._wanted:
                # Libraries give every model the method, and raise in those that cannot do it.
                with contextlib.suppress(NotImplementedError, ValueError, AssertionError):
                    getattr(module, method)()
                    self._applied.add(name)

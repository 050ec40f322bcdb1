"""Follows each call of a convolution: its arguments, its kernel, its workspaces and its plans."""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import torch

from .profile import Scope

_GEOMETRY = ("stride", "padding", "dilation", "transposed", "output_padding", "groups")
_PER_DIMENSION = ("stride", "padding", "dilation", "output_padding")


@functools.lru_cache(maxsize=None)
def _operand(sizes: tuple[int, ...], strides: tuple[int, ...]) -> dict[str, Any]:
    layout = layout_of(torch.empty_strided(sizes, strides, device="meta"))
    return {"shape": sizes, "channels_last": layout != torch.contiguous_format}


def _kernel(event: Any) -> str:
    """Returns the name of the innermost operator that computes a convolution, such as "slow_conv_dilated3d"."""
    for child in event.children:
        if child.name.startswith("aten::") and "conv" in child.name:
            return _kernel(child)
    return str(event.name).replace("aten::", "").strip("_").replace("_forward", "")


class Call:
    """One call, forward or backward. `observed` is what replay/observed.go reads of it."""

    def __init__(self, scope: Scope, arguments: list[Any], flags: dict[str, bool], padding: dict[str, Any]) -> None:
        """A forward call updates flags with cuDNN's switches, and a backward call is taken to have the same."""
        self.scope = scope
        inputs = scope.event.extra_fields.inputs
        self.is_backward = scope.name.endswith("backward")
        operands = [_operand(tuple(t.sizes), tuple(t.strides)) for t in inputs[: 3 if self.is_backward else 2]]
        if self.is_backward:
            described = dict(zip(_GEOMETRY, arguments[4:]), gradient=operands[0], wanted=arguments[10])
            described["bias"] = arguments[10][2]
        else:
            described = dict(zip(_GEOMETRY, arguments[3:]), bias=hasattr(inputs[2], "sizes"), **padding)
            benchmark, deterministic, enabled, tf32 = arguments[9:13]
            flags.update(benchmark=benchmark, deterministic=deterministic, cudnn_off=not enabled, tf32=tf32)
        for key in _PER_DIMENSION:
            if len(described[key]) == 1:
                described[key] = described[key] * (len(inputs[0].sizes) - 2)
        described.update(flags, input=operands[-2], weight=operands[-1], dtype=str(inputs[0].dtype))
        self.problem = repr([operands, described["dtype"], [described[key] for key in _GEOMETRY]])
        self.benchmarks = bool(flags.get("benchmark"))
        kernel = "" if self.is_backward else _kernel(scope.event)
        self.observed: dict[str, Any] = {"conv": described, "kernel": kernel, "ids": [], "plans": [], "workspace": 0}

    def add_plan(self, plan: dict[str, Any]) -> None:
        plans = self.observed["plans"]
        if self.benchmarks:  # The candidates of a pass run first, and then the winner.
            plans[:] = [other for other in plans if other["pass"] != plan["pass"]]
        plans.append(plan)

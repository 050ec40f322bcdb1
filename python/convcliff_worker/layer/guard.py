"""Runs one case plainly and then under the guard, and compares the results and the times."""

from __future__ import annotations

import functools
import logging
import logging.handlers
import math
from typing import Any

import torch

import convcliff

from .devices import Cpu, Cuda
from .layer import Layer


@functools.lru_cache(maxsize=None)
def open_device(name: str) -> Cpu:
    return Cpu() if name == "cpu" else Cuda(name, rehearsal=False)


def run(layer: Layer, device: Cpu) -> tuple[float, list[Any]]:
    """Return the milliseconds of a warm pass, and its output and gradients."""
    for _ in range(2):
        torch.manual_seed(0)  # Both sides get the same gradient from above.
        milliseconds = sum(map(device.time, layer.steps()))
    gradients = [tensor.grad for tensor in (layer.input, *layer.module.parameters())]
    return milliseconds, [layer.output.detach(), *(gradients if layer.case["pass"] == "train" else [])]


def largest(tensor: Any) -> float:
    return float(tensor.abs().max())


def compare(request: dict[str, Any]) -> dict[str, Any]:
    device = open_device(request["device"])
    layer = Layer(request, device.name)
    plain_ms, plain = run(layer, device)

    splits = logging.handlers.BufferingHandler(capacity=100)  # The guard logs each layer that it splits.
    logging.getLogger("convcliff").addHandler(splits)
    limit = {"max_elements": request["max_elements"]} if "max_elements" in request else {}
    with convcliff.guard(cpu=device.name == "cpu", **limit):
        guarded_ms, guarded = run(layer, device)

    answer = {"split": bool(splits.buffer), "plain_ms": plain_ms, "guarded_ms": guarded_ms}
    scales = [largest(tensor) for tensor in plain]
    if 0 in scales:
        return {**answer, "blank": True}
    differences = [math.inf if b is None else largest(a - b) / scale for a, b, scale in zip(plain, guarded, scales)]
    return {**answer, "difference": max(differences) if all(map(math.isfinite, differences)) else None}

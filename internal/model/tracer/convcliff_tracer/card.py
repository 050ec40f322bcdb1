"""The GPU that the traced code is told it has."""

from __future__ import annotations

from typing import Any

name = ""
capability = (0, 0)
memory = 0
multiprocessors = 0
cudnn_version: int | None = None


def describe(device: dict[str, Any]) -> None:
    global name, capability, memory, multiprocessors, cudnn_version
    name, capability = device["name"], (device["major"], device["minor"])
    memory, multiprocessors, cudnn_version = device["memory"], device["multiprocessors"], device["cudnn"] or None

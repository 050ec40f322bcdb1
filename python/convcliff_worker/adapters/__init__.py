"""One small module for each framework that the core cannot follow by itself. Each has install(run)."""

from __future__ import annotations

from convcliff_worker.runner.run import Run

from . import ignite, lightning, nnunet, transformers, ultralytics


def install(run: Run) -> None:
    for adapter in (ignite, lightning, nnunet, transformers, ultralytics):
        adapter.install(run)

"""Ultralytics counts its epochs in a `while` loop, by which the core would not know its trainer."""

from __future__ import annotations

from convcliff_worker.runner.run import Run


def install(run: Run) -> None:
    run.coverage.follow("ultralytics/engine/trainer.py", "ultralytics/engine/validator.py")

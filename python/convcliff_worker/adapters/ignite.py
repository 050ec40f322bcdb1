"""Ignite, on which MONAI's workflows and bundles run, has its loops in generators, which cannot be sampled."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.run import Run
from convcliff_worker.sampling.items import length_of


def _run_plain_loops(original: Function, engine: Any, *args: Any, **kwargs: Any) -> Any:
    engine.interrupt_resume_enabled = False
    return original(engine, *args, **kwargs)


def _run_epoch(original: Function, engine: Any) -> Any:
    """Starts from the first batch, as after a whole epoch. The data would else run out in the middle of a later one."""
    state = engine.state
    if state.iteration and state.epoch_length and state.epoch_length == length_of(state.dataloader):
        engine._setup_dataloader_iter()
    return original(engine)


def install(run: Run) -> None:
    run.coverage.follow("ignite/engine/engine.py", "ignite/engine/events.py")
    run.coverage.counted_files += ("ignite/engine/engine.py",)
    patcher = ImportPatcher()
    patcher.patch("ignite.engine.engine", "Engine.run", _run_plain_loops)
    patcher.patch("ignite.engine.engine", "Engine._run_once_on_dataset_legacy", _run_epoch)

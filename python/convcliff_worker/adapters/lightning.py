"""Lightning spreads its loops and their counters over several files, and starts a process for each GPU."""

from __future__ import annotations

import functools
import os
from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.run import Run

_LOOP_FILES = (
    "fit_loop",
    "training_epoch_loop",
    "evaluation_loop",
    "prediction_loop",
    "progress",
    "fetchers",
    "utilities",
)


def _take_gpus(run: Run, original: Function, gpus: list[int], *args: Any, **kwargs: Any) -> Any:
    """Gives the machine as many GPUs as a Trainer asks for."""
    run.gpus = max(run.gpus, max(gpus) + 1)
    if len(gpus) > 1:
        os.environ.setdefault("LOCAL_RANK", "0")  # Lightning then takes the other ranks as started.
    return original(gpus, *args, **kwargs)


def install(run: Run) -> None:
    for folder in ("lightning/pytorch", "pytorch_lightning"):
        run.coverage.follow(*(f"{folder}/loops/{name}.py" for name in _LOOP_FILES))
    patcher = ImportPatcher()
    for package in ("lightning.pytorch", "pytorch_lightning"):  # Made-up scores never improve, and real ones may.
        patcher.patch(package + ".callbacks.early_stopping", "EarlyStopping._run_early_stopping_check", lambda *_: None)
    for package in ("lightning.fabric", "lightning_fabric"):
        patcher.patch(package + ".utilities.device_parser", "_sanitize_gpu_ids", functools.partial(_take_gpus, run))

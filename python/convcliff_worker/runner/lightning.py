"""Lightning keeps its loops to itself, and validates by its own count of batches. So it is asked for short epochs."""

from __future__ import annotations

import functools
import importlib
import os
from typing import Any

from .patching import Function, ImportPatcher
from .run import Run


def _shorten(run: Run, package: str, original: Function, trainer: Any, work: Any, *args: Any, **kwargs: Any) -> Any:
    def stop_when_trained(*_: Any) -> None:
        trainer.should_stop = trainer.should_stop or run.steps.is_trained()

    if work.__name__ == "_fit_impl" and trainer.limit_train_batches:
        trainer.limit_train_batches = run.steps.limit * trainer.accumulate_grad_batches
        trainer.val_check_interval, trainer.check_val_every_n_epoch = 1.0, 1
        callbacks = importlib.import_module(package + ".callbacks")
        trainer.callbacks.append(callbacks.LambdaCallback(on_train_epoch_end=stop_when_trained))
        run.steps.note_shortened()
    return original(trainer, work, *args, **kwargs)


def _take_gpus(run: Run, original: Function, gpus: list[int], *args: Any, **kwargs: Any) -> Any:
    """Gives the machine as many GPUs as a Trainer asks for."""
    run.gpus = max(run.gpus, max(gpus) + 1)
    if len(gpus) > 1:
        os.environ.setdefault("LOCAL_RANK", "0")  # Lightning then takes the other ranks as started.
    return original(gpus, *args, **kwargs)


def install(run: Run) -> None:
    patcher = ImportPatcher()
    for package in ("lightning.pytorch", "pytorch_lightning"):
        patcher.patch(
            package + ".trainer.call", "_call_and_handle_interrupt", functools.partial(_shorten, run, package)
        )
    for package in ("lightning.fabric", "lightning_fabric"):
        patcher.patch(package + ".utilities.device_parser", "_sanitize_gpu_ids", functools.partial(_take_gpus, run))

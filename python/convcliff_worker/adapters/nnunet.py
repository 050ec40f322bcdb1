"""nnU-Net logs into lists that it indexes by epoch, and takes its tiles from a thread that must be drained.

It spends most of its time on the host, in augmenting patches and in resampling results. Neither bears on the GPU.
"""

from __future__ import annotations

import functools
import math
import multiprocessing.pool
import re
import sys
import types
from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.pytorch import map_tensors, torch
from convcliff_worker.runner.run import Run

_PREDICTOR = "nnunetv2.inference.predict_from_raw_data"
_TRAINER = "nnunetv2.training.nnUNetTrainer.nnUNetTrainer"
_TILES = 6  # The thread holds up to three ahead of the running one, so this many reach the peak.


def _list_tiles(run: Run, original: Function, *args: Any, **kwargs: Any) -> list[Any]:
    """Keeps the first tiles and the last. All have the patch's size, and are added to a result made beforehand."""
    tiles = list(original(*args, **kwargs))
    if len(tiles) <= _TILES:
        return tiles
    run.channel.warn(f"of each scan's tiles, which all have one size, nnU-Net was given only {_TILES}")
    return [*tiles[: _TILES - 1], tiles[-1]]


def _make_batch(original: Function, loader: Any) -> Any:
    """Repeats one sample. All have the patch's size."""
    size = loader.batch_size
    if not hasattr(loader, "convcliff_sample"):
        loader.batch_size = 1
        loader.convcliff_sample, loader.batch_size = original(loader), size
    batch = map_tensors(lambda tensor: torch.cat([tensor[:1]] * size), loader.convcliff_sample)
    return {**batch, "keys": list(batch["keys"]) * size}


def _leave_out_export(name: str) -> None:
    """Has a module's pool of processes be one of threads, which are given nothing to do."""
    module = vars(sys.modules[name])
    context = types.SimpleNamespace(Pool=multiprocessing.pool.ThreadPool)
    module["multiprocessing"] = types.SimpleNamespace(**{**vars(multiprocessing), "get_context": lambda _: context})
    module["export_prediction_from_logits"] = module["resample_and_save"] = lambda *_: None
    module["compute_metrics_on_folder"] = lambda *_, **__: {"mean": {}, "foreground_mean": {"Dice": 0.5}}


def _predict(original: Function, *args: Any, **kwargs: Any) -> Any:
    """Is the command. A script that calls the predictor itself may go on to read the results."""
    _leave_out_export(_PREDICTOR)
    return original(*args, **kwargs)


def _validate(run: Run, original: Function, trainer: Any, *args: Any, **kwargs: Any) -> Any:
    training, cases = trainer.do_split()
    data = trainer.dataset_class(trainer.preprocessed_dataset_folder, cases)
    patch = trainer.configuration_manager.patch_size

    def voxels(case: str) -> int:
        shape = data.load_case(case)[0].shape[1:]
        return int(math.prod(map(max, shape, [1] * (len(shape) - len(patch)) + list(patch))))

    largest = sorted(cases, key=voxels)[-2:]  # What one leaves behind is there for the next.
    trainer.do_split = lambda: (training, largest)
    if len(cases) > len(largest):
        run.channel.warn(f"of its {len(cases)} scans for the last validation, nnU-Net was given the two largest")
    _leave_out_export(_TRAINER)
    try:
        return original(trainer, *args, **kwargs)
    finally:
        del trainer.do_split


def _get_configuration(run: Run, original: Function, manager: Any, configuration_name: str) -> Any:
    """Lets `fit` vary the batch, which nnU-Net takes only from its plans."""
    known, asked = manager.plans["configurations"], re.fullmatch(r"(.+)_bs(\d+)", configuration_name)
    if asked and asked[1] in known and configuration_name not in known:
        known[configuration_name] = {"inherits_from": asked[1], "batch_size": int(asked[2])}
        entry = f'"{configuration_name}": {{"inherits_from": "{asked[1]}", "batch_size": {int(asked[2])}}}'
        run.channel.warn(f"to train so, add this to the configurations in nnU-Net's plans file: {entry}")
    return original(manager, configuration_name)


def install(run: Run) -> None:
    run.coverage.follow("nnunetv2/training/logging/nnunet_logger.py")
    patcher = ImportPatcher()
    # Drawing made-up losses would take longer than the epoch's sampled steps.
    patcher.patch("nnunetv2.training.logging.nnunet_logger", "LocalLogger.plot_progress_png", lambda *_: None)
    patcher.patch("nnunetv2.training.dataloading.data_loader", "nnUNetDataLoader.generate_train_batch", _make_batch)
    patcher.patch("nnunetv2.utilities.default_n_proc_DA", "get_allowed_n_proc_DA", lambda _: 0)
    patcher.patch(_TRAINER, "nnUNetTrainer.perform_actual_validation", functools.partial(_validate, run))
    patcher.patch(
        "nnunetv2.utilities.plans_handling.plans_handler",
        "PlansManager.get_configuration",
        functools.partial(_get_configuration, run),
    )
    patcher.patch(
        _PREDICTOR, "nnUNetPredictor._internal_get_sliding_window_slicers", functools.partial(_list_tiles, run)
    )
    for command in ("predict_entry_point", "predict_entry_point_modelfolder"):
        patcher.patch(_PREDICTOR, command, _predict)

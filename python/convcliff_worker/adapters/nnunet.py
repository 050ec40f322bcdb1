"""nnU-Net logs into lists that it indexes by epoch, and takes its tiles from a thread that must be drained."""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.run import Run

_TILES = 6  # The thread holds up to three ahead of the running one, so this many reach the peak.


def _list_tiles(run: Run, original: Function, *args: Any, **kwargs: Any) -> list[Any]:
    """Keeps the first tiles and the last. All have the patch's size, and are added to a result made beforehand."""
    tiles = list(original(*args, **kwargs))
    if len(tiles) <= _TILES:
        return tiles
    run.channel.warn(f"of each scan's tiles, which all have one size, nnU-Net was given only {_TILES}")
    return [*tiles[: _TILES - 1], tiles[-1]]


def install(run: Run) -> None:
    run.coverage.follow("nnunetv2/training/logging/nnunet_logger.py")
    patcher = ImportPatcher()
    # Drawing made-up losses would take longer than the epoch's sampled steps.
    patcher.patch("nnunetv2.training.logging.nnunet_logger", "LocalLogger.plot_progress_png", lambda *_: None)
    patcher.patch(
        "nnunetv2.inference.predict_from_raw_data",
        "nnUNetPredictor._internal_get_sliding_window_slicers",
        functools.partial(_list_tiles, run),
    )

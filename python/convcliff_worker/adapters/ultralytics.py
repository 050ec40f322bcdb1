"""Ultralytics counts its epochs in a `while` loop, and its batches have as many boxes as their images."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.run import Run
from convcliff_worker.sampling.source import MARGIN


def _make_loader(run: Run, original: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
    """Has a loader start with its most crowded image and its largest, which its table of labels tells at once.

    No later batch has more than four times as many boxes on an image, since a mosaic is made of four.
    """
    original(loader, *args, **kwargs)
    data, repeater = loader.dataset, loader.batch_sampler
    if not getattr(data, "labels", None) or "cls" not in data.labels[0]:
        return
    batches = list(repeater.sampler)
    first = [max(batches, key=lambda batch: len(batch) * max(len(data.labels[i]["cls"]) for i in batch))]
    if data.rect:
        first.append(max(batches, key=lambda batch: len(batch) * math.prod(data.batch_shapes[data.batch[batch[0]]])))
    repeater.convcliff_first = first
    run.coverage.source_of(loader).margin = MARGIN


def _list_batches(original: Function, repeater: Any) -> Any:
    return itertools.chain(getattr(repeater, "convcliff_first", ()), original(repeater))


def install(run: Run) -> None:
    run.coverage.follow("ultralytics/engine/trainer.py", "ultralytics/engine/validator.py")
    patcher = ImportPatcher()
    patcher.patch("ultralytics.data.build", "InfiniteDataLoader.__init__", functools.partial(_make_loader, run))
    patcher.patch("ultralytics.data.build", "_RepeatSampler.__iter__", _list_batches)

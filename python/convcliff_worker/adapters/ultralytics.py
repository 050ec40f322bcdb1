"""Ultralytics counts its epochs in a `while` loop, and no two of its steps are alike.

The boxes in a batch vary, and so do the shapes in validation and the batches to a step. Each is set to its worst.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import weakref
from typing import Any

from convcliff_worker.runner.patching import Function, ImportPatcher
from convcliff_worker.runner.pytorch import torch
from convcliff_worker.runner.run import Run

_FOR_EACH_BOX = ("cls", "bboxes", "keypoints", "segments", "obb", "masks")
_IMAGES_MIXED = {"mosaic": 4, "mixup": 2, "cutmix": 2}


@dataclasses.dataclass
class _Adapter:
    run: Run
    settings: weakref.WeakKeyDictionary[Any, Any] = dataclasses.field(default_factory=weakref.WeakKeyDictionary)
    boxes: float = math.inf  # In the last batch that was drawn.

    def build_transforms(self, original: Function, data: Any, hyp: Any = None) -> Any:
        self.settings[data] = hyp
        return original(data, hyp)

    def make_loader(self, original: Function, loader: Any, *args: Any, **kwargs: Any) -> None:
        data: Any = kwargs.get("dataset")
        hyp = self.settings.get(data) if data is not None else None
        counts = sorted(len(label.get("cls", ())) for label in data.labels) if hyp else []
        if not any(counts):
            original(loader, *args, **kwargs)
            return
        # Only a batch's shapes count, so one image is loaded for each, and no workers are needed.
        data.__getitems__ = lambda indices: [data[indices[0]]] * len(indices)
        original(loader, *args, **{**kwargs, "num_workers": 0, "prefetch_factor": None})
        if data.rect:
            data.batch_shapes[:] = max(data.batch_shapes, key=math.prod)
        mixed = math.prod(count for name, count in _IMAGES_MIXED.items() if data.augment and getattr(hyp, name, 0))
        copies = 2 if data.augment and getattr(hyp, "copy_paste", 0) else 1
        most = sum(counts[-mixed:]) * copies
        usual = min(math.ceil(sum(counts) / len(counts) * mixed) * copies, most)
        keys = [key for key in _FOR_EACH_BOX if key != "masks" or not getattr(hyp, "overlap_mask", False)]
        self.run.coverage.source_of(loader).evens_out = functools.partial(self._crowd, most, usual, keys)
        if data.augment:
            self.run.channel.warn(
                f"each training batch was given an image with {most} boxes, the most that one can have"
            )

    def _crowd(self, most: int, usual: int, keys: list[str], batch: Any) -> Any:
        """Gives a batch's first image the most boxes. The loss pads the others to as many."""
        counts = torch.tensor([most] + [usual] * (len(batch["img"]) - 1))
        places = torch.arange(int(counts.sum()))
        for key in filter(batch.__contains__, keys):
            rows = batch[key] if len(batch[key]) else batch[key].new_zeros(1, *batch[key].shape[1:])
            batch[key] = rows[places % len(rows)]
        batch["batch_idx"] = torch.repeat_interleave(counts).to(batch["batch_idx"].dtype)
        self.boxes = len(places)
        return batch

    def pair_boxes(self, original: Function, assigner: Any, scores: Any, *args: Any, **kwargs: Any) -> Any:
        """Its mask pairs boxes with the anchors inside them, and never selects a box that is only padding."""
        self.run.most_selected = self.boxes * scores.shape[1]
        try:
            return original(assigner, scores, *args, **kwargs)
        finally:
            self.run.most_selected = math.inf

    def step_on_each_batch(self, original: Function, trainer: Any, *args: Any, **kwargs: Any) -> Any:
        """A step that keeps its gradients takes the memory of one that has accumulated them, in far less time."""
        result = original(trainer, *args, **kwargs)
        if trainer.accumulate > 1:
            trainer.accumulate, trainer.args.warmup_epochs = 1, 0  # The warm-up would raise it again.
            trainer.optimizer.zero_grad = functools.partial(trainer.optimizer.zero_grad, set_to_none=False)
        return result


def _start_epoch(original: Function, loader: Any) -> Any:
    """Starts from the first batch, as after a whole epoch. The short one would else come anywhere."""
    if not loader.num_workers:
        loader.reset()
    return original(loader)


def install(run: Run) -> None:
    run.coverage.follow("ultralytics/engine/trainer.py", "ultralytics/engine/validator.py")
    run.coverage.counted_files += ("ultralytics/engine/trainer.py",)
    adapter, patcher = _Adapter(run), ImportPatcher()
    patcher.patch("ultralytics.utils.torch_utils", "EarlyStopping.__call__", lambda *_: False)
    patcher.patch("ultralytics.data.dataset", "YOLODataset.build_transforms", adapter.build_transforms)
    patcher.patch("ultralytics.data.build", "InfiniteDataLoader.__init__", adapter.make_loader)
    patcher.patch("ultralytics.data.build", "InfiniteDataLoader.__iter__", _start_epoch)
    patcher.patch("ultralytics.utils.tal", "TaskAlignedAssigner.get_box_metrics", adapter.pair_boxes)
    for name in ("_setup_train", "_build_train_pipeline"):  # The second comes again when it halves its batch.
        patcher.patch("ultralytics.engine.trainer", "BaseTrainer." + name, adapter.step_on_each_batch)
    # Drawing made-up boxes would take longer than the sampled steps.
    patcher.patch("ultralytics.utils.plotting", "plot_images", lambda *_, **__: None)

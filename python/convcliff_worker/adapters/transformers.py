"""Hugging Face's Trainer has ordinary loops, but its callbacks decide when to evaluate, save and stop."""

from __future__ import annotations

import os

from convcliff_worker.runner.patching import ImportPatcher
from convcliff_worker.runner.run import Run


def install(run: Run) -> None:
    # It would otherwise fetch compiled kernels for the GPU that it is told of, and those cannot be traced.
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    run.coverage.follow("transformers/trainer.py", "transformers/trainer_callback.py")
    # Made-up scores never improve, and real ones may.
    ImportPatcher().patch("transformers.trainer_callback", "EarlyStoppingCallback.check_metric_value", lambda *_: None)

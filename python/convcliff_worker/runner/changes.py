"""Changes to how a model runs, made from outside its code: the flags, and the remedies that are tried."""

from __future__ import annotations

import fnmatch
import functools
import importlib
import itertools
from typing import Any

from convcliff_worker.common.pytorch import DTYPES

from .patching import Function
from .pytorch import Tensor, channels_last, map_tensors, torch
from .switches import Switches

# Why a change that was asked for was never made, by its key.
_UNAPPLIED = {
    "batch": "--batch {} changed nothing: no torch DataLoader of the script could give such batches; "
    "set the batch in the script's own arguments",
    "amp": "--amp changed nothing: the script called no torch.nn.Module on the GPU",
    "benchmark": "--benchmark changed nothing: the script called no torch.nn.Module on the GPU",
    "channels_last": "--layout changed nothing: no model had a weight or an input of 4 or 5 dimensions",
    "zero_padding": "--padding-mode changed nothing: no convolution's module had another mode than zeros",
}


class Changes:
    def __init__(self, wanted: dict[str, Any], for_script: bool = False) -> None:
        self.wanted = wanted  # See Changes in request.go.
        self._checkpoints: list[str] = wanted.get("checkpoint") or []
        self._unmatched_checkpoints = list(self._checkpoints)
        self._applied: set[str] = set()
        self._has_loader = False
        # A script has no autocast block of ours, so autocast is switched on from a model's call to backward.
        self._switches_autocast = for_script and wanted.get("amp")
        # Before the first request nothing is wanted, and PyTorch is left as it is.
        self._switches = Switches(wanted.get("enable") or []) if wanted else None

    def unapplied(self) -> str:
        """Returns a sentence on a change that has not been made, or ""."""
        if self._unmatched_checkpoints:
            return f"cannot checkpoint {self._unmatched_checkpoints[0]}: no module of that name was called"
        if self._switches and self._switches.unapplied():
            return self._switches.unapplied()
        missed = (key for key in _UNAPPLIED if self.wanted.get(key) and key not in self._applied)
        return next((_UNAPPLIED[key].format(self.wanted[key]) for key in missed), "")

    def set_batch(self, batches: Any) -> None:
        """Changes a BatchSampler. Only the first, and those that shuffle, are taken to train, and so may grow."""
        wanted = self.wanted.get("batch")
        if not wanted:
            return
        trains = not self._has_loader or not isinstance(batches.sampler, torch.utils.data.SequentialSampler)
        self._has_loader = True
        if trains or wanted < batches.batch_size:
            batches.batch_size = wanted
        has_samples = not hasattr(batches.sampler, "__len__") or len(batches.sampler) >= wanted
        if batches.batch_size == wanted and has_samples:
            self._applied.add("batch")

    def to_layout(self, tensor: Tensor) -> Tensor:
        if self.wanted.get("channels_last") and tensor.dim() in (4, 5):
            self._applied.add("channels_last")
            return tensor.to(memory_format=channels_last(tensor.dim()))
        return tensor

    def before_model(self, model: Any, args: tuple[Any, ...]) -> Any:
        """Changes a model that is about to run, and returns its arguments."""
        self._applied.update(("amp", "benchmark"))
        if self._switches:
            self._switches.before_model()
        if self.wanted.get("benchmark"):
            torch.backends.cudnn.benchmark = True
        if self.wanted.get("zero_padding"):
            for module in model.modules():
                if isinstance(module, torch.nn.modules.conv._ConvNd) and module.padding_mode != "zeros":
                    self._applied.add("zero_padding")
                    module.padding_mode = "zeros"
        if self._switches_autocast:
            torch.set_autocast_enabled(True)
            if hasattr(torch, "set_autocast_dtype"):
                torch.set_autocast_dtype("cuda", DTYPES[self.wanted["amp"]])
            else:
                torch.set_autocast_gpu_dtype(DTYPES[self.wanted["amp"]])
        if not self.wanted.get("channels_last"):
            return args
        for tensor in itertools.chain(model.parameters(), model.buffers()):
            if tensor.dim() in (4, 5):
                tensor.data = self.to_layout(tensor.data)
        return map_tensors(self.to_layout, args)

    def leave_forward(self) -> None:
        if self._switches_autocast:
            torch.set_autocast_enabled(False)
            torch.clear_autocast_cache()

    def wants_checkpoint(self, name: str) -> bool:
        if not self._checkpoints:
            return False
        patterns = [pattern for pattern in self._checkpoints if _matches(pattern, name)]
        self._unmatched_checkpoints = [pattern for pattern in self._unmatched_checkpoints if pattern not in patterns]
        return bool(patterns)


@functools.lru_cache(maxsize=None)
def _matches(pattern: str, name: str) -> bool:
    parts, names = pattern.split("."), name.split(".")
    return len(parts) == len(names) and all(map(fnmatch.fnmatchcase, names, parts))


def call_under_checkpoint(original: Function, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    passes = itertools.count()

    def block(*inputs: Any) -> Any:
        # The second pass goes through the hooks again, so that it is told by the module's name.
        call = functools.partial(original, module) if next(passes) == 0 else module
        return call(*inputs, **kwargs)

    return importlib.import_module("torch.utils.checkpoint").checkpoint(block, *args, use_reentrant=False)

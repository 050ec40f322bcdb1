"""Contents for tensors that have none.

Tensors whose inputs are all known are really computed, on the CPU, so that counters, index lists and labels that are
kept on the GPU stay right. That goes for any small tensor, and up to the size of a batch of labels for those that are
no images, weights or results of a layer. Anything else reads as a placeholder.
"""

from __future__ import annotations

import functools
import re
import sys
import traceback
from typing import Any

from convcliff_worker.runner.pytorch import Tensor, map_tensors, tensors, torch
from convcliff_worker.runner.sites import show_line

from . import host
from .api import Facts, Operator, written_by
from .trace import Trace

_SMALL = 1024
_LABELS = 1 << 20
"""The most elements that are kept for any storage, and for one that may hold labels."""

_NOT_FOR_LABELS = re.compile(r"convolution|mm$|attention|_norm|cdist|dropout|rand(n|_like|n_like)?$|normal|uniform")

# The loss scaler must find no overflow, or it would skip the optimizer.
_LEFT_ALONE = {"_amp_foreach_non_finite_check_and_unscale_", "_amp_update_scale_"}
_NEW_LIKE = {"new_zeros", "new_ones", "new_full"}
_NEED_NOT_KNOW_FIRST = {"fill_", "zero_", "copy_", "all", *_NEW_LIKE}  # Their result may be known all the same.
_UNFILLED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}


def is_exact(trace: Trace, tensor: Tensor) -> bool:
    if tensor.numel() == 0:
        return True
    if not tensor.is_meta:
        return not trace.host.is_made_up(tensor)
    storage = trace.storages.find(tensor)
    return storage is not None and storage.exact and storage.value is not None and storage.value.dtype == tensor.dtype


def on_cpu(trace: Trace, tensor: Tensor) -> Tensor:
    """Returns a tensor's contents, or a placeholder. The caller must not write to it."""
    if not tensor.is_meta:
        return tensor
    storage = trace.storages.find(tensor)
    if storage is None or storage.value is None or storage.value.dtype != tensor.dtype:
        return host.filler(tensor)
    return storage.value.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _note_guessed_count(trace: Trace) -> None:
    """Enters a doubt if the code that reads a made-up whole number makes a size of it."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        where = show_line(frame.f_code.co_filename, line)
        if where:
            if trace.coverage.flow().makes_a_size(frame.f_code.co_filename, line):
                trace.account.doubt("size", f"a size at {where} was guessed")
            return


def _note_read(trace: Trace, tensor: Tensor) -> None:
    trace.coverage.note_placeholder()
    if tensor.dtype != torch.bool and not tensor.is_floating_point():
        _note_guessed_count(trace)
    if tensor.numel() == 1 and not tensor.is_floating_point():
        what = "truth value" if tensor.dtype == torch.bool else "integer"
        trace.unseen(f"{what} of a tensor", "value", f"taken as {on_cpu(trace, tensor).item()}", each_line=True)
    else:
        trace.unseen("values of a tensor", "value", "numbers read from the GPU are placeholders")


def read(trace: Trace, tensor: Tensor) -> Tensor:
    """Is `on_cpu` for values that the traced code will see, and so may act on."""
    if is_exact(trace, tensor):
        return on_cpu(trace, tensor)
    _note_read(trace, tensor)
    return on_cpu(trace, tensor) if tensor.numel() <= host.LARGE else trace.host.make_up(tensor)


def copy_to_host(trace: Trace, tensor: Tensor, dtype: Any = None) -> Tensor:
    """Is `read` for a tensor that the traced code may keep and write to."""
    contents = read(trace, tensor)
    if trace.host.is_hollow(contents):
        return trace.host.make_up(torch.empty_like(tensor, dtype=dtype))
    copy = contents.to(dtype or tensor.dtype, copy=True)
    if not is_exact(trace, tensor):
        trace.host.mark([copy])
    return copy


def run_on_cpu(trace: Trace, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if "device" in kwargs:
        kwargs = {**kwargs, "device": torch.device("cpu")}
    args, kwargs = map_tensors(functools.partial(on_cpu, trace), (args, kwargs))
    return operator(*args, **kwargs)


def _most_kept(trace: Trace, name: str, members: list[Tensor]) -> int:
    is_layers_work = trace.phase != "forward" or trace.modules_moving or _NOT_FOR_LABELS.search(name)
    if is_layers_work or any(t.requires_grad or (t.dim() > 3 and t.is_floating_point()) for t in members):
        return _SMALL
    return _LABELS


def _keep(trace: Trace, tensor: Tensor, value: Tensor, exact: bool, most: int = _SMALL) -> None:
    storage = trace.storages.find(tensor)
    if storage is not None and storage.size <= most * tensor.element_size():
        storage.value = torch.zeros(storage.size // tensor.element_size(), dtype=tensor.dtype)
        storage.value.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).copy_(value)
        storage.exact = exact
        if storage.value.numel() > _SMALL:
            trace.storages.limit_values(storage)


def _forget(trace: Trace, written: list[Tensor]) -> None:
    for storage in map(trace.storages.find, written):
        if storage is not None:
            storage.value = None


def update(trace: Trace, facts: Facts, args: Any, kwargs: Any, inputs: list[Tensor], result: Any, fresh: bool) -> None:
    """Brings the kept contents up to date after an operator that wrote to a tensor, or has a fresh result."""
    name, operator = facts.short_name, facts.operator
    is_moment = name == "zeros_like" and trace.phase == "optimizer" and inputs[0].requires_grad  # Gradients fill it.
    if name in _LEFT_ALONE or is_moment:
        return
    written, outputs = written_by(operator, args, kwargs) if facts.written else [], tensors(result)
    is_test = fresh and outputs[0].dtype == torch.bool
    if inputs and not is_test and name not in _NEED_NOT_KNOW_FIRST and not is_exact(trace, inputs[0]):
        _forget(trace, written)  # As with nearly all of a model's operators.
        return
    if name == "copy_" and not written[0].is_meta:
        return
    if name in _NEW_LIKE:  # It takes only the type of its first argument, which may be large or unknown.
        args = (torch.zeros((), dtype=args[0].dtype), *args[1:])
        inputs = []
    largest = max((tensor.numel() for tensor in inputs + outputs), default=0)
    most = _most_kept(trace, name, inputs + outputs) if _SMALL < largest <= _LABELS else _SMALL
    if name in ("fill_", "zero_", "copy_") and written[0].is_meta and largest <= most:
        storage = trace.storages.find(written[0])
        if storage is not None and storage.size == written[0].numel() * written[0].element_size():
            _keep(trace, written[0], torch.zeros(()), True, most)  # All of it is about to be overwritten.
    exact = False
    if name not in _UNFILLED and largest <= most:
        exact = all(is_exact(trace, tensor) for tensor in inputs)
        # Tests such as isfinite(loss) are worked out from the placeholders, so that they come out as usual.
        if exact or (fresh and largest <= _SMALL and all(tensor.dtype == torch.bool for tensor in outputs)):
            try:
                computed = tensors(run_on_cpu(trace, operator, args, kwargs))
                for output, value in zip(outputs if fresh else [], computed):
                    if output.numel():  # The CPU may give a result that was not asked for.
                        _keep(trace, output, value, exact, most)
            except Exception:  # The CPU lacks some kernels, above all for half precision.
                exact = False
    if name == "all" and fresh and not exact and largest > _SMALL:
        _keep(trace, outputs[0], torch.ones(()), False)
    if not exact:
        _forget(trace, written)

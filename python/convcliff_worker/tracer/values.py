"""Contents for tensors that have none.

Small tensors whose inputs are all known are really computed, on the CPU, so that counters, shapes and
index lists kept on the GPU stay right. Anything else reads as a placeholder.
"""

from __future__ import annotations

import functools
from typing import Any

from convcliff_worker.runner.pytorch import Tensor, map_tensors, tensors, torch

from .api import Operator, arguments, short_name
from .trace import Trace

_SMALL = 1024
"""The most elements that are kept for a storage."""

# The loss scaler must find no overflow, or it would skip the optimizer.
_LEFT_ALONE = {"_amp_foreach_non_finite_check_and_unscale_", "_amp_update_scale_"}
_UNFILLED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}


def _placeholder(tensor: Tensor) -> Tensor:
    """Returns values that trip few checks: 0.5, False, 0 for indices, and 1 for a count, which may be a divisor."""
    is_count = tensor.dim() == 0 and tensor.dtype != torch.bool
    return torch.full(tensor.shape, 0.5 if tensor.is_floating_point() else int(is_count), dtype=tensor.dtype)


def is_exact(trace: Trace, tensor: Tensor) -> bool:
    if not tensor.is_meta or tensor.numel() == 0:
        return True
    storage = trace.storages.find(tensor)
    return storage is not None and storage.exact and storage.value is not None and storage.value.dtype == tensor.dtype


def on_cpu(trace: Trace, tensor: Tensor) -> Tensor:
    """Returns a tensor's contents, or a placeholder. The caller must not write to it."""
    if not tensor.is_meta:
        return tensor
    storage = trace.storages.find(tensor)
    if storage is None or storage.value is None or storage.value.dtype != tensor.dtype:
        return _placeholder(tensor)
    return storage.value.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def read(trace: Trace, tensor: Tensor) -> Tensor:
    """Is `on_cpu` for values that the traced code will see, and so may act on."""
    if not is_exact(trace, tensor):
        if tensor.numel() == 1 and not tensor.is_floating_point():
            what = "truth value" if tensor.dtype == torch.bool else "integer"
            trace.unseen(f"{what} of a tensor", "value", f"taken as {on_cpu(trace, tensor).item()}", each_line=True)
        else:
            trace.unseen("values of a tensor", "value", "numbers read from the GPU are placeholders")
    return on_cpu(trace, tensor)


def run_on_cpu(trace: Trace, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if "device" in kwargs:
        kwargs = {**kwargs, "device": torch.device("cpu")}
    args, kwargs = map_tensors(functools.partial(on_cpu, trace), (args, kwargs))
    return operator(*args, **kwargs)


@functools.lru_cache(maxsize=None)
def _written_arguments(operator: Operator) -> list[str]:
    return [a.name for a in operator._schema.arguments if a.alias_info is not None and a.alias_info.is_write]


def _keep(trace: Trace, tensor: Tensor, value: Tensor, exact: bool) -> None:
    storage = trace.storages.find(tensor)
    if storage is not None and storage.size <= _SMALL * tensor.element_size():
        storage.value = torch.zeros(storage.size // tensor.element_size(), dtype=tensor.dtype)
        storage.value.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).copy_(value)
        storage.exact = exact


def update(trace: Trace, operator: Operator, args: Any, kwargs: dict[str, Any], result: Any, fresh: bool) -> None:
    """Brings the kept contents up to date after an operator, whose result is fresh if it has new storage."""
    name = short_name(operator)
    if name in _LEFT_ALONE or not (fresh or _written_arguments(operator)):
        return
    written = tensors([arguments(operator, args, kwargs)[argument] for argument in _written_arguments(operator)])
    inputs, outputs = tensors((args, kwargs)), tensors(result)
    if name in ("fill_", "zero_", "copy_") and written[0].is_meta and written[0].numel() <= _SMALL:
        storage = trace.storages.find(written[0])
        if storage is not None and storage.size == written[0].numel() * written[0].element_size():
            _keep(trace, written[0], torch.zeros(()), True)  # All of it is about to be overwritten.
    exact = False
    if name not in _UNFILLED and all(tensor.numel() <= _SMALL for tensor in inputs + outputs):
        exact = all(is_exact(trace, tensor) for tensor in inputs)
        # Tests such as isfinite(loss) are worked out from the placeholders, so that they come out as usual.
        if exact or (fresh and all(tensor.dtype == torch.bool for tensor in outputs)):
            try:
                computed = tensors(run_on_cpu(trace, operator, args, kwargs))
                for output, value in zip(outputs if fresh else [], computed):
                    _keep(trace, output, value, exact)
            except Exception:  # The CPU lacks some kernels, above all for half precision.
                exact = False
    elif name == "all" and fresh:
        _keep(trace, outputs[0], torch.ones(()), False)
    if not exact:
        for storage in map(trace.storages.find, written):
            if storage is not None:
                storage.value = None

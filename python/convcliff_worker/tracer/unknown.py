"""Operators that the meta device cannot answer: their result's size depends on data, or they have no meta kernel."""

from __future__ import annotations

from typing import Any

from convcliff_worker.runner.errors import Untraceable
from convcliff_worker.runner.pytorch import RELEASE, Tensor, map_tensors, tensors, torch

from . import sizes, values
from .api import Operator, aten, bytes_of, empty, short_name
from .results import Maker
from .trace import Call, Trace

_MOST_ON_CPU = 256 << 20
_BY_DATA = ("unique", "bincount", "repeat_interleave", "pack_padded", "ctc_loss")


def _count_selected(call: Call, mask: Tensor, name: str) -> int:
    if values.is_exact(call.trace, mask):
        return int(values.on_cpu(call.trace, mask).count_nonzero())
    count = int(min(mask.numel(), call.trace.most_selected))
    which = "every element" if count == mask.numel() else "every element that can be"
    call.trace.unseen(name, "shape", which + " is taken as selected", each_line=True)
    return count


def _nonzero(call: Call) -> Tensor:
    return empty([call["self"].dim(), _count_selected(call, call["self"], "nonzero")], torch.int64).t()


def _masked_select(call: Call) -> Tensor:
    mask = call["mask"].expand(torch.broadcast_shapes(call["self"].shape, call["mask"].shape))
    return empty([_count_selected(call, mask, "masked_select")], call["self"].dtype)


def _index(call: Call) -> Tensor:
    indices: list[Tensor | None] = []
    for index in call["indices"]:
        if index is None:
            indices.append(None)
        elif index.dtype in (torch.bool, torch.uint8):
            count = _count_selected(call, index, "indexing by a mask")
            indices += [empty([count], torch.int64)] * index.dim()
            call.details.setdefault("copies", []).append(8 * count * index.dim())
        else:
            indices.append(empty(index.shape, index.dtype))
    return aten.index.Tensor(call["self"], indices)


def _unique(call: Call) -> Any:
    x = call["self"]
    if values.is_exact(call.trace, x):
        count = values.on_cpu(call.trace, x).unique().numel()
    else:
        count = 1
        sizes.guess(call.trace, "unique", "one value is taken as found")
    inverse = x.shape if call["return_inverse"] else [0]
    counts = [count if call["return_counts"] else 0]
    return empty([count], x.dtype), empty(inverse, torch.int64), empty(counts, torch.int64)


def _bincount(call: Call) -> Tensor:
    x, weights = call["self"], call["weights"]
    if values.is_exact(call.trace, x):
        count = torch.bincount(values.on_cpu(call.trace, x), minlength=call["minlength"]).numel()
    else:
        count = max(call["minlength"], 1)
        if call["minlength"]:  # It is given as the number of classes.
            call.trace.unseen("bincount", "shape", f"{count} bins are taken", each_line=True)
        else:
            sizes.guess(call.trace, "bincount", "one bin is taken")
    return empty([count], torch.int64 if weights is None else weights.dtype)


def _nms(call: Call) -> Tensor:
    call.trace.unseen("nms", "shape", "every box is taken as kept", each_line=True)
    return empty([call["dets"].shape[0]], torch.int64)


MAKERS: dict[str, Maker] = {
    "aten::nonzero": _nonzero,
    "aten::masked_select": _masked_select,
    "aten::index.Tensor": _index,
    "aten::_unique2": _unique,
    "aten::bincount": _bincount,
    "torchvision::nms": _nms,
    "aten::index_put_": lambda call: call["self"],
    "aten::_index_put_impl_": lambda call: call["self"],
}


def is_unanswerable(operator: Operator, error: Exception) -> bool:
    """Tells a meta kernel's "I cannot know" from a fault in the traced code."""
    says_so = any(word in str(error).lower() for word in ("meta", "fake impl", "abstract impl"))
    return isinstance(error, NotImplementedError) or says_so or _by_data(operator)


def _by_data(operator: Operator) -> bool:
    return any(word in short_name(operator) for word in _BY_DATA)


def stand_in(trace: Trace, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Learns the shapes of a result by running the operator on the CPU."""
    name, inputs = short_name(operator), tensors((args, kwargs))
    if name.endswith("_") and not name.startswith("resize"):
        return args[0] if operator._schema.returns else None
    advice = "; a newer PyTorch may have one" if "::" not in name and RELEASE < (2, 4) else ""
    problem = f"PyTorch {torch.__version__} has no meta kernel for {name}{advice}"
    if sum(map(bytes_of, inputs)) > _MOST_ON_CPU:
        raise Untraceable(f"{problem}. Its inputs are too large to try it on the CPU")
    half = [tensor.dtype for tensor in inputs if tensor.dtype in (torch.float16, torch.bfloat16)]

    def widen(tensor: Tensor) -> Tensor:
        return values.on_cpu(trace, tensor).float() if tensor.dtype in half else tensor

    def restore(tensor: Tensor) -> Tensor:
        dtype = half[0] if half and tensor.dtype == torch.float32 else tensor.dtype
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=dtype, device="meta")

    try:
        result = values.run_on_cpu(trace, operator, map_tensors(widen, args), map_tensors(widen, kwargs))
    except NotImplementedError:
        advice = "" if "::" not in name else ". torch.library.register_fake gives an extension one"
        raise Untraceable(f"{problem}, and none for the CPU{advice}") from None
    deciding = [tensor for tensor in inputs if "unique" in name or "::" in name or not tensor.is_floating_point()]
    if (_by_data(operator) or "::" in name) and not all(values.is_exact(trace, tensor) for tensor in deciding):
        sizes.guess(trace, name, "sized by a run on placeholders")
    return map_tensors(restore, result)

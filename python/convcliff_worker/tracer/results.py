"""Operators whose CUDA kernels return something else than their meta kernels, or which have none."""

from __future__ import annotations

from typing import Any, Callable

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import RELEASE, Tensor, torch

from . import convolution, values
from .api import bytes_of, empty, storage_of
from .trace import Call

Maker = Callable[[Call], Any]

# Older releases allocate a reduced loss at full size and then shrink it, on every device, which keeps its storage.
_LOSS_KEEPS_FULL_STORAGE = storage_of(torch.nn.functional.mse_loss(torch.zeros(2), torch.zeros(2))).nbytes() > 4


def _like(x: Tensor, dtype: Any = None) -> Tensor:
    """Is empty_like: a dense tensor with the strides of x, in their order."""
    order = sorted(range(x.dim()), key=lambda i: (x.stride(i) or float("inf"), -i))
    strides, step = [0] * x.dim(), 1
    for i in order:
        strides[i], step = step, step * max(x.shape[i], 1)
    dense = all(stride == x.stride(i) or x.shape[i] == 1 for i, stride in enumerate(strides))
    return torch.empty_strided(x.shape, x.stride() if dense else strides, dtype=dtype or x.dtype, device=x.device)


def _accumulator(x: Tensor) -> Any:
    return torch.float64 if x.dtype == torch.float64 else torch.float32


def _product(call: Call, left: str, right: str) -> Tensor:
    return empty([*call[left].shape[:-1], call[right].shape[-1]], call["out_dtype"])


def _native_batch_norm(call: Call) -> Any:
    x = call["input"]
    return _like(x), empty([x.shape[1]], _accumulator(x)), empty([x.shape[1]], _accumulator(x))


def _native_batch_norm_backward(call: Call) -> Any:
    x, weight, wanted = call["input"], call["weight"], call["output_mask"]
    dtype = x.dtype if weight is None else weight.dtype
    of_input = _like(x) if wanted[0] else None
    return (of_input, *(empty([x.shape[1]], dtype) if is_wanted else None for is_wanted in wanted[1:]))


def _cudnn_batch_norm(call: Call) -> Any:
    x, dtype = call["input"], call["weight"].dtype
    statistics = [x.shape[1] if call["training"] else 0]
    output = empty(x.shape, x.dtype, layout_of(x))
    return output, empty(statistics, dtype), empty(statistics, dtype), empty([0], torch.uint8)


def _cudnn_batch_norm_backward(call: Call) -> Any:
    x, weight = call["input"], call["weight"]
    return empty(x.shape, x.dtype, layout_of(x)), _like(weight), _like(weight)


def _native_layer_norm(call: Call) -> Any:
    x, shape = call["input"], list(call["normalized_shape"])
    if list(x.shape[-len(shape) :]) != shape:
        raise RuntimeError(f"layer_norm over {shape} got an input of size {list(x.shape)}")
    statistics = [*x.shape[: -len(shape)], *[1] * len(shape)]
    return empty(x.shape, x.dtype), empty(statistics, _accumulator(x)), empty(statistics, _accumulator(x))


def _native_group_norm(call: Call) -> Any:
    x, statistics = call["input"], [call["N"], call["group"]]
    return empty(x.shape, x.dtype, layout_of(x)), empty(statistics, x.dtype), empty(statistics, x.dtype)


def _norm_backward(call: Call) -> Any:
    x, shape = call["input"], call.get("normalized_shape") or [call["C"]]
    layout = layout_of(x) if "group" in call else torch.contiguous_format
    gradients = empty(x.shape, x.dtype, layout), empty(shape, x.dtype), empty(shape, x.dtype)
    return tuple(gradient if wanted else None for gradient, wanted in zip(gradients, call["output_mask"]))


def _fused_rms_norm(call: Call) -> Any:
    x, normalized = call["input"], len(call["normalized_shape"])
    return empty(x.shape, x.dtype), empty([*x.shape[:-normalized], *[1] * normalized], _accumulator(x))


def _efficient_attention(call: Call) -> Any:
    query = call["query"]
    batch, heads, length, _ = query.shape
    output = empty([batch, length, heads, call["value"].shape[-1]], query.dtype).transpose(1, 2)
    sums = empty([batch, heads, length + -length % 32 if call["compute_log_sumexp"] else 0], torch.float32)
    seed_device = query.device if not call["dropout_p"] and RELEASE >= (2, 16) else "cpu"
    return output, sums, *(torch.zeros((), dtype=torch.int64, device=seed_device) for _ in range(2))


def _cudnn_attention(call: Call) -> Any:
    query, width = call["query"], call["value"].shape[-1]
    batch, heads, length, _ = query.shape
    is_interleaved = query.stride(1) < query.stride(2)  # The output takes the query's order in memory.
    output = empty([batch, length, heads, width] if is_interleaved else [batch, heads, length, width], query.dtype)
    sums = empty([batch, heads, length, 1] if call["compute_log_sumexp"] else [0], torch.float32)
    seeds = [empty([], torch.int64) for _ in range(2)]
    lengths = length, call["key"].shape[2]
    return output.transpose(1, 2) if is_interleaved else output, sums, None, None, *lengths, *seeds, None


def _attention_gradients(call: Call) -> Any:
    return tuple(_like(call[name]) for name in ("query", "key", "value"))


def _efficient_attention_gradients(call: Call) -> Any:
    """They have their heads interleaved, and the bias's has its rows padded."""
    shapes = (call[name].transpose(1, 2).shape for name in ("query", "key", "value"))
    gradients = [empty(shape, call["query"].dtype).transpose(1, 2) for shape in shapes]
    bias = call["attn_bias"]
    if bias is None or not call["grad_input_mask"][3]:
        return (*gradients, None)
    length = bias.shape[-1]
    return (*gradients, empty([*bias.shape[:-1], length + -length % 16], bias.dtype)[..., :length])


def _pad(call: Call) -> Tensor:
    x, padding = call["self"], call["padding"]
    shape = list(x.shape)
    for i in range(len(padding) // 2):
        shape[-1 - i] += padding[2 * i] + padding[2 * i + 1]
    return empty(shape, x.dtype)


def _reflect(call: Call) -> Tensor:
    x, padding = call["self"], call["padding"]
    if any(amount >= x.shape[-1 - i // 2] for i, amount in enumerate(padding)):
        raise RuntimeError(f"reflection padding {list(padding)} must be less than the input's size {list(x.shape)}")
    return _pad(call)


def _elementwise_loss(call: Call) -> Tensor:
    x, target = call["self"], call["target"]
    shape, dtype = torch.broadcast_shapes(x.shape, target.shape), torch.promote_types(x.dtype, target.dtype)
    losses = _like(x, dtype) if shape == x.shape else empty(shape, dtype)
    if call["reduction"] == 0:
        return losses
    call.details["scratch"] = [bytes_of(losses)]
    return losses.as_strided([], []) if _LOSS_KEEPS_FULL_STORAGE else empty([], dtype)


def _softmax(call: Call) -> Tensor:
    return empty(call["self"].shape, torch.float32 if call["half_to_float"] else call["self"].dtype)


def _read(call: Call, argument: str) -> Tensor:
    return values.read(call.trace, call[argument])


def _to_copy(call: Call) -> Tensor:
    x, device, layout = call["self"], call["device"], call["memory_format"]
    if device is not None and device.type == "cpu":
        return values.copy_to_host(call.trace, x, call["dtype"])
    shape = x.size()  # A lazy module's weight has no .shape yet.
    if layout not in (None, torch.preserve_format):
        return empty(shape, call["dtype"] or x.dtype, layout)
    return _like(torch.empty_strided(shape, x.stride(), dtype=x.dtype, device="meta"), call["dtype"])


def _copy(call: Call) -> Tensor:
    destination, source = call["self"], call["src"]
    if not destination.is_meta:
        host, contents = call.trace.host, _read(call, "src")
        if not values.is_exact(call.trace, source):
            host.mark([destination])
        return destination if host.is_hollow(contents) or host.is_hollow(destination) else destination.copy_(contents)
    source.expand(destination.shape)  # It raises if the shapes do not agree.
    return destination


MAKERS: dict[str, Maker] = {
    "aten::convolution": convolution.forward,
    "aten::cudnn_convolution": convolution.direct,
    "aten::convolution_backward": convolution.backward,
    "aten::native_batch_norm": _native_batch_norm,
    "aten::native_batch_norm_backward": _native_batch_norm_backward,
    "aten::cudnn_batch_norm": _cudnn_batch_norm,
    "aten::cudnn_batch_norm_backward": _cudnn_batch_norm_backward,
    "aten::native_layer_norm": _native_layer_norm,
    "aten::native_layer_norm_backward": _norm_backward,
    "aten::native_group_norm": _native_group_norm,
    "aten::native_group_norm_backward": _norm_backward,
    "aten::_fused_rms_norm": _fused_rms_norm,
    "aten::_fused_rms_norm_backward": _norm_backward,
    "aten::_scaled_dot_product_efficient_attention": _efficient_attention,
    "aten::_scaled_dot_product_efficient_attention_backward": _efficient_attention_gradients,
    "aten::_scaled_dot_product_cudnn_attention": _cudnn_attention,
    "aten::_scaled_dot_product_cudnn_attention_backward": _attention_gradients,
    "aten::mish_backward": lambda call: _like(call["self"]),
    "aten::native_dropout": lambda call: (_like(call["input"]), _like(call["input"], torch.bool)),
    "aten::native_dropout_backward": lambda call: _like(call["grad_output"]),
    "aten::log_sigmoid_forward": lambda call: (_like(call["self"]), empty([0], call["self"].dtype)),
    "aten::log_sigmoid_backward": lambda call: _like(call["self"]),
    "aten::mse_loss": _elementwise_loss,
    "aten::smooth_l1_loss": _elementwise_loss,
    "aten::addmm.dtype": lambda call: _product(call, "mat1", "mat2"),
    "aten::baddbmm.dtype": lambda call: _product(call, "batch1", "batch2"),
    **{f"aten::{name}.dtype_out": lambda call: call["out"] for name in ("addmm", "baddbmm")},
    "aten::_softmax": _softmax,
    "aten::_log_softmax": _softmax,
    "aten::_to_copy": _to_copy,
    "aten::copy_": _copy,
    "aten::_local_scalar_dense": lambda call: _read(call, "self").item(),
    "aten::equal": lambda call: bool(torch.equal(_read(call, "self"), _read(call, "other"))),
    "aten::allclose": lambda call: bool(torch.allclose(_read(call, "self"), _read(call, "other"))),
    "aten::_amp_foreach_non_finite_check_and_unscale_": lambda call: None,
    "aten::_amp_update_scale_": lambda call: call["self"],
    **{f"aten::reflection_pad{n}d": _reflect for n in (1, 2, 3)},
    **{f"aten::replication_pad{n}d": _pad for n in (1, 2, 3)},
    **{
        f"aten::{mode}_pad{n}d_backward": lambda call: empty(call["self"].shape, call["self"].dtype)
        for mode in ("reflection", "replication")
        for n in (1, 2, 3)
    },
}


def _pool3d(call: Call) -> Any:
    x, kernel = call["self"], list(call["kernel_size"])
    settings = kernel, list(call["stride"] or kernel), list(call["padding"]), list(call["dilation"])
    shape = list(x.shape)
    for i in range(3):
        size, stride, padding, dilation = (numbers[i % len(numbers)] for numbers in settings)
        length, reach = shape[i - 3], dilation * (size - 1) + 1
        rounding = stride - 1 if call["ceil_mode"] else 0
        count = (length + 2 * padding - reach + rounding) // stride + 1
        last_starts_outside = call["ceil_mode"] and (count - 1) * stride >= length + padding
        shape[i - 3] = count - 1 if last_starts_outside else count
    if min(shape[-3:]) < 1:
        raise RuntimeError(f"max_pool3d's input of size {list(x.shape)} is too small for its kernel")
    return empty(shape, x.dtype, layout_of(x)), empty(shape, torch.int64, layout_of(x))


def _adaptive_pool(call: Call) -> Tensor:
    x, size = call["self"], call["output_size"]
    return empty([*x.shape[: -len(size)], *size], x.dtype)


if RELEASE < (2, 1):  # These had no meta kernel yet, and 3D models need them at sizes that the CPU cannot stand in for.
    MAKERS["aten::max_pool3d_with_indices"] = _pool3d
    MAKERS["aten::_adaptive_avg_pool3d"] = _adaptive_pool
    for _name in ("max_pool3d_with_indices", "_adaptive_avg_pool3d", "_adaptive_avg_pool2d", "nll_loss2d"):
        MAKERS[f"aten::{_name}_backward"] = lambda call: _like(call["self"])
    MAKERS["aten::nll_loss2d_forward"] = lambda call: (
        empty(call["target"].shape if call["reduction"] == 0 else [], call["self"].dtype),
        empty([], call["self"].dtype),
    )

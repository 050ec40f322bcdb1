"""What CUDA's kernels allocate besides their results, as far as it is known. The rest is named as unseen."""

from __future__ import annotations

import functools
import os
from typing import Any

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.pytorch import Tensor, tensors, torch

from .api import Operator, arguments, bytes_of, short_name
from .trace import Trace


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_FLASH_BACKWARD = "_scaled_dot_product_flash_attention_backward"
_BLAS = _words("mm addmm bmm baddbmm addbmm mv addmv dot vdot _addmm_activation")

# These kernels work on a contiguous copy of their first argument, unless it is contiguous already.
_COPY_TO_CONTIGUOUS = _words("""
    _softmax _log_softmax _softmax_backward_data _log_softmax_backward_data native_layer_norm
    native_layer_norm_backward nll_loss2d_forward reflection_pad1d reflection_pad2d reflection_pad3d
    upsample_nearest3d upsample_nearest3d_backward upsample_trilinear3d_backward avg_pool3d _adaptive_avg_pool3d
""")

# These do the same, but also accept channels-last.
_COPY_TO_DENSE = _words("""
    max_pool2d_with_indices max_pool2d_with_indices_backward max_pool3d_with_indices max_pool3d_with_indices_backward
    avg_pool2d avg_pool2d_backward upsample_nearest2d upsample_nearest2d_backward upsample_bilinear2d_backward
""")

# Beside elementwise operators and the above, these need nothing but their results.
_NO_SCRATCH = _words("""
    _to_copy _unsafe_view _local_scalar_dense _amp_foreach_non_finite_check_and_unscale_ _amp_update_scale_ arange
    bernoulli cat clone constant_pad_nd convolution convolution_backward copy embedding empty empty_like
    cudnn_convolution
    empty_strided eye fill flip full full_like gather index index_select linspace masked_fill mse_loss
    mse_loss_backward native_dropout native_dropout_backward new_empty new_empty_strided new_full new_ones new_zeros
    nll_loss_backward nll_loss_forward nll_loss2d_backward normal ones ones_like rand rand_like randint randn
    randn_like random repeat resize scalar_tensor scatter scatter_add select_backward set slice_backward
    smooth_l1_loss smooth_l1_loss_backward stack tril triu uniform zero zeros zeros_like unsafe_split
    as_strided squeeze t transpose unsqueeze
    upsample_bilinear2d upsample_trilinear3d upsample_linear1d replication_pad1d replication_pad2d replication_pad3d
    replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward
    abs add addcdiv addcmul clamp div eq exp ge gelu gelu_backward gt hardswish hardswish_backward hardtanh
    hardtanh_backward le leaky_relu leaky_relu_backward lerp log lt mul ne neg pow reciprocal relu rsqrt rsub sigmoid
    sigmoid_backward silu silu_backward sqrt sub tanh tanh_backward threshold_backward where _prelu_kernel
    _prelu_kernel_backward elu elu_backward hardsigmoid hardsigmoid_backward
""")


@functools.lru_cache(maxsize=None)
def _is_known(operator: Operator) -> bool:
    name = short_name(operator)
    elementwise = getattr(torch.Tag, "pointwise", None) in operator.tags or name.startswith("_foreach_")
    return elementwise or bool({name, name.rstrip("_")} & (_NO_SCRATCH | _BLAS | _COPY_TO_CONTIGUOUS | _COPY_TO_DENSE))


def _blas_takes(matrix: Tensor) -> bool:
    if matrix.dim() < 2:
        return True
    (rows, columns), (down, across) = matrix.shape[-2:], matrix.stride()[-2:]
    return bool(matrix.is_contiguous() or (across == 1 and down >= columns) or (down == 1 and across >= rows))


def _fuses_bias(name: str, call: dict[str, Any]) -> bool:
    """Says whether a matrix product is one for cuBLASLt, which adds a row of biases on the way."""
    if name not in ("addmm", "_addmm_activation") or os.environ.get("DISABLE_ADDMM_CUDA_LT") == "1":
        return False
    bias, (depth, width) = call["self"], call["mat2"].shape
    is_row = bias.is_contiguous() and list(bias.shape) == [width]
    return bool(is_row and call["beta"] == 1 and bias.is_floating_point() and depth > 1 and width > 1)


def _reduction(x: Tensor, dimensions: list[int] | None) -> list[int] | None:
    """Returns a dense tensor's shape in memory as (summed, kept, summed) and its element size, if it has that form."""
    summed = {d % max(x.dim(), 1) for d in dimensions} if dimensions else set(range(x.dim()))
    outer, kept, inner = range(3)
    shape, part, step = [1, 1, 1], inner, 1
    for d in sorted((d for d in range(x.dim()) if x.shape[d] != 1), key=x.stride):
        if x.stride(d) != step or (part == outer and d not in summed):
            return None
        if d not in summed:
            part = kept
        elif part == kept:
            part = outer
        shape[part] *= x.shape[d]
        step *= x.shape[d]
    return [*shape, x.element_size()] if x.numel() and x.is_floating_point() else None


def _attention_backward(name: str, query: Tensor, key: Tensor, value: Tensor) -> list[int]:
    """Returns the sizes of the fp32 row sums and query gradient that a fused kernel accumulates in.

    Where heads share keys and values, it also has their gradients for each head, before it sums them.
    """
    batch, heads, length, width = query.shape
    if name == _FLASH_BACKWARD:
        length, width = length + -length % 128, width + -width % 32
    rows, sharing = batch * heads * length, heads // key.shape[1]
    return [4 * rows, 4 * rows * width, *(sharing * bytes_of(x) for x in (key, value) if sharing > 1)]


def _temporaries(name: str, args: tuple[Any, ...], result: Any) -> list[int] | None:
    """Returns the sizes of what a kernel computes on its way, or None if that is not one of those known."""
    if name == "_softmax_backward_data":
        return [max(bytes_of(args[0]), bytes_of(args[1]))]
    if name == "native_layer_norm_backward":  # It copies its input before the results, and the gradient after them.
        return [] if args[0].is_contiguous() else [bytes_of(args[0])]
    if name == "roll":
        return [bytes_of(result)] * (len(args[1]) - 1)
    if name == "logsumexp":
        return [bytes_of(result), bytes_of(args[0])]
    if name in ("huber_loss", "binary_cross_entropy"):
        return [bytes_of(args[0])] if result.dim() == 0 else []
    if name in ("upsample_nearest3d", "upsample_trilinear3d_backward"):
        return [] if result.is_contiguous() else [bytes_of(result)]
    if name in (_FLASH_BACKWARD, "_scaled_dot_product_cudnn_attention_backward"):
        return _attention_backward(name, *args[1:4])
    return None


def add(trace: Trace, operator: Operator, args: Any, kwargs: Any, result: Any, details: dict[str, Any]) -> None:
    """Adds to an event's details what the kernel allocates besides its result, and its use of cuBLAS."""
    name, copied = short_name(operator), []
    temporaries = _temporaries(name, args, result)
    reduction = _reduction(args[0], args[1] if len(args) > 1 else None) if name in ("sum", "mean") else None
    if name in ("mse_loss", "smooth_l1_loss", "huber_loss") and result.dim() == 0:
        reduction = [1, 1, args[0].numel(), args[0].element_size()]
    if temporaries:
        details["scratch"] = temporaries
    if reduction:
        details["reduces"] = reduction
    if name in _BLAS:
        details["blas"] = {"fuses_bias": _fuses_bias(name, arguments(operator, args, kwargs))}
        details["blas"]["one_row"] = result.dim() == 2 and result.shape[0] == 1
        copied = [matrix for matrix in tensors(args)[-2:] if not _blas_takes(matrix)]
    elif name in _COPY_TO_CONTIGUOUS or name in _COPY_TO_DENSE:
        layout = layout_of(args[0]) if name in _COPY_TO_DENSE else torch.contiguous_format
        operands = args[1:2] if name == "native_layer_norm_backward" else args[:1]
        copied = [operand for operand in operands if not operand.is_contiguous(memory_format=layout)]
    elif name == _FLASH_BACKWARD:  # It wants the gradient and the output with their heads interleaved.
        copied = [tensor for tensor in (args[0], args[4]) if not tensor.transpose(1, 2).is_contiguous()]
    elif "::" in name:
        trace.unseen(name, "extension", "its results are counted, and nothing that it allocates inside")
    elif temporaries is None and reduction is None and not _is_known(operator):
        trace.unseen(name, "scratch")
    if copied:
        details["copies"] = [bytes_of(tensor) for tensor in copied]

"""Operators that PyTorch breaks into different kernels on CUDA than on the meta device.

Each function takes the call, and a function that does what the meta device would.
"""

from __future__ import annotations

from typing import Any, Callable

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import RELEASE, Tensor, map_tensors, torch

from .api import aten
from .trace import Call

_HALF = (torch.float16, torch.bfloat16)


def _dropout(call: Call, usual: Function) -> Tensor:
    """The fused kernel keeps a mask of one byte an element, where the other keeps noise as wide as the input."""
    if call["train"] and 0 < call["p"] < 1 and call["input"].numel():
        return aten.native_dropout(call["input"], call["p"], True)[0]
    return usual()


def _batch_norm(call: Call, usual: Function) -> Tensor:
    x, weight, bias, training = call["input"], call["weight"], call["bias"], call["training"]
    for name in ("running_mean", "weight"):
        if call[name] is not None and call[name].numel() != x.shape[1]:
            raise RuntimeError(f"{name} should contain {x.shape[1]} elements not {call[name].numel()}")
    by_cudnn = (
        torch.backends.cudnn.enabled
        and weight is not None
        and bias is not None
        and torch.bfloat16 not in (x.dtype, weight.dtype)
        and (x.dtype != torch.float16 or weight.dtype == torch.float32)
        and (training or call["running_mean"] is not None)
        and x.dim() >= 3
        and x.shape[0] <= (880801 if training else 65535)
        and 0 < x.numel() < 2**31 - 1
    )
    if not by_cudnn:
        return usual()
    dense = x.contiguous(memory_format=layout_of(x))
    statistics = call["running_mean"], call["running_var"]
    return aten.cudnn_batch_norm(dense, weight, bias, *statistics, training, call["momentum"], call["eps"])[0]


def _softmax(kernel: Any) -> Callable[[Call, Function], Tensor]:
    def choose(call: Call, usual: Function) -> Tensor:
        """CUDA's kernel reads fp16 and writes fp32, with no copy between."""
        if call["self"].dtype == torch.float16 and call["dtype"] == torch.float32:
            return kernel(call["self"], call["dim"], True)
        return usual()

    return choose


def _pad(call: Call, usual: Function) -> Tensor:
    with call.trace.making("padded_copies"):
        return usual()


def _one_hot(call: Call, _: Function) -> Tensor:
    labels, classes = call["self"], call["num_classes"]
    if classes == -1:
        classes = int(labels.max()) + 1
    return labels.new_zeros([*labels.shape, classes]).scatter_(-1, labels.unsqueeze(-1), 1)


def _attention_kernel(call: Call) -> str:
    query, key, value, mask = call["query"], call["key"], call["value"], call["attn_mask"]
    inputs, switches = (query, key, value), torch.backends.cuda
    if any(x.dim() != 4 or x.stride(-1) != 1 or x.shape[0] != query.shape[0] or not x.numel() for x in inputs):
        return "math"
    same_heads, width = query.shape[1] == key.shape[1], query.shape[-1]
    if (
        switches.flash_sdp_enabled()
        and call.trace.card.major >= 8
        and query.dtype in _HALF
        and mask is None
        and width == value.shape[-1] <= (256 if RELEASE >= (2, 2) else 128)
        and (same_heads or call.get("enable_gqa"))
        and not (call["is_causal"] and query.shape[2] != key.shape[2])
    ):
        return "flash"
    dtypes = (torch.float32, *_HALF) if call.trace.card.major >= 8 else (torch.float32, torch.float16)
    alignment = 16 // query.element_size()
    aligned = width % alignment == 0 and value.shape[-1] % alignment == 0
    usable = switches.mem_efficient_sdp_enabled() and query.dtype in dtypes and same_heads and aligned
    return "efficient" if usable else "math"


def _attention(call: Call, usual: Function) -> Tensor:
    """The fused kernels never hold the matrix of scores."""
    kernel = _attention_kernel(call)
    if kernel == "math":
        return usual()
    if RELEASE < (2, 1):
        call.trace.unseen("scaled_dot_product_attention", "approximate", "traced unfused, which needs more memory")
        return usual()
    inputs, mask = [call["query"], call["key"], call["value"]], call["attn_mask"]
    options = call["dropout_p"], call["is_causal"]
    if kernel == "flash":
        width = inputs[0].shape[-1]
        inputs = [aten.constant_pad_nd(x, [0, -width % 8]) if width % 8 else x for x in inputs]
        output = aten._scaled_dot_product_flash_attention(*inputs, *options)[0]
        return output[..., :width] if width % 8 else output
    if mask is not None:
        if mask.dtype == torch.bool:
            mask = torch.zeros_like(mask, dtype=inputs[0].dtype).masked_fill_(mask.logical_not(), float("-inf"))
        length = mask.shape[-1]
        if length % 8:
            mask = aten.constant_pad_nd(mask, [0, -length % 8])[..., :length]
        mask = mask.expand(*inputs[0].shape[:3], inputs[1].shape[2])
    for_backward = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    return aten._scaled_dot_product_efficient_attention(*inputs, mask, for_backward, *options)[0]


def _recurrent(operator: Any) -> Callable[[Call, Function], Any]:
    def choose(call: Call, usual: Function) -> Any:
        text = "traced step by step, without cuDNN's workspace and reserve"
        call.trace.unseen("recurrent layers", "approximate", text)
        if not call.trace.thread.autocast:
            return usual()
        with call.trace.setting(autocast=False):
            return operator(**map_tensors(lambda x: x.half() if x.is_floating_point() else x, call))

    return choose


def _linear(call: Call, usual: Function) -> Tensor:
    """Adds the bias in place, which PyTorch does not for meta tensors."""
    x, bias = call["input"], call["bias"]
    if bias is None or x.dim() < 3 or x.is_contiguous():
        return usual()
    return x.matmul(call["weight"].t()).add_(bias)


CHOICES: dict[str, Callable[[Call, Function], Any]] = {
    "aten::dropout": _dropout,
    "aten::batch_norm": _batch_norm,
    "aten::softmax.int": _softmax(aten._softmax),
    "aten::log_softmax.int": _softmax(aten._log_softmax),
    "aten::pad": _pad,
    "aten::one_hot": _one_hot,
    "aten::scaled_dot_product_attention": _attention,
    "aten::linear": _linear,
    **{
        f"aten::{name}.{form}": _recurrent(getattr(getattr(aten, name), form))
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
        for form in ("input", "data")
    },
}

"""Operators that PyTorch breaks into different kernels on CUDA than on the meta device.

Each function takes the call, and a function that does what the meta device would.
"""

from __future__ import annotations

from typing import Any, Callable

from convcliff_worker.common.pytorch import layout_of
from convcliff_worker.runner.patching import Function
from convcliff_worker.runner.pytorch import Tensor, map_tensors, torch

from . import attention
from .api import aten
from .trace import Call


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
    "aten::scaled_dot_product_attention": attention.attend,
    "aten::_fused_sdp_choice": attention.choose,
    "aten::linear": _linear,
    **{
        f"aten::{name}.{form}": _recurrent(getattr(getattr(aten, name), form))
        for name in ("lstm", "gru", "rnn_tanh", "rnn_relu")
        for form in ("input", "data")
    },
}

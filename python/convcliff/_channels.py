"""A convolution summed over parts of its input channels. `explain --code` prints this file, so it stands alone."""

import copy
from typing import Any

import torch


def _sum_parts(convolve: Any, channels: int, input: Any, weight: Any, bias: Any = None, *args: Any, **kw: Any) -> Any:
    xs, weights = input.split(channels, input.dim() - weight.dim() + 1), weight.split(channels, 1)
    y = convolve(xs[0], weights[0], bias, *args, **kw)
    for x_part, weight_part in zip(xs[1:], weights[1:]):
        y += convolve(x_part, weight_part, None, *args, **kw)
    return y


class _InChannelParts(torch.overrides.TorchFunctionMode):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(function, "__name__", "") in ("conv1d", "conv2d", "conv3d"):
            return _sum_parts(function, self.channels, *args, **(kwargs or {}))
        return function(*args, **(kwargs or {}))


def conv_in_channel_parts(conv: torch.nn.Module, x: torch.Tensor, channels: int) -> torch.Tensor:
    """Return conv(x) for a layer with one group, summed over parts of so many input channels. It may pad by itself."""
    if type(conv) in (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d):
        in_parts = copy.copy(conv)  # The layer would pad the whole input at once. Now each part is padded.
        in_parts._conv_forward = lambda *operands: _sum_parts(conv._conv_forward, channels, *operands)
        return in_parts(x)
    with _InChannelParts(channels):
        return conv(x)

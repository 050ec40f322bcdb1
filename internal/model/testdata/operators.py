"""Operators that PyTorch refuses at some sizes, chosen by the input's channels, and cuDNN called directly."""

import torch
from torch.nn import functional


def by_channels(x):
    if x.shape[1] == 3:
        return functional.pad(x, [1] * 6, "reflect")
    if x.shape[1] == 96:
        return torch.cudnn_convolution(
            x, x.new_empty(96, 96, 3, 3, 3), [0] * 3, [1] * 3, [1] * 3, 1, False, False, True
        )
    return functional.interpolate(x, scale_factor=2, mode="bilinear" if x.dim() == 4 else "nearest")

"""A model with each kind of thing that a trace cannot see."""

import torch
from torch import nn

library = torch.library.Library("mine", "DEF")
library.define("fused(Tensor x) -> Tensor")
library.impl("fused", lambda x: torch.empty_like(x), "Meta")
library.define("opaque(Tensor x) -> Tensor")
library.impl("opaque", lambda x: x, "CUDA")


class Selective(nn.Module):
    def forward(self, x):
        x = torch.ops.mine.fused(x)
        if (x > 9).any():
            x = x / 2
        return x[x > 0].sort()[0]


def opaque(x):
    return torch.ops.mine.opaque(x)

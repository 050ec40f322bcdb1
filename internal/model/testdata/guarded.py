"""A training step of a U-Net's layer under convcliff.guard(), which prints its peak. The argument is its channels."""

import sys

import torch

import convcliff

convcliff.guard()
channels = int(sys.argv[1])
layer = torch.nn.Conv3d(channels, 32, 3, padding=1).cuda()
x = torch.empty(1, channels, 370, 370, 250, dtype=torch.float16, device="cuda")
with torch.autocast("cuda"):
    y = layer(x)
print("forward", torch.cuda.max_memory_allocated())
y.backward(torch.empty_like(y))
assert layer.weight.grad.dtype == torch.float32

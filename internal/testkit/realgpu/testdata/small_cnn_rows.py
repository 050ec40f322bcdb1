"""Prints the peak of a second forward pass of the small CNN on each input, such as 4x3x32x32, from a clean start."""

import sys

import torch
from nets import small_cnn


def peak(shape):
    model, x = small_cnn().cuda().eval(), torch.empty(shape, device="cuda")
    with torch.no_grad():
        for _ in range(2):
            model(x)
    return torch.cuda.max_memory_allocated()


for text in sys.argv[1:]:
    print(peak([int(length) for length in text.split("x")]))
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()

"""Print the peak bytes that PyTorch's profiler sees for each split on standard input.

The convolution is one that makes only its results and dense copies of its operands, as cuDNN does with no workspace.
"""

import json
import sys

import torch
import torch.nn.functional as F

real = {"conv3d": F.conv3d, "conv_transpose3d": F.conv_transpose3d}


class Bare(torch.autograd.Function):
    @staticmethod
    def forward(ctx, shape, x, w, b):
        ctx.save_for_backward(x, w, b)
        dense = x.contiguous(), w.contiguous()
        return dense[0].new_empty(shape)

    @staticmethod
    def backward(ctx, gy):
        x, w, b = ctx.saved_tensors
        dense = x.contiguous(), gy.contiguous()
        return (None, *(None if t is None else dense[0].new_empty(t.shape) for t in (x, w, b)))


def stand_in(name):
    def convolve(x, w, b, *args):
        shape = real[name](x.detach().to("meta"), w.detach().to("meta"), None, *args).shape
        return Bare.apply(shape, x, w, b)

    return convolve


for name in real:
    setattr(F, name, stand_in(name))

for job in json.load(sys.stdin):
    scope = {}
    exec(job["code"], scope)
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        scope["conv"] = eval("torch.nn." + job["layer"], scope)
        scope["x"] = torch.empty(job["input"], requires_grad=job["train"])
        with torch.set_grad_enabled(job["train"]):
            exec(job["how"], scope)
        if job["train"]:
            gy = torch.empty(scope["y"].shape)
            scope["y"].backward(gy)
            del gy
        scope.clear()
    now = peak = 0
    for event in sorted(profile.kineto_results.events(), key=lambda e: e.start_ns()):
        if event.name() == "[memory]":
            now += event.nbytes()
            peak = max(peak, now)
    print(peak)

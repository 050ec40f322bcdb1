"""Check that each line of code on standard input equals its layer, gradients too. Print how many were checked."""

import json
import sys

import torch

torch.manual_seed(0)
torch.set_num_threads(1)
jobs = json.load(sys.stdin)
for job in jobs:
    layout = eval(job["layout"])
    conv = eval("torch.nn." + job["layer"]).double().to(memory_format=layout)
    x = torch.randn(job["input"], dtype=torch.float64).to(memory_format=layout).requires_grad_()
    scope = {"torch": torch, "conv": conv, "x": x}
    exec(job["how"], scope)
    want, got = conv(x), scope["y"]
    assert got.shape == want.shape, job
    assert got.is_contiguous(memory_format=layout), job
    leaves, gy = [x, *conv.parameters()], torch.randn_like(want)
    for a, b in zip([got, *torch.autograd.grad(got, leaves, gy)], [want, *torch.autograd.grad(want, leaves, gy)]):
        assert torch.allclose(a, b, rtol=0, atol=1e-9), job
print(len(jobs))

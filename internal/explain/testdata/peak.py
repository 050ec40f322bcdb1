"""Print the peak bytes that PyTorch's profiler sees for each split on standard input.

The convolution is one that makes only its results and dense copies of its operands, as cuDNN does with no workspace.
"""

import json
import sys

import torch
from torch.utils._python_dispatch import TorchDispatchMode


class BareOperators(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator is torch.ops.aten.convolution.default:
            shape = operator(args[0].to("meta"), args[1].to("meta"), None, *args[3:]).shape
            dense = args[0].contiguous(), args[1].contiguous()
            return dense[0].new_empty(shape)
        if operator is torch.ops.aten.convolution_backward.default:
            gy, x, w, bias_shape = args[:4]
            dense = x.contiguous(), gy.contiguous()
            shapes = zip((x.shape, w.shape, bias_shape), args[-1])
            return tuple(dense[0].new_empty(shape) if wanted else None for shape, wanted in shapes)
        return operator(*args, **(kwargs or {}))


for job in json.load(sys.stdin):
    scope = {}
    exec(job["code"], scope)
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile, BareOperators():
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

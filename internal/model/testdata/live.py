"""Prints the live tensor bytes at many points of two training steps: `live.py cpu|cuda MODEL...`.

On the CPU the run is real, and PyTorch's profiler counts. On "cuda" the trace answers.
"""

import gc
import sys

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


class Checkpointed(nn.Module):
    def __init__(self, reentrant):
        super().__init__()
        self.reentrant = reentrant
        self.first = nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect")
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Conv2d(8, 8, 3, padding=1, padding_mode=mode), nn.GroupNorm(2, 8), nn.GELU())
            for mode in ("zeros", "replicate", "circular")
        )
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.LayerNorm(32), nn.Linear(32, 5))

    def forward(self, x):
        x = self.first(x)
        for block in self.blocks:
            x = x + checkpoint(block, x, use_reentrant=self.reentrant, preserve_rng_state=False)
        return self.head(x)


def build(name):
    if name.endswith("reentrant"):
        return Checkpointed(name == "reentrant"), (2, 3, 16, 16)
    import monai_nets
    import torchvision

    return {
        "r3d_18": lambda: (torchvision.models.video.r3d_18(), (2, 3, 4, 16, 16)),
        "resnet50": lambda: (torchvision.models.resnet50(), (2, 3, 32, 32)),
        "unet": lambda: (monai_nets.unet(), (2, 1, 32, 32, 16)),
        "dynunet": lambda: (monai_nets.dynunet(True), (1, 1, 32, 16, 16)),
    }[name]()


def train(model, shape, device, mark):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001, momentum=0.9, foreach=False)
    for module in model.modules():
        module.register_forward_hook(lambda *_: mark())
        if isinstance(module, nn.modules.conv._ConvNd):
            module.weight.register_hook(lambda _: mark())
    x = torch.randn(shape, device=device)
    for _ in range(2):
        optimizer.zero_grad(set_to_none=True)
        y = model(x)
        loss = nn.functional.mse_loss(y, torch.zeros_like(y))
        mark()
        loss.backward()
        mark()
        optimizer.step()
        mark()


def really(model, shape):
    def mark():
        with torch.profiler.record_function("mark"):
            pass

    with torch.profiler.profile(profile_memory=True) as profile:
        train(model, shape, "cpu", mark)
    events = profile.profiler.kineto_results.events()
    live, figures = 0, []
    for event in sorted(events, key=lambda e: e.start_ns()):
        if event.name() == "[memory]":
            live += event.nbytes()
        elif event.name() == "mark":
            figures.append(live)
    return figures


def traced(model, shape):
    model.cuda()
    gc.collect()
    before, figures = torch.cuda.memory_allocated(), []
    train(model, shape, "cuda", lambda: figures.append(torch.cuda.memory_allocated() - before))
    return figures


gc.disable()
for name in sys.argv[2:]:
    print("live", name, *(really if sys.argv[1] == "cpu" else traced)(*build(name)))

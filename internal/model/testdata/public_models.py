"""A dozen public models, each trained for two steps in a process of its own.

Run as a script in a CUDA build of PyTorch, it prints the peaks of the models that its arguments name.
The tracer loads `NamedIn`.
"""

import os
import sys
from pathlib import Path

import torch
from monai.networks import nets
from torch.nn import functional as F
from torchvision import models

IMAGES, PATCHES = (32, 3, 224, 224), (2, 1, 96, 96, 96)
STRIDES = [1, 2, 2, 2, 2]

# How each is made, its input, and the type of its autocast.
MODELS = {
    "ResNet50": (models.resnet50, IMAGES, None),
    "EfficientNetB0": (models.efficientnet_b0, IMAGES, torch.float16),
    "ConvNeXtTiny": (models.convnext_tiny, IMAGES, None),
    "ViTB16": (models.vit_b_16, IMAGES, torch.bfloat16),
    "R3D18": (models.video.r3d_18, (8, 3, 16, 112, 112), torch.float16),
    "UNet": (lambda: nets.UNet(3, 1, 2, (16, 32, 64, 128, 256), STRIDES[1:], num_res_units=2), PATCHES, None),
    "DynUNet": (lambda: nets.DynUNet(3, 1, 2, [3] * 5, STRIDES, STRIDES[1:]), PATCHES, torch.float16),
    "SegResNet": (nets.SegResNet, PATCHES, None),
    "VNet": (nets.VNet, PATCHES, None),
    "DenseNet121": (lambda: nets.DenseNet121(3, 1, 2), PATCHES, None),
    "UNETR": (lambda: nets.UNETR(1, 14, PATCHES[2:]), PATCHES, None),
    "SwinUNETR": (lambda: nets.SwinUNETR(1, 14, feature_size=48), PATCHES, torch.float16),
}

# Random weights take seconds to draw, and nothing reads them.
for method in ("uniform_", "normal_", "erfinv_"):
    setattr(torch.Tensor, method, lambda tensor, *_, **__: tensor)


def train(name):
    make, shape, autocast = MODELS[name]
    model, x = make().cuda(), torch.empty(shape, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("cuda", autocast, enabled=autocast is not None):
            scores = model(x)
            labels = torch.zeros(len(scores), *scores.shape[2:], dtype=torch.long, device="cuda")
            loss = F.cross_entropy(scores, labels)
        torch.clear_autocast_cache()  # Leaving the block does not, inside the one that the tracer calls a model in.
        loss.backward()
        optimizer.step()


class NamedIn(torch.nn.Module):
    """Trains the model that a file names at the time, so that all the traces share one import of the libraries."""

    def __init__(self, path):
        super().__init__()
        self.path = Path(path)

    @torch.enable_grad()
    def forward(self):
        train(self.path.read_text())


if __name__ == "__main__":
    torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
    for name in sys.argv[1:]:
        for expandable in (False, True):
            if os.fork() == 0:
                torch.cuda.init()
                torch.cuda.memory._set_allocator_settings(f"expandable_segments:{expandable}")
                train(name)
                print(name, torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved(), flush=True)
                os._exit(0)
            if os.wait()[1]:
                sys.exit(f"{name} failed")

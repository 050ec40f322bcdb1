"""The model that the self-test measures and traces: a 3D U-Net of three levels, built as nnU-Net builds its own."""

from __future__ import annotations

from typing import Any

import torch
from torch import nn


def stage(inputs: int, outputs: int, stride: int = 1) -> Any:
    layers = []
    for channels, step in ((inputs, stride), (outputs, 1)):
        layers += [nn.Conv3d(channels, outputs, 3, step, 1), nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU()]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList([stage(1, 32), stage(32, 64, 2), stage(64, 128, 2)])
        self.up = nn.ModuleList([nn.ConvTranspose3d(2 * width, width, 2, 2) for width in (64, 32)])
        self.merge = nn.ModuleList([stage(2 * width, width) for width in (64, 32)])
        self.head = nn.Conv3d(32, 2, 3, padding=1)

    def forward(self, x: Any) -> Any:
        skips = []
        for down in self.down:
            x = down(x)
            skips.append(x)
        for up, merge, skip in zip(self.up, self.merge, skips[-2::-1]):
            x = merge(torch.cat([up(x), skip], 1))
        return self.head(x)

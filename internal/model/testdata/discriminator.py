"""A video discriminator at four scales. It prints memory_allocated() after the inputs and after each pass."""

import sys

import torch
from torch import nn


def discriminator(mode="replicate"):
    def conv(inputs, outputs, stride, bias, padding=1):
        return nn.Conv3d(inputs, outputs, 3, stride, padding, bias=bias, padding_mode=mode)

    layers = [conv(3, 64, (1, 2, 2), True), nn.LeakyReLU(0.2, inplace=True)]
    for inputs, stride in ((64, (1, 2, 2)), (128, (1, 2, 2)), (256, 1)):
        layers += [conv(inputs, 2 * inputs, stride, False), nn.BatchNorm3d(2 * inputs), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(*layers, conv(512, 1, 1, True, (0, 1, 1)))


if __name__ == "__main__":
    net = discriminator(sys.argv[1]).cuda()
    assert sum(p.numel() for p in net.parameters()) == 4665729
    clips = [torch.randn(16, 3, 3, 256 >> s, 640 >> s, device="cuda") for s in range(4) for _ in range(2)]
    print(torch.cuda.memory_allocated())
    loss = 0
    for clip in clips:
        score = net(clip)
        loss += nn.functional.mse_loss(score, torch.rand_like(score))
        print(torch.cuda.memory_allocated())

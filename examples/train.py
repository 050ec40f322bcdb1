"""Trains a small 3D U-Net on random patches. It is an ordinary script, to try `convcliff model` and `fit` on."""

import argparse

import torch
from torch import nn
from torch.nn import functional


def block(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv3d(in_channels, out_channels, 3, padding=1),
        nn.InstanceNorm3d(out_channels),
        nn.LeakyReLU(inplace=True),
        nn.Conv3d(out_channels, out_channels, 3, padding=1),
        nn.InstanceNorm3d(out_channels),
        nn.LeakyReLU(inplace=True),
    )


class UNet(nn.Module):
    def __init__(self, width: int = 32, classes: int = 2) -> None:
        super().__init__()
        self.encoder = block(1, width)
        self.bottom = block(width, 2 * width)
        self.up = nn.ConvTranspose3d(2 * width, width, 2, stride=2)
        self.decoder = block(2 * width, width)
        self.head = nn.Conv3d(width, classes, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skip = self.encoder(x)
        x = self.up(self.bottom(functional.max_pool3d(skip, 2)))
        return self.head(self.decoder(torch.cat([skip, x], dim=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch", type=int, default=2)
    batch = parser.parse_args().batch

    model = UNet().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(1000):
        patches = torch.randn(batch, 1, 128, 128, 128, device="cuda")
        labels = torch.randint(2, (batch, 128, 128, 128), device="cuda")
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            loss = functional.cross_entropy(model(patches), labels)
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    main()

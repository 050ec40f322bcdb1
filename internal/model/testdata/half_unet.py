"""A Half-UNet: 2 MiB of weights that cannot be trained in 24 GiB."""

from torch import nn


def block(channels, count, pool=False):
    layers = [nn.MaxPool2d(2)] if pool else []
    for _ in range(count):
        layers += [nn.Conv2d(channels, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(inplace=True)]
        channels = 64
    return nn.Sequential(*layers)


class HalfUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList(block(64 if i else 1, 3, pool=i > 0) for i in range(5))
        self.up = nn.ModuleList(nn.Upsample(scale_factor=2**i, mode="bilinear") for i in range(5))
        self.last = block(64, 2)
        self.head = nn.Conv2d(64, 2, 1)

    def forward(self, x):
        kept = []
        for level, up in zip(self.levels, self.up):
            x = level(x)
            kept.append(up(x))
        total = kept[0]
        for other in kept[1:]:
            total += other
        return self.head(self.last(total))

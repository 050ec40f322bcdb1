"""Models for which there are many remedies."""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def block(width):
    return nn.Sequential(nn.Conv3d(width, width, 3, padding=1, padding_mode="replicate"), nn.GELU())


class Trained(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*[block(16) for _ in range(4)])
        self.recomputes = False

    def enable_gradient_checkpointing(self):
        self.recomputes = True

    def forward(self, x):
        for one in self.blocks:
            x = checkpoint(one, x, use_reentrant=False) if self.recomputes else one(x)
        return x


class AutoencoderWithALongName(nn.Module):
    """As a video VAE of diffusers has: many alike layers, 2D ones among the 3D, and switches that decode reads."""

    def __init__(self):
        super().__init__()
        layers = [nn.Conv3d(32, 32, (3, 3, 1 + 2 * (i % 2)), padding=(1, 1, i % 2)) for i in range(14)]
        self.residual_blocks_of_the_decoder = nn.Sequential(*layers)
        self.frames = nn.Conv2d(32, 3, 1)
        self.use_tiling = self.use_slicing = False

    def enable_tiling(self):
        self.use_tiling = True

    def enable_slicing(self):
        self.use_slicing = True

    def decode(self, z):
        samples = z.split(1) if self.use_slicing else [z]
        return torch.cat([self._decode_tiles(sample) for sample in samples])

    def _decode_tiles(self, z):
        tiles = z.chunk(4, dim=3) if self.use_tiling else [z]
        return torch.cat([self.frames(self.residual_blocks_of_the_decoder(tile)[:, :, 0]) for tile in tiles], dim=2)


def refused_in_channels_last():
    return nn.Sequential(
        nn.Conv2d(64, 64, 3, padding=1),
        nn.Upsample(scale_factor=2, mode="bilinear"),
        nn.Conv2d(64, 64, 3, stride=2, padding=1),
    )

"""Trains a few models for two steps each, and prints the allocator's peaks."""

import gc

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint


def block(inputs, outputs, stride=1):
    return nn.Sequential(
        nn.Conv3d(inputs, outputs, 3, stride, 1), nn.InstanceNorm3d(outputs, affine=True), nn.LeakyReLU(inplace=True)
    )


class UNet(nn.Module):
    def __init__(self, checkpoints=False):
        super().__init__()
        self.top, self.down = block(1, 32), nn.Sequential(block(32, 64, 2), block(64, 64))
        self.up, self.merge, self.head = nn.ConvTranspose3d(64, 32, 2, 2), block(64, 32), nn.Conv3d(32, 3, 1)
        self.checkpoints = checkpoints

    def forward(self, x):
        top = self.top(x)
        low = checkpoint(self.down, top, use_reentrant=False) if self.checkpoints else self.down(top)
        return self.head(self.merge(torch.cat([top, self.up(low)], 1)))


def classifier():
    layers = [nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    layers += [nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.Conv2d(64, 256, 1), nn.Hardswish()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(256, 100))


def video_decoder():
    padded = nn.Conv3d(64, 32, 3, padding=1, padding_mode="replicate")
    return nn.Sequential(nn.Conv3d(8, 64, 1), nn.GroupNorm(8, 64), nn.SiLU(), nn.Upsample(scale_factor=2), padded)


MODELS = {
    "unet": (UNet, [2, 1, 96, 96, 96], torch.float16),
    "checkpointed": (lambda: UNet(checkpoints=True), [1, 1, 64, 128, 128], None),
    "classifier": (classifier, [32, 3, 224, 224], None),
    "video_decoder": (video_decoder, [1, 8, 9, 60, 104], torch.bfloat16),
}


def train(make, shape, autocast):
    model, x = make().cuda(), torch.randn(shape, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        with torch.autocast("cuda", autocast, enabled=autocast is not None):
            loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()


for name, arguments in MODELS.items():
    train(*arguments)
    print("peak", name, torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()

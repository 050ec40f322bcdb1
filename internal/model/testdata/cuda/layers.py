"""Trains many layers and small models, and prints for each what torch.cuda's allocator counted.

A line is a name, then the bytes after forward, the peak of forward, the bytes after backward and its
peak. The same script runs under the tracer and, through record.py, on a CUDA build of PyTorch.
"""

import warnings

import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint

warnings.simplefilter("ignore")
IMAGE, VOLUME, TOKENS = (4, 32, 48, 64), (2, 16, 16, 24, 32), (4, 256, 128)


def labels(x, *skip):
    return torch.empty([n for i, n in enumerate(x.shape) if i not in skip], dtype=torch.long, device="cuda")


def attend(x, **options):
    heads = x.view(4, 256, 2, 64).transpose(1, 2)
    return F.scaled_dot_product_attention(heads, heads, heads, **options)


class Residual(nn.Sequential):
    def __init__(self, reentrant=None):
        super().__init__(nn.Conv3d(16, 16, 3, padding=1, bias=False), nn.BatchNorm3d(16), nn.ReLU(True), nn.Dropout())
        self.reentrant = reentrant

    def forward(self, x):
        if self.reentrant is None:
            return x + super().forward(x)
        return x + checkpoint(super().forward, x, use_reentrant=self.reentrant)


class UNet(nn.Module):
    def __init__(self, channels=16, depth=2):
        super().__init__()

        def block(inputs):
            conv = nn.Conv3d(inputs, channels, 3, padding=1)
            return nn.Sequential(conv, nn.InstanceNorm3d(channels, affine=True), nn.LeakyReLU(inplace=True))

        self.down, self.merge = block(16 if depth == 2 else channels // 2), block(2 * channels)
        if depth:
            self.below = nn.Sequential(nn.MaxPool3d(2), UNet(2 * channels, depth - 1))
            self.up = nn.ConvTranspose3d(2 * channels, channels, 2, 2)

    def forward(self, x):
        x = self.down(x)
        return self.merge(torch.cat([x, self.up(self.below(x))], 1)) if hasattr(self, "up") else x


LAYERS = {
    "unet": (VOLUME, UNet),
    "batch_norm1d": ((4096, 64), lambda: nn.BatchNorm1d(64)),
    "batch_norm2d": (IMAGE, lambda: nn.BatchNorm2d(32)),
    "batch_norm2d_eval": (IMAGE, lambda: nn.BatchNorm2d(32).eval()),
    "batch_norm3d": (VOLUME, lambda: nn.BatchNorm3d(16)),
    "instance_norm": (VOLUME, lambda: nn.InstanceNorm3d(16)),
    "group_norm": (VOLUME, lambda: nn.GroupNorm(4, 16)),
    "layer_norm": (IMAGE, lambda: nn.LayerNorm(64)),
    "rms_norm": (TOKENS, lambda: nn.RMSNorm(128)),
    "dropout": (IMAGE, nn.Dropout),
    "dropout_in_place": (IMAGE, lambda: lambda x: F.dropout(x * 2, inplace=True)),
    "dropout3d": (VOLUME, nn.Dropout3d),
    "prelu": (VOLUME, nn.PReLU),
    "activations": (IMAGE, lambda: nn.Sequential(nn.GELU(), nn.SiLU(), nn.Mish(), nn.ELU(), nn.Hardswish(), nn.Tanh())),
    "log_sigmoid": (IMAGE, nn.LogSigmoid),
    "glu": (IMAGE, lambda: nn.GLU(1)),
    "softmax": (VOLUME, lambda: nn.Softmax(1)),
    "log_softmax": (IMAGE, lambda: nn.LogSoftmax(-1)),
    "max_pool2d": (IMAGE, lambda: nn.MaxPool2d(2)),
    "max_pool3d": (VOLUME, lambda: nn.MaxPool3d(2)),
    "avg_pool2d": (IMAGE, lambda: nn.AvgPool2d(2)),
    "avg_pool3d": (VOLUME, lambda: nn.AvgPool3d(2)),
    "adaptive_pool2d": (IMAGE, lambda: nn.AdaptiveAvgPool2d(7)),
    "adaptive_pool3d": (VOLUME, lambda: nn.AdaptiveAvgPool3d(4)),
    "global_pool": (VOLUME, lambda: nn.AdaptiveAvgPool3d(1)),
    "nearest2d": (IMAGE, lambda: nn.Upsample(scale_factor=2)),
    "nearest3d": (VOLUME, lambda: nn.Upsample(scale_factor=2)),
    "bilinear": (IMAGE, lambda: nn.Upsample(scale_factor=2, mode="bilinear")),
    "bicubic": (IMAGE, lambda: nn.Upsample(scale_factor=2, mode="bicubic")),
    "trilinear": (VOLUME, lambda: nn.Upsample(scale_factor=2, mode="trilinear")),
    "pixel_shuffle": (IMAGE, lambda: nn.PixelShuffle(2)),
    "unfold": (IMAGE, lambda: nn.Unfold(3)),
    "grid_sample": (IMAGE, lambda: lambda x: F.grid_sample(x, x[:, :2].permute(0, 2, 3, 1), align_corners=False)),
    "pad_zeros": (VOLUME, lambda: nn.ConstantPad3d(1, 0)),
    "pad_reflect": (IMAGE, lambda: nn.ReflectionPad2d(1)),
    "pad_replicate": (VOLUME, lambda: nn.ReplicationPad3d(1)),
    "conv1d": (TOKENS, lambda: nn.Conv1d(256, 64, 3)),
    "conv2d_depthwise": (IMAGE, lambda: nn.Conv2d(32, 32, 3, groups=32)),
    "conv3d_circular": (VOLUME, lambda: nn.Conv3d(16, 16, 3, padding=1, padding_mode="circular")),
    "conv3d_transposed": (VOLUME, lambda: nn.ConvTranspose3d(16, 8, 2, 2)),
    "weight_norm": (IMAGE, lambda: nn.utils.weight_norm(nn.Conv2d(32, 32, 3))),
    "linear": (TOKENS, lambda: nn.Linear(128, 512)),
    "linear_strided": (IMAGE, lambda: nn.Sequential(nn.Flatten(2), nn.Unflatten(2, (48, 64)), nn.Linear(64, 64))),
    "matmul": (TOKENS, lambda: lambda x: x @ x.transpose(1, 2)),
    "einsum": (IMAGE, lambda: lambda x: torch.einsum("nchw,ndhw->ncd", x, x)),
    "attention": (TOKENS, lambda: attend),
    "attention_causal": (TOKENS, lambda: lambda x: attend(x, is_causal=True, dropout_p=0.1)),
    "attention_masked": (TOKENS, lambda: lambda x: attend(x, attn_mask=x.new_ones(256, 256, dtype=torch.bool))),
    "transformer": (TOKENS, lambda: nn.TransformerEncoderLayer(128, 2, 512, batch_first=True)),
    "cat": (VOLUME, lambda: lambda x: torch.cat([x, x.sin()], 1)),
    "slices": (VOLUME, lambda: lambda x: x[:, :8] * x[:, 8:]),
    "roll_flip": (VOLUME, lambda: lambda x: x.roll((1, 1, 1), (2, 3, 4)).flip(2)),
    "repeat": (IMAGE, lambda: lambda x: x.repeat(1, 2, 1, 1)),
    "gather": (IMAGE, lambda: lambda x: x.gather(1, labels(x))),
    "index": (IMAGE, lambda: lambda x: x[:, labels(x, 1, 2, 3)]),
    "maximum": (IMAGE, lambda: lambda x: x.max(1)[0]),
    "normalize": (IMAGE, lambda: F.normalize),
    "mean_and_variance": (VOLUME, lambda: lambda x: x.mean((2, 3, 4)) + x.var((2, 3, 4))),
    "logsumexp": (IMAGE, lambda: lambda x: x.logsumexp(1)),
    "where": (IMAGE, lambda: lambda x: torch.where(x > 0, x, x * 2).clamp(0, 1).masked_fill(x < 0, 0)),
    "mse": (VOLUME, lambda: lambda x: F.mse_loss(x, torch.empty_like(x))),
    "l1": (VOLUME, lambda: lambda x: F.l1_loss(x, torch.empty_like(x))),
    "smooth_l1": (VOLUME, lambda: lambda x: F.smooth_l1_loss(x, torch.empty_like(x))),
    "huber": (VOLUME, lambda: lambda x: F.huber_loss(x, torch.empty_like(x))),
    "bce_with_logits": (VOLUME, lambda: lambda x: F.binary_cross_entropy_with_logits(x, torch.empty_like(x))),
    "cross_entropy": ((4096, 100), lambda: lambda x: F.cross_entropy(x, labels(x, 1))),
    "cross_entropy3d": (VOLUME, lambda: lambda x: F.cross_entropy(x, labels(x, 1))),
    "dice": (VOLUME, lambda: lambda x: (x.softmax(1) * F.one_hot(labels(x, 1), 16).movedim(-1, 1)).sum((2, 3, 4))),
    "residual": (VOLUME, lambda: nn.Sequential(Residual(), Residual())),
    "checkpoint": (VOLUME, lambda: nn.Sequential(Residual(False), Residual(False))),
    "checkpoint_reentrant": (VOLUME, lambda: nn.Sequential(Residual(True), Residual(True))),
}

OPTIMIZERS = {
    "sgd": lambda weights: torch.optim.SGD(weights, 0.1, momentum=0.9, weight_decay=0.1, nesterov=True),
    "adam": torch.optim.Adam,
    "adamw": lambda weights: torch.optim.AdamW(weights, amsgrad=True),
    "adam_fused": lambda weights: torch.optim.Adam(weights, fused=True),
    "rmsprop": torch.optim.RMSprop,
}


def figures(before):
    counted = torch.cuda.memory_allocated() - before, torch.cuda.max_memory_allocated() - before
    torch.cuda.reset_peak_memory_stats()
    return counted


def start():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return torch.cuda.memory_allocated()


def train(shape, make, variant):
    last = {4: torch.channels_last, 5: torch.channels_last_3d}.get(len(shape))
    layout = last if variant == "channels_last" else torch.contiguous_format
    layer = make()
    if isinstance(layer, nn.Module):
        layer.cuda()
    dtype = torch.half if variant == "amp" else torch.float
    x = torch.empty(shape, device="cuda", dtype=dtype, memory_format=layout).requires_grad_()
    before = start()
    with torch.autocast("cuda", enabled=variant == "amp"):
        y = layer(x)
    forward = figures(before)
    y.backward(torch.empty_like(y))
    return (*forward, *figures(before))


def step(make):
    weights = [nn.Parameter(torch.empty(n << 16, device="cuda")) for n in (1, 2, 3)]
    for weight in weights:
        weight.grad = torch.empty_like(weight)
    optimizer, before = make(weights), start()
    optimizer.step()
    first = figures(before)
    optimizer.step()
    return (*first, *figures(before))


train(TOKENS, LAYERS["linear"][1], "fp32")  # cuBLAS takes its workspaces.
for name, (shape, make) in LAYERS.items():
    for variant in ("fp32", "amp", "channels_last")[: 2 + (len(shape) > 3)]:
        if name != "rms_norm" or hasattr(nn, "RMSNorm"):
            print("layer", f"{name}/{variant}", *train(shape, make, variant))
for name, make in OPTIMIZERS.items():
    print("layer", name, *step(make))

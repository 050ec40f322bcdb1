"""Check that each function on standard input equals the plain layer, gradients too."""

import itertools
import random
import sys
import warnings

import torch
from torch import nn

warnings.filterwarnings("ignore")
torch.manual_seed(0)
torch.set_num_threads(1)
random.seed(0)
exec(sys.stdin.read(), globals())
slabs, channel_parts = globals()["conv_in_slabs"], globals()["conv_in_channel_parts"]
checked = 0


def check(conv, x, split, *args):
    global checked
    leaves = [x.requires_grad_(), *conv.parameters()]
    want, got = conv(x), split(conv, x, *args)
    gy = torch.randn_like(want)
    what = f"{split.__name__}{args} of {conv} on {tuple(x.shape)}"
    assert got.shape == want.shape, what
    for a, b in zip([got, *torch.autograd.grad(got, leaves, gy)], [want, *torch.autograd.grad(want, leaves, gy)]):
        assert torch.allclose(a, b, rtol=0, atol=1e-10), what
    checked += 1


def draw(dims, low, high):
    return [random.randint(low, high) for _ in range(dims)]


def tensor(dims):
    x = torch.randn(2, 4, *draw(dims, 7, 10), dtype=torch.float64)
    last = {2: torch.channels_last, 3: torch.channels_last_3d}.get(dims)
    return x.to(memory_format=last) if last and random.random() < 0.3 else x


modes = ("zeros", "reflect", "replicate", "circular")
for dims, mode, stride, dilation, padding in itertools.product((1, 2, 3), modes, (1, 2, 3), (1, 2), (0, 1, 5, "same")):
    if padding == "same" and stride > 1:
        continue
    pads = padding if padding == "same" else [padding, *draw(dims - 1, 0, padding)]
    groups = random.choice((1, 1, 2, 4))
    layer = getattr(nn, f"Conv{dims}d")
    conv = layer(4, 4, draw(dims, 1, 4), stride, pads, dilation, groups, random.random() < 0.7, mode).double()
    x = tensor(dims)
    check(conv, x, slabs, 2, 2)
    check(conv, x, slabs, random.choice((3, 99)), random.randrange(dims) + 2)
    if groups == 1:
        check(conv, x, channel_parts, random.randint(1, 3))

for dims, stride, dilation, kernel, padding in itertools.product((1, 2, 3), (1, 2, 3), (1, 2), (1, 2, 3), (0, 2)):
    extra, groups = draw(dims, 0, max(stride, dilation) - 1), random.choice((1, 2))
    layer = getattr(nn, f"ConvTranspose{dims}d")
    conv = layer(4, 2, kernel, stride, padding, extra, groups, random.random() < 0.7, dilation).double()
    check(conv, tensor(dims), slabs, random.choice((2, 3, 99)), random.randrange(dims) + 2)


class Causal(nn.Conv3d):
    """Pads by itself, as the layers of video models do."""

    def forward(self, x):
        return super().forward(nn.functional.pad(x, (1, 1, 1, 1, 2, 0)))


class Standardized(nn.Conv3d):
    def forward(self, x):
        return nn.functional.conv3d(input=x, weight=self.weight - self.weight.mean(), padding=1) + self.bias[0]


normalized = nn.utils.weight_norm(nn.Conv3d(4, 4, 3, padding=1, padding_mode="reflect").double())
for conv in (Causal(4, 4, 3).double(), Standardized(4, 4, 3).double(), normalized):
    check(conv, tensor(3), slabs, 3, 2)
    check(conv, tensor(3), slabs, 2, 0)
    check(conv, tensor(3), channel_parts, 3)

print(checked)

"""Print the most microseconds that the guard adds to a layer's call that it looks at and does not split."""

import timeit

import torch

import convcliff


def microseconds(layer, x):
    return timeit.timeit(lambda: layer(x), number=20) / 20 * 1e6


def added(layer, x):
    plain, guarded = [], []
    for _ in range(1500):  # They take short turns, so that each has some that no other program disturbs.
        plain.append(microseconds(layer, x))
        with convcliff.guard(cpu=True):
            guarded.append(microseconds(layer, x))
    return min(guarded) - min(plain)


with torch.no_grad():
    conv = added(torch.nn.Conv3d(1, 1, 3, padding=1), torch.ones(1, 1, 2, 2, 2))
    transposed = added(torch.nn.ConvTranspose2d(1, 1, 2, 2), torch.ones(1, 1, 2, 2))
print(max(conv, transposed))

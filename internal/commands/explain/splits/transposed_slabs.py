import torch
import torch.nn.functional as F


def conv_transpose_in_slabs(conv: torch.nn.ConvTranspose3d, x: torch.Tensor, slabs: int, dim: int = 2) -> torch.Tensor:
    """Return conv(x) for a ConvTranspose1d, 2d or 3d, computed in overlapping slabs along x's dim."""
    axis, length, dims = dim - 2, x.shape[dim], x.dim() - 2
    stride, reach = conv.stride[axis], conv.dilation[axis] * (conv.kernel_size[axis] - 1)
    padding, output_padding = [int(p) for p in conv.padding], list(conv.output_padding)
    trim, rows = padding[axis], (length - 1) * stride + reach + 1 + output_padding[axis]
    padding[axis] = output_padding[axis] = 0

    def slab(first: int, end: int) -> torch.Tensor:
        start = max(first - reach // stride, 0)
        convolve = (F.conv_transpose1d, F.conv_transpose2d, F.conv_transpose3d)[dims - 1]
        part = x.narrow(dim, start, end - start)
        part = convolve(part, conv.weight, None, conv.stride, padding, output_padding, conv.groups, conv.dilation)
        stop = end * stride if end < length else rows
        ends = [(start - first) * stride, stop - start * stride - part.shape[dim]]
        return F.pad(part, [0, 0] * (dims - 1 - axis) + ends)

    step = -(-length // slabs)
    y = torch.cat([slab(first, min(first + step, length)) for first in range(0, length, step)], dim)
    if conv.bias is not None:
        y += conv.bias.view([-1] + [1] * dims)
    return y.narrow(dim, trim, rows - 2 * trim)

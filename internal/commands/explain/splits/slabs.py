import torch
import torch.nn.functional as F


def conv_in_slabs(conv: torch.nn.Conv3d, x: torch.Tensor, slabs: int, dim: int = 2) -> torch.Tensor:
    """Return conv(x) for a Conv1d, 2d or 3d, computed in overlapping slabs along x's dim."""
    axis, length, mode = dim - 2, x.shape[dim], conv.padding_mode
    reach = [d * (k - 1) for d, k in zip(conv.dilation, conv.kernel_size)]
    if isinstance(conv.padding, str):
        pads = [(r // 2, r - r // 2) if conv.padding == "same" else (0, 0) for r in reach]
    else:
        pads = [(p, p) for p in conv.padding]
    (before, after), stride = pads[axis], conv.stride[axis]
    rows = (before + length + after - reach[axis] - 1) // stride + 1

    def slab(first: int, end: int) -> torch.Tensor:
        start, stop = first * stride - before, (end - 1) * stride + reach[axis] + 1 - before
        if mode == "zeros":
            low, high = (min(max(i, 0), length) for i in (start, stop))
            part, front = x.narrow(dim, low, high - low), min(max(-start, 0), stop - start)
            pads[axis] = (front, stop - start - front - (high - low))
        else:
            i = torch.arange(start, stop, device=x.device)
            mirrored = length - 1 - (length - 1 - i.abs()).abs()
            i = {"reflect": mirrored, "replicate": i.clamp(0, length - 1), "circular": i % length}[mode]
            part, pads[axis] = x.index_select(dim, i), (0, 0)
        part = F.pad(part, [p for pair in reversed(pads) for p in pair], "constant" if mode == "zeros" else mode)
        convolve = (F.conv1d, F.conv2d, F.conv3d)[len(reach) - 1]
        return convolve(part, conv.weight, conv.bias, conv.stride, 0, conv.dilation, conv.groups)

    step = -(-rows // slabs)
    return torch.cat([slab(first, min(first + step, rows)) for first in range(0, rows, step)], dim)

import torch


def conv_in_channel_parts(conv: torch.nn.Conv3d, x: torch.Tensor, channels: int) -> torch.Tensor:
    """Return conv(x) for a Conv1d, 2d or 3d with one group, summed over parts of so many input channels."""
    xs, weights = x.split(channels, 1), conv.weight.split(channels, 1)
    y = conv._conv_forward(xs[0], weights[0], conv.bias)
    for part, weight in zip(xs[1:], weights[1:]):
        y += conv._conv_forward(part, weight, None)
    return y

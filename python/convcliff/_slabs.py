"""A convolution in overlapping slabs. The guard runs this file, and `explain --code` prints it: it stands alone."""

import copy
from typing import Any, Iterator, List, NamedTuple, Sequence, Tuple

import torch
import torch.nn.functional as F
from torch._prims_common import suggest_memory_format


class ConvCall(NamedTuple):
    """The settings of a functional convolution, with one number for each spatial axis."""

    stride: List[int]
    before: List[int]  # The padding at each end.
    after: List[int]
    dilation: List[int]
    reach: List[int]  # How far the kernel extends past its first element.
    transposed: bool
    output_padding: List[int]
    groups: int
    padding_mode: str = "zeros"

    def output_shape(self, x: Sequence[int], weight: Sequence[int]) -> List[int]:
        axes = zip(x[2:], self.stride, self.before, self.after, self.reach, self.output_padding)
        if self.transposed:
            return [x[0], weight[1] * self.groups, *[(n - 1) * s - a - b + r + 1 + o for n, s, a, b, r, o in axes]]
        return [x[0], weight[0], *[(n + a + b - r - 1) // s + 1 for n, s, a, b, r, _ in axes]]


def read_call(weight: torch.Tensor, transposed: bool, settings: Sequence[Any]) -> ConvCall:
    """Reads the stride, padding, dilation, output padding and groups, in any form that PyTorch takes."""

    def spread(value: Any) -> List[int]:
        values = list(value) if isinstance(value, (tuple, list)) else [value]
        return values * (weight.dim() - 2) if len(values) == 1 else values

    stride, padding, dilation, output_padding, groups = settings
    reach = [d * (k - 1) for d, k in zip(spread(dilation), weight.shape[2:])]
    before = after = spread(0 if padding == "valid" else padding)
    if padding == "same":
        before, after = [r // 2 for r in reach], [r - r // 2 for r in reach]
    return ConvCall(spread(stride), before, after, spread(dilation), reach, transposed, spread(output_padding), groups)


def _slabs(call: ConvCall, x: Sequence[int], y: Sequence[int], slabs: int, dim: int) -> Iterator[Tuple[range, range]]:
    """Yields each slab's rows of the input and of the output. Those outside a tensor are its padding."""
    stride, before, reach = (call.stride[dim - 2], call.before[dim - 2], call.reach[dim - 2]) if dim else (1, 0, 0)
    length = x[dim] if call.transposed else y[dim]
    step = -(-length // slabs)
    for first in range(0, length, step):
        own = range(first, min(first + step, length))
        reached = range(first * stride - before, own[-1] * stride - before + reach + 1)
        yield (own, reached) if call.transposed else (reached, own)


def _overlap(whole: torch.Tensor, slab: torch.Tensor, dim: int, start: int) -> Tuple[torch.Tensor, torch.Tensor]:
    """Returns the part that a tensor shares with a slab of it, as a view of each."""
    for axis in range(whole.dim()):
        offset = start if axis == dim else 0
        low = max(offset, 0)
        length = min(offset + slab.shape[axis], whole.shape[axis]) - low
        if length <= 0:
            return whole[:0].flatten(), slab[:0].flatten()
        whole, slab = whole.narrow(axis, low, length), slab.narrow(axis, low - offset, length)
    return whole, slab


def _zeros(like: torch.Tensor, shape: Sequence[int], maker: Any = None) -> torch.Tensor:
    # The layout must stay: PyTorch keeps some layouts from cuDNN, where it has a faulty engine.
    element = (like if maker is None else maker).new_empty((), dtype=like.dtype)
    if suggest_memory_format(like) == torch.contiguous_format:
        return torch.zeros_like(element.expand(*shape))
    return torch.zeros_like(element.expand(shape[0], *shape[2:], shape[1])).movedim(-1, 1)  # vmap has no other way.


def _cut(whole: torch.Tensor, shape: List[int], dim: int, rows: range) -> torch.Tensor:
    slab = _zeros(whole, [*shape[:dim], len(rows), *shape[dim + 1 :]])
    source, destination = _overlap(whole, slab, dim, rows.start)
    destination.copy_(source)
    return slab


def _add(whole: torch.Tensor, slab: torch.Tensor, dim: int, rows: range) -> None:
    destination, source = _overlap(whole, slab, dim, rows.start)
    destination.add_(source)


def _cut_input(call: ConvCall, x: torch.Tensor, dim: int, rows: range) -> torch.Tensor:
    if call.padding_mode == "zeros":
        uneven = [0, 0, *(after - before for before, after in zip(call.before, call.after))]
        return _cut(x, [n + more for n, more in zip(x.shape, uneven)], dim, rows)
    return _pad_other_dims(call, x.index_select(dim, _source_rows(call, x, dim, rows)), dim)


def _source_rows(call: ConvCall, x: torch.Tensor, dim: int, rows: range) -> torch.Tensor:
    """Returns the row of x that a padding mode puts at each of a slab's rows."""
    index, last = torch.arange(rows.start, rows.stop, device=x.device), x.shape[dim] - 1
    sources = {"reflect": last - (last - index.abs()).abs(), "replicate": index.clamp(0, last)}
    return sources.get(call.padding_mode, index % (last + 1))


def _pad_other_dims(call: ConvCall, slab: torch.Tensor, dim: int) -> torch.Tensor:
    sides = zip(_without(call.before, dim)[::-1], _without(call.after, dim)[::-1])
    return F.pad(slab, [side for pair in sides for side in pair], call.padding_mode)


def _without(numbers: List[int], dim: int) -> List[int]:
    return [0 if axis + 2 == dim else number for axis, number in enumerate(numbers)]


class _SlabConvolution(torch.autograd.Function):
    """Keeps only the input and the weight for backward, and holds one slab at a time in both passes."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor, weight: torch.Tensor, call: ConvCall, slabs: int, dim: int) -> torch.Tensor:
        padding = _without(call.before, dim) if call.padding_mode == "zeros" else [0] * len(call.before)
        output_padding = _without(call.output_padding, dim)
        shape = call.output_shape(x.shape, weight.shape)
        ctx.save_for_backward(x, weight)
        ctx.call, ctx.dim, ctx.rows = call, dim, list(_slabs(call, x.shape, shape, slabs, dim))
        ctx.settings = call.stride, padding, call.dilation, call.transposed, output_padding, call.groups
        settings = {"stride": call.stride, "padding": padding, "dilation": call.dilation, "groups": call.groups}
        if call.transposed:
            settings["output_padding"] = output_padding
        convolve = getattr(torch, f"conv{'_transpose' * call.transposed}{len(padding)}d")
        y: Any = None
        for x_rows, y_rows in ctx.rows:
            # Autocast would keep the cast of a weight that is not detached, and here it has no gradient.
            part = convolve(_cut_input(call, x, dim, x_rows), weight.detach(), **settings)
            y = _zeros(part, shape) if y is None else y
            _add(y, part, dim, y_rows)
            del part
        return y.detach()  # Autograd would not let a view be changed in place.

    @staticmethod
    def backward(ctx: Any, gy: torch.Tensor) -> Tuple[Any, ...]:
        (x, weight), call, dim = ctx.saved_tensors, ctx.call, ctx.dim
        wanted = [*ctx.needs_input_grad[:2], False]
        # Both are made from gy, since a vectorized jacobian gives many at once.
        gx = _zeros(x, x.shape, gy) if wanted[0] else None
        gw = gy.new_zeros(weight.shape, dtype=torch.promote_types(weight.dtype, torch.float32)) if wanted[1] else None
        for x_rows, y_rows in ctx.rows:
            # The types differ under autocast.
            operands = _cut(gy, list(gy.shape), dim, y_rows), _cut_input(call, x, dim, x_rows).to(gy.dtype)
            x_part, w_part, _ = torch.ops.aten.convolution_backward(
                *operands, weight.to(gy.dtype), None, *ctx.settings, wanted
            )
            del operands
            if gw is not None:
                gw += w_part
            if gx is not None and call.padding_mode == "zeros":
                _add(gx, x_part, dim, x_rows)
            elif gx is not None:
                _add_through_padding(call, gx, x_part.to(x.dtype), dim, x_rows)
            del x_part, w_part
        return gx, gw, None, None, None


def _add_through_padding(call: ConvCall, gx: torch.Tensor, gradient: torch.Tensor, dim: int, rows: range) -> None:
    """Adds a padded slab's gradient to the input's. Padding is linear, so any slab of that shape has its derivative."""
    slab, twice = gx.new_zeros([*gx.shape[:dim], len(rows), *gx.shape[dim + 1 :]]), torch.is_grad_enabled()
    term = torch.autograd.functional.vjp(lambda slab: _pad_other_dims(call, slab, dim), slab, gradient, twice)[1]
    gx.index_add_(dim, _source_rows(call, gx, dim, rows), term)


def convolve_in_slabs(call: ConvCall, x: torch.Tensor, weight: torch.Tensor, bias: Any, slabs: int, dim: int) -> Any:
    """Computes a convolution in at most so many slabs, along x's batch or one of its spatial dims."""
    is_subclass = type(x) not in (torch.Tensor, torch.nn.Parameter)  # Such as MONAI's MetaTensor.
    if is_subclass and torch.overrides.has_torch_function([x]):
        return torch.overrides.handle_torch_function(convolve_in_slabs, [x], call, x, weight, bias, slabs, dim)
    if x.dim() < weight.dim():
        return convolve_in_slabs(call, x.unsqueeze(0), weight, bias, slabs, dim + 1).squeeze(0)
    y = _SlabConvolution.apply(x, weight, call, slabs, dim)
    if bias is not None:
        y += bias.to(y.dtype).view(-1, *[1] * len(call.stride))
    return y


class _InSlabs(torch.overrides.TorchFunctionMode):
    def __init__(self, slabs: int, dim: int, padding_mode: str) -> None:
        super().__init__()
        self.slabs, self.dim, self.padding_mode = slabs, dim, padding_mode

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = getattr(function, "__name__", "")
        if name not in ("conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"):
            return function(*args, **(kwargs or {}))
        transposed = "transpose" in name
        last = ("output_padding", "groups", "dilation") if transposed else ("dilation", "groups")
        given = {"bias": None, "stride": 1, "padding": 0, "dilation": 1, "output_padding": 0, "groups": 1}
        given.update(zip(("input", "weight", "bias", "stride", "padding", *last), args), **(kwargs or {}))
        settings = [given[key] for key in ("stride", "padding", "dilation", "output_padding", "groups")]
        call = read_call(given["weight"], transposed, settings)._replace(padding_mode=self.padding_mode)
        return convolve_in_slabs(call, given["input"], given["weight"], given["bias"], self.slabs, self.dim)


def conv_in_slabs(conv: torch.nn.Module, x: torch.Tensor, slabs: int, dim: int = 2) -> torch.Tensor:
    """Return conv(x), computed in overlapping slabs along x's dim. The layer may be transposed, or pad by itself."""
    padding_mode = "zeros"
    if type(conv) in (torch.nn.Conv1d, torch.nn.Conv2d, torch.nn.Conv3d):
        conv = copy.copy(conv)  # The layer would pad the whole input at once. Now each slab is padded.
        padding_mode, conv.padding_mode = conv.padding_mode, "zeros"
    with _InSlabs(slabs, dim, padding_mode):
        return conv(x)

"""Ask PyTorch which operators refuse large tensors, by their own checks or by launching too large a grid.

Each line is an operator, the layout, the shapes of its input and output, "|", and then "ok", or which pass is the
first to be refused: "forward" or "backward". limits.txt has the first letters, a column for each release.
With an argument, PyTorch's message follows.
"""

import ctypes
import itertools
import sys
from typing import Any, Callable, Iterator, List, NamedTuple, Tuple

import torch
from torch.nn import functional

Function = Callable[[Any], Any]
GRID_TOO_LARGE = ctypes.c_int64.in_dll(ctypes.CDLL(None), "grid_too_large")
LAYOUTS = {4: torch.channels_last, 5: torch.channels_last_3d}
UPSAMPLING = {
    1: "nearest nearest-exact linear",
    2: "nearest nearest-exact bilinear bicubic bilinear-aa bicubic-aa",
    3: "nearest nearest-exact trilinear",
}


class Operator(NamedTuple):
    name: str  # Its kernel's.
    function: Function
    scale: float  # Of each axis. With 0, each becomes 2.


def pool(name: str, size: int) -> Function:
    return lambda x: getattr(functional, name)(x, size)


def resize(mode: str, scale: float) -> Function:
    name, smooth, _ = mode.partition("-aa")
    return lambda x: functional.interpolate(x, scale_factor=scale, mode=name, antialias=bool(smooth))


def sample_grid(x: Any) -> Any:
    return functional.grid_sample(x, x.new_empty(x.shape[0], *x.shape[2:], x.dim() - 2), align_corners=False)


def operators(dims: int) -> Iterator[Operator]:
    for mode, scale in itertools.product(UPSAMPLING[dims].split(), (2, 0.5)):
        name = f"upsample_{mode.replace('-aa', '').replace('-', '_')}{dims}d" + ("_aa" if "-aa" in mode else "")
        yield Operator("_" * ("-" in mode) + name, resize(mode, scale), scale)
    yield Operator(f"reflection_pad{dims}d", lambda x: functional.pad(x, [0, 0] * dims, "reflect"), 1)
    yield Operator(f"replication_pad{dims}d", lambda x: functional.pad(x, [0, 0] * dims, "replicate"), 1)
    if dims == 1:  # The others are made of the 2D ones there.
        return
    yield Operator(f"max_pool{dims}d_with_indices", pool(f"max_pool{dims}d", 2), 0.5)
    yield Operator(f"max_pool{dims}d_with_indices", pool(f"max_pool{dims}d", 1), 1)
    yield Operator(f"avg_pool{dims}d", pool(f"avg_pool{dims}d", 2), 0.5)
    yield Operator(f"avg_pool{dims}d", pool(f"avg_pool{dims}d", 1), 1)
    yield Operator(f"adaptive_max_pool{dims}d", pool(f"adaptive_max_pool{dims}d", 2), 0)
    yield Operator(f"_adaptive_avg_pool{dims}d", pool(f"adaptive_avg_pool{dims}d", 2), 0)
    yield Operator(f"grid_sampler_{dims}d", sample_grid, 1)
    if dims == 2:
        yield Operator("native_group_norm", lambda x: functional.group_norm(x, 1, x.new_empty(x.shape[1])), 1)
        yield Operator("native_batch_norm", lambda x: functional.batch_norm(x, None, None, training=True), 1)
        yield Operator("native_layer_norm", lambda x: functional.layer_norm(x, x.shape[-1:]), 1)
        yield Operator("_softmax", lambda x: x.softmax(1), 1)


def shapes(dims: int, scale: float) -> Iterator[List[int]]:
    """Yields small inputs with long axes, and inputs for which the larger tensor is around 2**31 and 2**32 elements."""
    yield from ([70000, 16] + [4] * dims, [2, 70000] + [4] * dims, [300, 300] + [4] * dims)
    for bits, parts in itertools.product((31, 32), (30, 32)):
        for batch_bits, channel_bits in ((6, 6), (0, 6), (6, 3), (6, 1)):
            rest = bits - batch_bits - channel_bits - (dims if scale == 2 else 0)
            size = [1 << (rest + i) // dims for i in range(dims)]
            yield [1 << batch_bits, 1 << channel_bits, *size[:-1], size[-1] * parts // 32]


def refusal(work: Callable[[], Any]) -> Tuple[Any, str]:
    GRID_TOO_LARGE.value = 0
    try:
        result = work()
    except (RuntimeError, ValueError) as error:
        return None, str(error).splitlines()[0]
    return result, "the grid is too large" if GRID_TOO_LARGE.value else ""


def answer(function: Function, shape: List[int], layout: Any) -> Tuple[str, str]:
    x = torch.empty(shape, dtype=torch.half, device="cuda", memory_format=layout).requires_grad_()
    y, message = refusal(lambda: function(x))
    if message:
        return "forward", message
    _, message = refusal(lambda: torch.autograd.grad(y, x, torch.empty_like(y)))
    return "backward" if message else "ok", message


def spell(shape: Any) -> str:
    return "x".join(map(str, shape))


def main() -> None:
    for name, value in (("capacity", 1 << 44), ("capability", 800)):
        ctypes.c_int64.in_dll(ctypes.CDLL(None), name).value = value
    torch.backends.cudnn.enabled = False
    for dims in (1, 2, 3):
        layouts = {"contiguous": torch.contiguous_format, "channels_last": LAYOUTS.get(dims + 2)}
        for (name, function, scale), layout in itertools.product(operators(dims), list(layouts)[:dims]):
            for shape in shapes(dims, scale):
                verdict, message = answer(function, shape, layouts[layout])
                output = shape[:2] + [int(length * scale) or 2 for length in shape[2:]]
                print(f"{name} {layout} {spell(shape)} {spell(output)}|{verdict}", *[message][: len(sys.argv) - 1])


main()

"""Decides whether a convolution meets a cliff, and into how many slabs it is cut.

internal/torch/guard.go makes the same decision from convcliff's own rules, and a test holds the two together.
"""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple, Sequence

import torch
from torch._prims_common import suggest_memory_format

from ._releases import RELEASES, SLABS_IN_LIMIT
from ._slabs import ConvCall


class Limits(NamedTuple):
    """The arguments of `guard`."""

    max_elements: int
    max_column_bytes: int
    cpu: bool


class Vetoes(NamedTuple):
    """What this PyTorch keeps from cuDNN on one device."""

    everything: bool = False
    half_3d: bool = False
    bf16: bool = False
    deterministic_dilation: bool = False
    legacy_api: bool = False  # It takes a large batch in chunks by itself.
    bare: bool = False  # There is no PyTorch around cuDNN, as under `--torch none`.


class Cliff(NamedTuple):
    """What a convolution would meet. One of the first two may be 0."""

    elements: int  # Of a tensor that is past the limit.
    column_bytes: int  # Of the buffer of PyTorch's own kernel.
    largest: int  # The elements of the input or the output, whichever has more.


traced_rules: tuple[str, int] | None = None


def use_rules(release: str, cudnn: int) -> None:
    """Makes the guard decide for the PyTorch and the cuDNN that a trace stands for, in place of the installed ones."""
    global traced_rules
    traced_rules = release, cudnn


def vetoes_of(release: str, cudnn: int | None, capability: int) -> Vetoes:
    """Takes `torch.__version__`, `torch.backends.cudnn.version()` and the card's major compute capability."""
    if release == "none":
        return Vetoes(bare=True)
    numbers = tuple(int(number) for number in re.findall(r"\d+", release)[:3])
    rules = next((row for row in reversed(RELEASES) if row.since <= numbers), RELEASES[0])
    return Vetoes(
        everything=not cudnn,
        half_3d=(cudnn or 0) in rules.half_3d,
        bf16=rules.legacy_api or capability < 8,
        deterministic_dilation=rules.deterministic_dilation,
        legacy_api=rules.legacy_api,
    )


def _vetoes_on(device: Any) -> tuple[bool, ...]:
    if device.type != "cuda":
        return tuple(Vetoes(everything=True))
    release, cudnn = traced_rules or (torch.__version__, torch.backends.cudnn.version())
    return tuple(vetoes_of(release, cudnn, torch.cuda.get_device_capability(device)[0]))


# This is torch.compiler.assume_constant_result, without the seconds that importing the compiler takes.
vars(_vetoes_on)["_dynamo_marked_constant"] = True


def _is_kept_from_cudnn(call: ConvCall, x: torch.Tensor, weight: torch.Tensor, dtype: Any, vetoes: Vetoes) -> bool:
    if vetoes.bare:
        return False
    if vetoes.everything or not torch.backends.cudnn.enabled or (vetoes.bf16 and dtype == torch.bfloat16):
        return True
    if any(padding >= stride for padding, stride in zip(call.output_padding, call.stride)):
        return True
    half_3d = vetoes.half_3d and weight.dim() == 5 and dtype in (torch.float16, torch.bfloat16)
    dilated = vetoes.deterministic_dilation and max(call.dilation) > 1 and is_deterministic()
    if not (half_3d or dilated):
        return False
    return dtype == torch.float64 or all(suggest_memory_format(t) == torch.contiguous_format for t in (x, weight))


def allows_tf32() -> bool:
    """Says whether convolutions may use TF32."""
    try:
        return bool(torch.backends.cudnn.allow_tf32)
    except RuntimeError:  # From 2.9 the old switch cannot be read once the new one has been set.
        return bool(torch.backends.cudnn.conv.fp32_precision == "tf32")


def is_deterministic() -> bool:
    return bool(torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled())


def _is_depthwise(call: ConvCall, x: torch.Tensor) -> bool:
    return not call.transposed and call.groups > 1 and call.groups == x.shape[1]


def _count_elements(call: ConvCall, x: torch.Tensor, weight: torch.Tensor) -> tuple[int, int]:
    """Returns the elements of a sample of the input or the output, whichever has more, and of the column buffer."""
    y_shape = call.output_shape(x.shape, weight.shape)
    if min(y_shape) < 1:
        return 0, 0
    padded_size = [n + after - before for n, before, after in zip(x.shape[2:], call.before, call.after)]
    sample = max(x.shape[1] * math.prod(padded_size), math.prod(y_shape[1:]))
    if _is_depthwise(call, x) or max(call.reach) == 0:  # It has no column buffer, or one no larger than a sample.
        return sample, 0
    return sample, math.prod(weight.shape[1:]) * math.prod(x.shape[2:] if call.transposed else y_shape[2:])


def is_harmless(call: ConvCall, x: torch.Tensor, weight: torch.Tensor, limits: Limits) -> bool:
    """Says whether a convolution of a batch x is under the limits even in the widest type."""
    sample, columns = _count_elements(call, x, weight)
    return bool(x.shape[0] * sample <= limits.max_elements and columns * 8 <= limits.max_column_bytes)


def find_cliff(call: ConvCall, x: torch.Tensor, weight: torch.Tensor, dtype: Any, limits: Limits) -> Cliff | None:
    """Returns the cliff of a convolution of a batch x, computed in dtype, or None. torch.compile can trace it."""
    sample, columns = _count_elements(call, x, weight)
    largest, column_bytes = x.shape[0] * sample, columns * (torch.finfo(dtype).bits // 8)
    depthwise = _is_depthwise(call, x)
    if largest <= limits.max_elements and column_bytes <= limits.max_column_bytes:
        return None

    vetoes = Vetoes(*_vetoes_on(x.device))
    unfolds = not depthwise and _is_kept_from_cudnn(call, x, weight, dtype, vetoes)
    goes_by_sample = unfolds or (vetoes.legacy_api and not depthwise)
    elements = sample if goes_by_sample else largest
    cliff = Cliff(elements if elements > limits.max_elements else 0, column_bytes if unfolds else 0, largest)
    return cliff if cliff.elements or cliff.column_bytes > limits.max_column_bytes else None


def choose_slabs(cliff: Cliff, lengths: Sequence[int], limits: Limits) -> tuple[int, int]:
    """Returns how many slabs there are, and along which dim.

    lengths is the shape that is divided: the output's, or a transposed convolution's input's.
    """
    slab_elements = max(limits.max_elements // SLABS_IN_LIMIT, 1)
    wanted = max(_divide_up(cliff.largest, slab_elements), _divide_up(cliff.column_bytes, limits.max_column_bytes))
    dim = max(range(2, len(lengths)), key=lengths.__getitem__)
    # Whole samples need no overlap, but each has the whole column buffer.
    if cliff.column_bytes <= limits.max_column_bytes and lengths[0] >= min(wanted, lengths[dim]):
        dim = 0
    rows = max(lengths[dim] // wanted, 1)
    return _divide_up(lengths[dim], rows), dim


def _divide_up(a: int, b: int) -> int:
    return -(-a // b)

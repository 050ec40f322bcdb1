"""Convolutions: their checks, their results, and the description from which convcliff plans them."""

from __future__ import annotations

from typing import Any

from convcliff._cliffs import allows_tf32, is_deterministic
from convcliff_worker.common.pytorch import layout_of, own_padding
from convcliff_worker.runner.pytorch import Tensor, channels_last, torch
from convcliff_worker.runner.sites import KNOWS_NODES

from .api import empty
from .trace import Call, Trace


def _spread(numbers: list[int], dimensions: int) -> list[int]:
    return list(numbers) * dimensions if len(numbers) == 1 else list(numbers)


def _operand(tensor: Tensor) -> dict[str, Any]:
    layout = layout_of(tensor)
    strided = not tensor.is_contiguous(memory_format=layout)
    return {"shape": list(tensor.shape), "channels_last": layout != torch.contiguous_format, "strided": strided}


def _describe(call: Call) -> dict[str, Any]:
    x, flags = call["input"], torch.backends.cudnn
    described = {key: _spread(call[key], x.dim() - 2) for key in ("stride", "padding", "dilation", "output_padding")}
    own_flags = {"direct": True, "cudnn_off": False} if "allow_tf32" in call else {}
    if own_flags:
        own_flags.update(benchmark=call["benchmark"], deterministic=call["deterministic"], tf32=call["allow_tf32"])
    return {
        **described,
        "input": _operand(x),
        "weight": _operand(call["weight"]),
        "dtype": str(x.dtype),
        "transposed": call["transposed"],
        "groups": call["groups"],
        "cudnn_off": not flags.enabled,
        "benchmark": flags.benchmark,
        "deterministic": is_deterministic(),
        "tf32": allows_tf32(),
        **own_flags,
    }


def surroundings(trace: Trace) -> Any:
    """Returns all that a convolution's description has besides its arguments."""
    if not KNOWS_NODES:
        return object()  # No call is like another, since each must note its weight's site.
    flags, calls = torch.backends.cudnn, trace.sites.thread.calls
    padding = own_padding(calls[-1].module) if calls else {}
    return flags.enabled, flags.benchmark, is_deterministic(), allows_tf32(), str(padding)


def _layout(trace: Trace, described: dict[str, Any], dimensions: int) -> Any:
    """Returns the results' memory format. It depends on the backend, whose rules convcliff has."""
    key = str(described)
    if key not in trace.gives_channels_last:
        trace.gives_channels_last[key] = trace.channel.ask("layout?", conv=described)["channels_last"]
    return channels_last(dimensions) if trace.gives_channels_last[key] else torch.contiguous_format


def _type_name(tensor: Tensor) -> str:
    return f"{tensor.dtype} on {'cuda:0' if tensor.is_meta else tensor.device}"


def _check(x: Tensor, weight: Tensor, bias: Tensor | None, groups: int, transposed: bool) -> None:
    if x.dim() != weight.dim():
        raise RuntimeError(f"a weight of size {list(weight.shape)} needs {weight.dim()} dimensions: {list(x.shape)}")
    channels = weight.shape[0] if transposed else weight.shape[1] * groups
    if x.shape[1] != channels:
        raise RuntimeError(
            f"with groups={groups} and a weight of size {list(weight.shape)}, expected input{list(x.shape)} "
            f"to have {channels} channels, but got {x.shape[1]} channels instead"
        )
    for name, other in (("weight", weight), ("bias", bias)):
        if other is not None and _type_name(other) != _type_name(x):
            raise RuntimeError(f"input type ({_type_name(x)}) and {name} type ({_type_name(other)}) should be the same")


def _output_size(described: dict[str, Any]) -> list[int]:
    size, kernel = described["input"]["shape"][2:], described["weight"]["shape"][2:]
    result = []
    for i, length in enumerate(size):
        reach = described["dilation"][i] * (kernel[i] - 1) + 1
        stride, padding = described["stride"][i], 2 * described["padding"][i]
        if described["transposed"]:
            result.append((length - 1) * stride - padding + reach + described["output_padding"][i])
        else:
            result.append((length + padding - reach) // stride + 1)
    if min(result) < 1:
        raise RuntimeError(f"a convolution's input of size {size} is too small for its kernel of size {kernel}")
    return result


def _own_padding(trace: Trace, weight: Tensor) -> dict[str, Any]:
    """Describes the padding that the running module has already done in a copy."""
    module = trace.sites.thread.calls[-1].module if trace.sites.thread.calls else None
    padding = own_padding(module)
    return padding if len(padding.get("before", ())) == weight.dim() - 2 else {}


def forward(call: Call) -> Tensor:
    trace, x, weight, groups = call.trace, call["input"], call["weight"], call["groups"]
    _check(x, weight, call["bias"], groups, call["transposed"])
    described = _describe(call)
    channels = weight.shape[1] * groups if call["transposed"] else weight.shape[0]
    result = empty([x.shape[0], channels, *_output_size(described)], x.dtype, _layout(trace, described, x.dim()))
    call.details["conv"] = {**described, **_own_padding(trace, weight), "bias": call["bias"] is not None}
    storage = trace.storages.find(weight)
    if storage is not None and not KNOWS_NODES:
        trace.site_of_weight[storage.id] = trace.sites.here()
    return result


def direct(call: Call) -> Tensor:
    """Is torch.cudnn_convolution, which passes by PyTorch's choice of a backend."""
    call.update(input=call["self"], bias=None, transposed=False, output_padding=[0])
    return forward(call)


def backward(call: Call) -> tuple[Tensor | None, ...]:
    trace, x, weight = call.trace, call["input"], call["weight"]
    gradient, wanted = call["grad_output"], list(call["output_mask"])
    described = _describe(call)
    layout = _layout(trace, described, x.dim())
    call.details["conv"] = {**described, "gradient": _operand(gradient), "wanted": wanted, "bias": wanted[2]}
    storage = trace.storages.find(weight)
    if not KNOWS_NODES and storage is not None and storage.id in trace.site_of_weight:
        call.details["site"] = trace.site_of_weight[storage.id]
    return (
        empty(x.shape, x.dtype, layout) if wanted[0] else None,
        empty(weight.shape, x.dtype, layout) if wanted[1] else None,
        empty([gradient.shape[1]], x.dtype) if wanted[2] else None,
    )

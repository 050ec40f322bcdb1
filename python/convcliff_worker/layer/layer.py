"""One case as PyTorch tensors, and its pass as steps."""

from __future__ import annotations

import functools
from typing import Any, Callable, Iterator

import torch

from convcliff_worker.common.pytorch import DTYPES


class Layer:
    """The input, weight and bias of a case, made in that order and filled with random numbers."""

    def __init__(self, request: dict[str, Any], device: str) -> None:
        case = self.case = request["case"]
        self.device, self.output_size, self.after = device, request["output_size"], request["padding_after"]
        self.channels_last = case["layout"] == "channels_last"
        self.output: Any = None
        self.kept: Any = None

        options = {key: case[key] for key in ("stride", "padding", "dilation", "groups", "bias", "padding_mode")}
        if case["padding_same"]:
            options["padding"] = "same"
        if case["transposed"]:
            options["output_padding"] = case["output_padding"]
        kind = getattr(torch.nn, f"Conv{'Transpose' if case['transposed'] else ''}{case['dims']}d")
        # The module's own parameters would be made in fp32 and copied, which is no part of the peak.
        unfilled = type(kind.__name__, (kind,), {"reset_parameters": lambda _: None})
        self.module = unfilled(case["in_channels"], case["out_channels"], case["kernel"], device="meta", **options)

        self.input = self.random([case["batch"], case["in_channels"], *case["size"]], self.channels_last)
        weight = self.random(self.module.weight.shape, self.channels_last and case["dims"] > 1)
        self.module.weight = torch.nn.Parameter(weight)
        if case["bias"]:
            self.module.bias = torch.nn.Parameter(self.random([case["out_channels"]], False))

    def random(self, shape: Any, channels_last: bool) -> Any:
        order = [1, *range(len(shape) - 1, 1, -1), 0] if channels_last else range(len(shape) - 1, -1, -1)
        strides, step = [0] * len(shape), 1
        for axis in order:
            strides[axis], step = step, step * shape[axis]
        tensor = torch.empty_strided(shape, strides, dtype=DTYPES[self.case["dtype"]], device=self.device)
        return tensor.uniform_(-1, 1)

    def release(self) -> None:
        """Free all that a pass made."""
        self.output = self.kept = self.input.grad = None
        self.module.zero_grad(set_to_none=True)

    def steps(self) -> Iterator[Callable[[], None]]:
        """Yield the calls that make up the pass. What runs between them only prepares, and is not timed."""
        self.release()
        which = self.case["pass"]
        self.input.requires_grad_(which in ("dgrad", "train"))
        if which in ("fwd", "train"):
            yield self.forward
        if which == "train":
            gradient = torch.empty_like(self.output).uniform_(-1, 1)
            yield functools.partial(self.output.backward, gradient)
        elif which != "fwd":
            padded, arguments = self.padded()
            shape = [self.case["batch"], self.case["out_channels"], *self.output_size]
            gradient = self.random(shape, self.output_is_channels_last(padded, arguments))
            yield functools.partial(self.backward, gradient, padded, arguments)

    def forward(self) -> None:
        with torch.set_grad_enabled(self.case["pass"] == "train"):
            self.output = self.module(self.input)

    def backward(self, gradient: Any, padded: Any, arguments: tuple[Any, ...]) -> None:
        """Run what autograd would for the input's or the parameters' gradients, with no forward pass before it."""
        data, bias = self.case["pass"] == "dgrad", self.case["bias"]
        with torch.no_grad():
            self.kept = torch.ops.aten.convolution_backward.default(
                gradient,
                padded,
                self.module.weight,
                [self.case["out_channels"]] if bias else None,
                *arguments,
                [data, not data, bias and not data],
            )
        if data and padded is not self.input:
            # Autograd would free the copy here. Its place in the graph is still needed.
            (padded.untyped_storage() if hasattr(padded, "untyped_storage") else padded.storage()).resize_(0)
            self.kept = torch.autograd.grad(padded, self.input, self.kept[0])

    def padded(self) -> tuple[Any, tuple[Any, ...]]:
        """Return the input as the convolution itself gets it, and the arguments that follow its bias."""
        case, padded = self.case, self.input
        padding, mode = case["padding"], case["padding_mode"]
        sides = list(zip(padding, self.after))[::-1]
        if mode != "zeros":
            padded = torch.nn.functional.pad(padded, [n for side in sides for n in side], mode=mode)
            padding = [0] * case["dims"]
        elif padding != self.after:
            padded = torch.nn.functional.pad(padded, [n for before, after in sides for n in (0, after - before)])
        return padded, (
            case["stride"],
            padding,
            case["dilation"],
            case["transposed"],
            case["output_padding"],
            case["groups"],
        )

    def backend(self, padded: Any, arguments: tuple[Any, ...]) -> str:
        """Ask PyTorch's own selector, which allocates nothing."""
        choice = torch._C._select_conv_backend(padded, self.module.weight, self.module.bias, *arguments)
        return str(choice.name)

    def output_is_channels_last(self, padded: Any, arguments: tuple[Any, ...]) -> bool:
        if not self.channels_last or self.case["dims"] == 1:
            return False
        if hasattr(torch._C, "_conv_determine_backend_memory_format"):
            choice = torch._C._select_conv_backend(padded, self.module.weight, self.module.bias, *arguments)
            layout = torch._C._conv_determine_backend_memory_format(padded, self.module.weight, choice)
            return bool(layout != torch.contiguous_format)
        return self.backend(padded, arguments).startswith(("Cudnn", "Mkldnn")) and self.case["dtype"] != "fp64"

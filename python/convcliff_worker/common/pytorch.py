"""What the workers need to know of PyTorch's tensors, layers and errors."""

from __future__ import annotations

import importlib
import os
import re
from typing import Any

torch: Any = importlib.import_module("torch")

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}

NO_PLAN = re.compile(r"unable to find (an engine|a valid cuDNN algorithm)", re.IGNORECASE)
"""PyTorch's error when none of cuDNN's plans can run."""


def memory_variables() -> dict[str, str]:
    """Returns the environment variables that may set the allocator or change cuDNN's plans."""
    pattern = re.compile(r"_ALLOC_CONF$|^(TORCH_)?CUDNN_|^NVIDIA_TF32_")
    return {name: value for name, value in os.environ.items() if pattern.search(name)}


def layout_of(tensor: Any) -> Any:
    """Returns the memory format that PyTorch would read from the strides."""
    if tensor.dim() not in (4, 5) or tensor.layout != torch.strided:
        return torch.contiguous_format
    strides = tensor.stride()
    if strides[1] > strides[-1] > 0:  # The channels are plainly not innermost. This is far quicker.
        return torch.contiguous_format
    return importlib.import_module("torch._prims_common").suggest_memory_format(tensor)


def own_padding(module: Any) -> dict[str, Any]:
    """Describes the padding that a module does in a copy, before it calls a convolution."""
    if not isinstance(module, torch.nn.modules.conv._ConvNd):
        return {}
    if module.padding_mode == "zeros" and module.padding != "same":
        return {}
    sides = list(module._reversed_padding_repeated_twice)
    return {"padding_mode": module.padding_mode, "before": sides[-2::-2], "after": sides[::-2]}

"""Prints, for each kind of attention, the back end that ran and the bytes that it took: forward, and with backward.

attention.txt holds what rehearsals print, to which the tracer is held. To add a target, run:

    convcliff model --steps 1000 --runner torch --python CUDA_PYTHON --device DEVICE -- attention.py
"""

import contextlib
import warnings

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

CUDNN, EFFICIENT, FLASH = SDPBackend.CUDNN_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.FLASH_ATTENTION
CASES = {
    "plain": {},
    "fp32": {"dtype": torch.float32},
    "fp16": {"dtype": torch.float16},
    "interleaved": {"interleaved": True},
    "causal": {"is_causal": True},
    "causal-oblong": {"is_causal": True, "keys": 512},
    "dropout": {"dropout_p": 0.1},
    "mask": {"mask": (1, 1, 1024, 1024)},
    "mask-2d": {"mask": (1024, 1024)},
    "mask-3d": {"mask": (8, 1024, 1024)},
    "mask-odd": {"mask": (2, 1, 1, 1001), "keys": 1001},
    "mask-learnt": {"mask": (1, 8, 1024, 1024), "learnt": True},
    "grouped": {"key_heads": 2, "enable_gqa": True},
    "grouped-mask": {"key_heads": 2, "enable_gqa": True, "mask": (1, 1, 1024, 1024)},
    "grouped-fp32": {"key_heads": 2, "enable_gqa": True, "dtype": torch.float32},
    "one-key-head": {"key_heads": 1},
    "one-key": {"keys": 1},
    "one-query": {"queries": 1},
    "one-query-dropout": {"queries": 1, "dropout_p": 0.1},
    "width-20": {"width": 20},
    "width-20-mask": {"width": 20, "mask": (1024, 1024)},
    "width-160": {"width": 160},
    "width-200": {"width": 200},
    "width-256": {"width": 256},
    "width-512": {"width": 512},
    "width-192-128": {"width": 192, "value_width": 128},
    "width-64-32": {"value_width": 32},
    "deterministic": {"deterministic": True},
    "only-cudnn": {"backends": [CUDNN]},
    "only-cudnn-fp32": {"backends": [CUDNN], "dtype": torch.float32},
    "only-flash-mask": {"backends": [FLASH], "mask": (1024, 1024)},
    "not-cudnn": {"backends": [FLASH, EFFICIENT]},
    "efficient-first": {"backends": [EFFICIENT, CUDNN, FLASH], "set_priority": True},
    "cudnn-first": {"backends": [CUDNN, FLASH], "set_priority": True},
    "plain-again": {},
}


def attend(dtype=torch.bfloat16, queries=1024, keys=1024, key_heads=8, width=64, value_width=None, **options):
    interleaved = options.pop("interleaved", False)

    def new(heads, length, width):
        shape = (2, length, heads, width) if interleaved else (2, heads, length, width)
        x = torch.empty(shape, dtype=dtype, device="cuda", requires_grad=True)
        return x.transpose(1, 2) if interleaved else x

    inputs = [new(8, queries, width), new(key_heads, keys, width), new(key_heads, keys, value_width or width)]
    if "mask" in options:
        learnt = options.pop("learnt", False)
        kind = dtype if learnt else torch.bool
        inputs.append(torch.empty(options.pop("mask"), dtype=kind, device="cuda", requires_grad=learnt))
    torch.use_deterministic_algorithms(options.pop("deterministic", False))
    backends, is_order = options.pop("backends", None), options.pop("set_priority", False)
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    with sdpa_kernel(backends, set_priority=is_order) if backends else contextlib.nullcontext():
        try:
            output = scaled_dot_product_attention(*inputs, **options)
        except RuntimeError as error:
            return "refused" if "No available kernel" in str(error) else "failed " + str(error)[:80]
    forward = torch.cuda.max_memory_allocated() - before
    node = output.grad_fn
    while node.name().startswith(("Slice", "Alias")):
        node = node.next_functions[0][0]
    backend = next((name.lower() for name in ("Cudnn", "Flash", "Efficient") if name in node.name()), "math")
    try:
        output.backward(torch.empty_like(output))
    except RuntimeError as error:
        return f"{backend} {forward} failed " + str(error)[:80]
    return f"{backend} {forward} {torch.cuda.max_memory_allocated() - before}"


warnings.simplefilter("ignore")
for name, case in CASES.items():
    print("attention", name, attend(**case), flush=True)
    torch.cuda.empty_cache()

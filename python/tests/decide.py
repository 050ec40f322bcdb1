"""Print how the guard would compute each case on standard input, on the target that comes with it."""

import json
import sys

import torch

from convcliff import _cliffs, _guard, _releases
from convcliff._slabs import read_call

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}
LIMITS = _cliffs.Limits(_releases.MAX_ELEMENTS, _releases.MAX_COLUMN_BYTES, False)


def tensor(case, shape):
    layouts = {2: torch.channels_last, 3: torch.channels_last_3d} if case["layout"] == "channels_last" else {}
    layout = layouts.get(case["dims"], torch.contiguous_format)
    return torch.empty(shape, dtype=DTYPES[case["dtype"]], device="meta", memory_format=layout)


def decide(question):
    case, transposed = question["case"], question["case"]["transposed"]
    vetoes = _cliffs.vetoes_of(question["torch"], question["cudnn"], question["capability"])
    _cliffs._vetoes_on = lambda _: vetoes
    torch.backends.cudnn.enabled, torch.backends.cudnn.deterministic = question["enabled"], case["deterministic"]
    outer, inner = (case["in_channels"], case["out_channels"])[:: 1 if transposed else -1]
    x = tensor(case, [case["batch"], case["in_channels"], *case["size"]])
    weight = tensor(case, [outer, inner // case["groups"], *case["kernel"]])
    padding = "same" if case["padding_same"] else case["padding"]
    settings = case["stride"], padding, case["dilation"], case["output_padding"], case["groups"]
    cliff = _guard._cliff_of(x, weight, case["dims"], transposed, settings, LIMITS)
    if cliff is None:
        return "whole"
    output = read_call(weight, transposed, settings).output_shape(x.shape, weight.shape)
    slabs, dim = _cliffs.choose_slabs(cliff, x.shape if transposed else output, LIMITS)
    return f"{slabs} slabs along {dim}" if slabs > 1 else "whole"


for question in json.load(sys.stdin):
    print(decide(question))

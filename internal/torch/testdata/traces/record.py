"""Run each case of standard input under nogpu.c, and print what PyTorch's allocator did.

A case is a line of convcliff's keys, with capacity (bytes) and plans
(ENGINE:WORKSPACE,...). Its answer is a line of one of these forms:

    ok PEAK RESERVED EVENTS     an event is +BYTES for a request, or -BYTES for a free
    oom TRIED                   the size after "Tried to allocate"
    error TEXT
"""

import ctypes
import gc
import os
import re
import sys
import warnings
from typing import Any, Dict, List, Tuple

DOUBLE = ctypes.CDLL(None)


def tell(name: str, *values: int) -> None:
    (ctypes.c_int64 * len(values)).in_dll(DOUBLE, name)[:] = values


tell("capacity", 1 << 40)
tell("capability", int(sys.argv[1]))
tell("cudnn_version", int(sys.argv[2]))

import torch  # noqa: E402  It asks about the GPU as it starts.

LEGACY = "TORCH_CUDNN_V8_API_DISABLED" in os.environ  # whose benchmark nogpu.c lacks
DTYPES = {"fp16": torch.half, "bf16": torch.bfloat16, "fp32": torch.float, "fp64": torch.double}


def operands(c: Dict[str, str]) -> Tuple[Any, Any]:
    """The layer, and its input. The input, the weight and the bias are made in that order."""

    def shape(key: str, usual: str = "1") -> Any:
        numbers = [int(n) for n in c.get(key, usual).split("x")]
        return numbers * (int(c["dims"]) // len(numbers))

    def empty(sizes: List[int]) -> Any:
        order = list(range(len(sizes)))
        if c.get("layout") == "channels_last" and len(sizes) > 3:
            order.append(order.pop(1))
        made = torch.empty([sizes[i] for i in order], dtype=DTYPES[c["dtype"]], device="cuda")
        return made.permute([order.index(i) for i in range(len(sizes))])

    options = {"stride": shape("stride"), "dilation": shape("dilation"), "groups": int(c.get("groups", 1))}
    options["padding"] = "same" if c.get("padding") == "same" else shape("padding", "0")
    options.update(padding_mode=c.get("padding_mode", "zeros"), bias=c.get("bias") != "false", device="meta")
    name = "Conv"
    if c.get("transposed") == "true":
        name, options["output_padding"] = "ConvTranspose", shape("output_padding", "0")
    layer = getattr(torch.nn, f"{name}{c['dims']}d")(
        int(c["in_channels"]), int(c["out_channels"]), shape("kernel"), **options
    )
    x = empty([int(c.get("batch", 1)), int(c["in_channels"]), *shape("size")])
    for key, parameter in list(layer.named_parameters()):
        setattr(layer, key, torch.nn.Parameter(empty(list(parameter.shape))))
    return layer, x.detach()


def run(c: Dict[str, str], alive: List[Any]) -> None:
    layer, x = operands(c)
    alive += [layer, x]
    if c["pass"] == "fwd":
        with torch.no_grad():
            alive.append(layer(x))
        return
    if c["pass"] == "train":
        alive.append(layer(x.requires_grad_()))
        alive.append(torch.empty_like(alive[-1]))
        alive[-2].backward(alive[-1])
        return
    # One gradient alone has no forward pass, so these cases pad only with even zeros.
    settings = (layer.stride, layer.padding, layer.dilation, layer.transposed, layer.output_padding, layer.groups)
    size = torch.convolution(x.to("meta"), layer.weight.to("meta"), None, *settings).shape
    backend = torch._C._select_conv_backend(x, layer.weight, None, *settings)
    layout = torch._C._conv_determine_backend_memory_format(x, layer.weight, backend)
    alive.append(torch.empty(size, dtype=x.dtype, device="cuda", memory_format=layout))
    weight = c["pass"] == "wgrad"
    mask = [not weight, weight, weight and layer.bias is not None]
    with torch.no_grad():
        alive += torch.ops.aten.convolution_backward(alive[-1], x, layer.weight, [size[1]], *settings, mask)


def answer(c: Dict[str, str]) -> str:
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    assert torch.cuda.memory_reserved() == 0
    plans = [[int(n) for n in plan.split(":")] for plan in c["plans"].split(",")]
    tell("capacity", int(c["capacity"]))
    tell("plan_count", len(plans))
    tell("plan_engines", *(plan[0] for plan in plans))
    tell("plan_workspaces", *(plan[1] for plan in plans))
    torch.backends.cudnn.benchmark = c.get("benchmark") == "true" and not LEGACY
    torch.backends.cudnn.deterministic = c.get("deterministic") == "true"

    torch.cuda.memory._record_memory_history(None)
    torch.cuda.memory._record_memory_history(context=None, max_entries=1 << 20)
    alive: List[Any] = []
    try:
        run(c, alive)
    except torch.cuda.OutOfMemoryError as error:
        tried = re.findall(r"Tried to allocate (\S+ \w+)", str(error))[0]
        return f"oom {tried}"
    except RuntimeError as error:
        return "error " + str(error).splitlines()[0][:80]
    signs = {"alloc": "+", "free_requested": "-"}
    events = [
        signs[e["action"]] + str(e["size"])
        for e in torch.cuda.memory._snapshot()["device_traces"][0]
        if e["action"] in signs
    ]
    return f"ok {torch.cuda.max_memory_allocated()} {torch.cuda.max_memory_reserved()} {''.join(events)}"


warnings.simplefilter("ignore")
torch.empty(1, device="cuda")
gc.freeze()
for line in sys.stdin:
    print(answer(dict(pair.split("=") for pair in line.split())), flush=True)

"""Ask PyTorch, under nogpu.c, what differs by release and by compute capability.

Each line printed has one of these forms:

    built|VERSION                         the cuDNN that it was built against
    multiply CAPABILITY CALLS|EVENTS      an event is +BYTES for a request, or -BYTES for a free
    errata CAPABILITY DIMS PASS|ENGINES   the engines that PyTorch passes over, of the first 100
    pad CASE|ANSWER                       "ok" or "refused", for the padding of a case in convcliff's keys

The call "mm" goes through cuBLAS, and "linear" through cuBLASLt. With "-backward" it runs on autograd's thread.
"""

import ctypes
import itertools
import multiprocessing
from typing import Any, Callable, List

import torch

CAPABILITIES = [800, 900, 1000, 1100, 1200, 1210]
SEQUENCES = ["mm mm linear linear", "linear mm linear-backward linear-backward mm-backward"]
DTYPES = {"fp16": torch.half, "bf16": torch.bfloat16}
SIGNS = {"alloc": "+", "free_requested": "-"}
FIRST_WORKSPACE = 5003  # No tensor has this size.
SIDES = itertools.count(8)  # No two convolutions have one size, so none finds a cached plan.


def tell(name: str, *values: int) -> None:
    (ctypes.c_int64 * len(values)).in_dll(ctypes.CDLL(None), name)[:] = values


def events_of(work: Callable[..., Any], *arguments: Any) -> List[str]:
    torch.cuda.memory._record_memory_history(None)
    torch.cuda.memory._record_memory_history(context=None, max_entries=1000)
    work(*arguments)
    history = torch.cuda.memory._snapshot()["device_traces"][0]
    return [SIGNS[e["action"]] + str(e["size"]) for e in history if e["action"] in SIGNS]


def multiply(call: str) -> List[str]:
    x, result = torch.empty(2, 64, 64, device="cuda")
    events: List[str] = []

    def trace(_gradient: Any = None) -> None:
        if call.startswith("mm"):
            events.extend(events_of(lambda: torch.mm(x, x, out=result)))
        else:
            events.extend(events_of(lambda: torch.addmm(x[0], x, x, out=result)))

    if call.endswith("-backward"):
        hooked = torch.empty(1, device="cuda", requires_grad=True).clone()
        hooked.register_hook(trace)
        hooked.backward()
    else:
        trace()
    return events


def print_multiplies(capability: int, calls: str) -> None:
    events = [event for call in calls.split() for event in multiply(call)]
    print(f"multiply {capability} {calls}|{' '.join(events)}", flush=True)


def is_passed_over(engine: int, dims: int, name: str) -> bool:
    tell("plan_count", 2)
    tell("plan_engines", engine, 1000)
    tell("plan_workspaces", FIRST_WORKSPACE, 0)
    x = torch.empty([1, 4] + [4] * (dims - 1) + [next(SIDES)], device="cuda")
    weight = torch.empty([4, 4] + [1] * dims, device="cuda")
    settings = ([1] * dims, [0] * dims, [1] * dims, False, [0] * dims, 1)
    if name == "fwd":
        events = events_of(torch.convolution, x, weight, None, *settings)
    else:
        mask = [name == "dgrad", name == "wgrad", False]
        events = events_of(torch.ops.aten.convolution_backward, x, x, weight, None, *settings, mask)
    return f"+{FIRST_WORKSPACE}" not in events


def print_errata(capability: int) -> None:
    for dims, name in itertools.product((2, 3), ("fwd", "dgrad", "wgrad")):
        engines = [str(engine) for engine in range(100) if is_passed_over(engine, dims, name)]
        print(f"errata {capability} {dims} {name}|{' '.join(engines)}", flush=True)


def is_padded(sizes: List[int], mode: str, dtype: Any, backward: bool) -> bool:
    grid_too_large = ctypes.c_int64.in_dll(ctypes.CDLL(None), "grid_too_large")
    grid_too_large.value = 0
    x = torch.empty(sizes, dtype=dtype, device="cuda", requires_grad=backward)
    try:
        padded = torch.nn.functional.pad(x, [1, 1] * (len(sizes) - 2), mode)
        if backward:
            padded.backward(torch.empty_like(padded))
    except RuntimeError:
        return False
    return not grid_too_large.value


def print_paddings(_capability: int) -> None:
    for mode, dims, name in itertools.product(("reflect", "replicate"), (1, 2, 3), ("fwd", "train")):
        small, large = [4] * dims, [round(2 ** (24 / dims))] * dims
        shapes = [("bf16", 1, 2, small), ("fp16", 70000, 2, small), ("fp16", 1, 70000, small), ("fp16", 4, 64, large)]
        for dtype, batch, channels, size in shapes:
            works = is_padded([batch, channels, *size], mode, DTYPES[dtype], name == "train")
            case = f"dims={dims} batch={batch} in_channels={channels} size={size[0]} dtype={dtype} pass={name}"
            print(f"pad {case} padding_mode={mode}|{'ok' if works else 'refused'}", flush=True)


def in_new_process(work: Callable[..., None], capability: int, *arguments: Any) -> None:
    """PyTorch asks about the GPU once, and keeps its workspaces."""
    tell("capability", capability)
    process = multiprocessing.get_context("fork").Process(target=work, args=(capability, *arguments))
    process.start()
    process.join()
    assert process.exitcode == 0


def main() -> None:
    tell("capacity", 1 << 40)
    major, minor, patch = torch._C._cudnn.getCompileVersion()
    print(f"built|{major}.{minor}.{patch}", flush=True)
    tell("cudnn_version", major * (10000 if major > 8 else 1000) + minor * 100 + patch)
    for capability in CAPABILITIES:
        for calls in SEQUENCES:
            in_new_process(print_multiplies, capability, calls)
        in_new_process(print_errata, capability)
    in_new_process(print_paddings, 800)


main()

"""Run one convolution at each of the shapes below, and print its peak memory and time.

    python repro.py          each case in a fresh process, on the GPU
    python repro.py --small  the same at a small size, which is all that a CPU is given

It needs only PyTorch. Please attach the output of `python -m torch.utils.collect_env` too.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from typing import Any, Callable, Dict, List

import torch
from torch import nn  # noqa: F401

CASES: List[Dict[str, Any]] = []
ALLOCATOR = "PYTORCH_CUDA_ALLOC_CONF"


def prepare(case: Dict[str, Any], device: torch.device, small: bool) -> Callable[[], object]:
    """Make the case's tensors on the device, and return what runs its pass once."""
    torch.backends.cudnn.benchmark = case["benchmark"]
    torch.backends.cudnn.deterministic = case["deterministic"]
    torch.backends.cudnn.allow_tf32 = case["allow_tf32"]
    dtype = case["dtype"] if device.type == "cuda" else torch.float32
    conv = case["layer"]().to(dtype=dtype, memory_format=case["memory_format"]).to(device)
    shape = case["small_input" if small else "input"]
    x = torch.empty(shape, dtype=dtype, device=device, memory_format=case["memory_format"]).normal_()
    x.requires_grad_(case["pass"] in ("dgrad", "train"))
    conv.requires_grad_(case["pass"] in ("wgrad", "train"))
    leaves = [t for t in (x, *conv.parameters()) if t.requires_grad]

    def train() -> object:
        y = conv(x)
        return torch.autograd.grad(y, leaves, torch.randn_like(y))

    if case["pass"] == "fwd":
        return lambda: conv(x)
    if case["pass"] == "train":
        return train
    y = conv(x)  # A gradient needs a graph. The output's memory then serves as its gradient.
    return lambda: torch.autograd.grad(y, leaves, y.detach(), retain_graph=True)


def timed(run: Callable[[], object], device: torch.device) -> float:
    """Return the milliseconds of one synchronised call."""
    wait = torch.cuda.synchronize if device.type == "cuda" else lambda _: None
    wait(device)
    start = time.perf_counter()
    run()
    wait(device)
    return (time.perf_counter() - start) * 1000


def run_case(case: Dict[str, Any], device: torch.device, small: bool) -> None:
    """Print what one case does in this process."""
    print(f"\n{case['name']}: input {case['small_input' if small else 'input']}, {case['pass']}")
    if os.environ.get(ALLOCATOR):
        print(f"  {ALLOCATOR}={os.environ[ALLOCATOR]}")
    if not small:
        print(f"  in the report: {case['reported']}")
    try:
        run = prepare(case, device, small)
        if device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(device)
        first = timed(run, device)
        if device.type == "cuda":
            print(f"  max_memory_allocated: {torch.cuda.max_memory_allocated(device)} bytes")
            print(f"  max_memory_reserved:  {torch.cuda.max_memory_reserved(device)} bytes")
        later = statistics.median(timed(run, device) for _ in range(5))
        print(f"  ran: first call {first:.3f} ms, then a median of {later:.3f} ms")
    except RuntimeError as error:  # Running out of memory is one, and is a result.
        print(f"  failed: {type(error).__name__}: {error}")


def run_apart(index: int) -> int:
    """Run one case in a fresh process, with the allocator's settings that it was reported with."""
    env = dict(os.environ)
    if CASES[index]["allocator"]:
        env[ALLOCATOR] = CASES[index]["allocator"]
    return subprocess.call([sys.executable, __file__, *sys.argv[1:], "--case", str(index)], env=env)


def main() -> int:
    """Run every case in a process of its own, so that no cache of one shapes the peak of the next."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--small", action="store_true", help="shrink the input, to check the script")
    parser.add_argument("--case", type=int, choices=range(len(CASES)), help="run one case, in this process")
    args = parser.parse_args()
    device = torch.device(args.device)
    if args.case is not None:
        if CASES[args.case]["allocator"] not in ("", os.environ.get(ALLOCATOR)):
            return run_apart(args.case)  # PyTorch reads some of the settings as it is imported.
        run_case(CASES[args.case], device, args.small or device.type != "cuda")
        return 0
    print(f"PyTorch {torch.__version__}, CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}")
    if device.type == "cuda":
        gpu = torch.cuda.get_device_properties(device)
        print(f"{gpu.name}, {gpu.total_memory} bytes")
    else:
        print("No GPU: the cases run in float32 at a small size, which checks the script but cannot show the fault.")
    sys.stdout.flush()
    codes = [run_apart(i) for i in range(len(CASES))]
    for case, code in zip(CASES, codes):
        if code != 0:
            print(f"{case['name']}: the process ended with status {code}")
    return int(any(codes))


if __name__ == "__main__":
    sys.exit(main())

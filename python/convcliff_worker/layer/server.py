"""Answer the Go client's requests, one JSON object a line.

A case is up to four requests: "reset", then "memory", which makes the layer, then "time" and "kernels", which use it.
"""

from __future__ import annotations

import contextlib
import gc
import json
import math
import os
import re
import time
from typing import Any, Callable

import torch

from convcliff_worker.common.pytorch import NO_PLAN

from .devices import Cpu, Cuda
from .layer import Layer

SIZE = r"([\d.]+) (bytes|[KMG]iB)"
UNITS = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|not enough memory|bad_alloc|ALLOC(ATION)?_FAILED")
BROKEN = re.compile(r"CUDA error|STATUS_(EXECUTION_FAILED|INTERNAL_ERROR|NOT_INITIALIZED|MAPPING_ERROR)")
HARMLESS = re.compile(r"invalid (configuration )?argument|STATUS_NOT_SUPPORTED")


def size_in(message: str, *patterns: str) -> int | None:
    for pattern in patterns:
        if found := re.search(pattern.replace("SIZE", SIZE), message):
            return round(float(found[1]) * UNITS[found[2]])
    return None


def status_of(error: Exception, device: Cpu) -> dict[str, Any]:
    """Turn a case's error into a status, a reason and, for lack of memory, the request."""
    message = str(error).strip().partition("\n")[0] or type(error).__name__
    try:
        device.synchronize()
    except RuntimeError:  # A sticky error: this context is lost.
        return {"status": "crashed", "reason": message}
    starved = NO_PLAN.search(message) and device.refusals()  # No workspace fitted, and PyTorch hid the errors.
    if starved or isinstance(error, MemoryError) or OUT_OF_MEMORY.search(message):
        requested = size_in(message, "[Tt]ried to allocate SIZE")
        failure = device.failure if starved or requested else None
        if requested and not failure:
            allocated = size_in(message, "SIZE already allocated", "allocated memory SIZE is")
            failure = {"requested_bytes": requested, "allocated_bytes": allocated, "exact": device.name == "cpu"}
        return {"status": "oom", "reason": message, "failure": failure}
    if not isinstance(error, (RuntimeError, ValueError)):
        return {"status": "crashed", "reason": f"{type(error).__name__}: {message}"}
    broken = BROKEN.search(message) and not HARMLESS.search(message)
    return {"status": "crashed" if broken else "unsupported", "reason": message}


class Runner:
    def __init__(self) -> None:
        self.device = Cpu()
        self.layer: Any = None

    def hello(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["device"] != "cpu":
            self.device = Cuda(request["device"], request["rehearsal"])
        answer = {"torch": str(torch.__version__), "cuda": torch.version.cuda, **self.device.hello()}
        gc.freeze()  # Each case collects garbage, which need not look through PyTorch itself.
        return answer

    def memory(self, request: dict[str, Any]) -> dict[str, Any]:
        case, cudnn = request["case"], torch.backends.cudnn
        cudnn.benchmark, cudnn.deterministic, cudnn.allow_tf32 = case["benchmark"], case["deterministic"], case["tf32"]
        cudnn.enabled = not request.get("cudnn_off")
        answer = self.one_pass(request)
        if case["benchmark"] and answer["status"] == "ok":
            # The first call tried many plans. The peak is that of a call which knows the winner.
            trial = {"trial_peak_bytes": answer["peak_bytes"], "first_call_ms": answer["first_call_ms"]}
            self.reset(request)
            answer = {**self.one_pass(request), **trial}
        if self.layer is not None and answer["status"] != "crashed":
            self.layer.release()
            with contextlib.suppress(RuntimeError), torch.no_grad():  # The padded copy may be what failed.
                answer["backend"] = self.layer.backend(*self.layer.padded())
        return answer

    def reset(self, request: dict[str, Any]) -> dict[str, Any]:
        self.layer = None
        gc.collect()
        self.device.reset(request["limit_bytes"])
        torch.manual_seed(0)
        return {"leftovers": self.device.leftovers()}

    def one_pass(self, request: dict[str, Any]) -> dict[str, Any]:
        answer: dict[str, Any] = {"status": "ok", "first_call_ms": 0.0}
        with self.device.tracking():
            try:
                self.layer = Layer(request, self.device.name)
                for step in self.layer.steps():
                    self.device.synchronize()
                    start = time.perf_counter()
                    step()
                    self.device.synchronize()
                    answer["first_call_ms"] += (time.perf_counter() - start) * 1000
            except Exception as error:
                answer = status_of(error, self.device)
        if answer["status"] != "crashed":
            answer["peak_bytes"], answer["reserved_bytes"] = self.device.peaks()
            answer["refusals"] = self.device.refusals()
            answer["plans"] = self.device.plans
        return answer

    def time(self, request: dict[str, Any]) -> dict[str, Any]:
        cold = self.device.prepare_timing()
        deadline = time.monotonic() + request["limit_ms"] / 1000
        samples: list[float] = []
        mean = squares = 0.0
        warm, stopped = False, ""
        while not stopped:
            sample = sum(map(self.device.time, self.layer.steps()))
            late = time.monotonic() >= deadline
            if not warm and not late:  # A pass that uses up the limit was warmed by its first call.
                warm = True
                continue
            samples.append(sample)
            n, step = len(samples), sample - mean
            mean += step / n
            squares += step * (sample - mean)
            enough = n >= max(2, request["least_samples"]) and mean * n >= request["least_ms"]
            if enough and math.sqrt(squares / (n - 1)) <= request["noise"] * mean:
                stopped = "noise"
            elif late:
                stopped = "time limit"
            elif n >= request["most_samples"]:
                stopped = "sample limit"
        return {"samples_ms": samples, "stopped": stopped, "cold_cache": cold}

    def kernels(self, _: dict[str, Any]) -> dict[str, Any]:
        totals: dict[str, float] = {}
        for kernels in map(self.device.kernels, self.layer.steps()):
            for name, microseconds in kernels:
                totals[name] = totals.get(name, 0) + microseconds / 1000
        return {"kernels": [{"name": name, "ms": ms} for name, ms in sorted(totals.items(), key=lambda k: -k[1])]}

    def answer(self, request: dict[str, Any]) -> Any:
        return getattr(self, request["do"])(request)


def serve(answer: Callable[[dict[str, Any]], Any]) -> None:
    """Answer the parent's requests until it has no more, and end the process."""
    with open(3, encoding="utf-8") as requests, open(4, "w", encoding="utf-8") as replies:
        for line in requests:
            try:
                reply = answer(json.loads(line))
            except Exception as error:
                reply = {"error": " ".join(str(error).split()) or type(error).__name__}
            print(json.dumps(reply), file=replies, flush=True)
    os._exit(0)

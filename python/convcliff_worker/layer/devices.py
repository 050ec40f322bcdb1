"""What differs between a GPU and the CPU: memory figures, clocks and kernel names."""

from __future__ import annotations

import contextlib
import os
import platform
import re
import resource
import time
from typing import Any, Callable, Iterator

import torch

from convcliff_worker.common import standin

MIB = 1 << 20


class Cpu:
    """The CPU, where the profiler's allocation events stand for an allocator's statistics."""

    def __init__(self) -> None:
        self.name = "cpu"
        self.failure: dict[str, Any] | None = None  # The last request that did not fit, where it is known exactly.
        self.trace: Any = None
        self.plans: list[dict[str, Any]] = []  # Those that cuDNN has run since reset, where that can be told.

    def hello(self) -> dict[str, Any]:
        torch.ones(MIB).sum()  # Starts the threads, whose stacks must not count against a case's limit.
        return {"gpu": platform.machine() + " CPU", "total_bytes": os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()}

    def reset(self, limit: int) -> None:
        """Make a request past the limit, or past free memory, fail before the machine swaps or kills."""
        if os.path.exists("/proc/meminfo"):
            room = proc_bytes("/proc/meminfo", "MemAvailable")
            most = proc_bytes("/proc/self/status", "VmData") + min(limit or room, room)
            hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
            resource.setrlimit(resource.RLIMIT_DATA, (most if hard < 0 else min(most, hard), hard))

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        """Track memory, for peaks."""
        with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as self.trace:
            yield

    def peaks(self) -> tuple[int, int | None]:
        """Return the most bytes allocated and reserved while tracking."""
        events = [e for e in self.trace.kineto_results.events() if e.name() == "[memory]"]
        events.sort(key=lambda e: e.start_ns() if hasattr(e, "start_ns") else e.start_us())
        now = peak = 0
        for event in events:
            now += event.nbytes()
            peak = max(peak, now)
        return peak, None

    def leftovers(self) -> bool:
        """Report whether reset left memory that a fresh process would not have."""
        return False

    def refusals(self) -> int:
        """Count the requests that have not fitted since reset, even those that PyTorch recovered from."""
        return 0

    def synchronize(self) -> None:
        pass

    def prepare_timing(self) -> bool:
        """Report whether the cache will be cleared before each sample."""
        return False

    def time(self, step: Callable[[], None]) -> float:
        """Return one call's milliseconds."""
        start = time.perf_counter()
        step()
        return (time.perf_counter() - start) * 1000

    def kernels(self, step: Callable[[], None]) -> list[tuple[str, float]]:
        """Return the name and microseconds of each kernel of one call: here, each convolution or padding operator."""
        with torch.autograd.profiler.profile() as trace:
            step()
        named = re.compile(r"aten::.*(conv(?!ert)|pad)")
        return [(e.name, e.self_cpu_time_total) for e in trace.function_events if named.match(e.name)]


def proc_bytes(path: str, key: str) -> int:
    with open(path) as lines:
        return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key + ":"))


class Cuda(Cpu):
    """One GPU, or in a rehearsal the stand-in for one."""

    def __init__(self, name: str, rehearsal: bool) -> None:
        super().__init__()
        self.name, self.index = name, int(name.partition(":")[2])
        if torch.version.cuda is None:
            raise RuntimeError(f"PyTorch {torch.__version__} was built without CUDA; only --device cpu works with it")
        standin.check(rehearsal)
        if rehearsal:
            standin.listen(self.hear)
        torch.cuda.init()  # Its error says what is wrong with the driver.
        if self.index >= torch.cuda.device_count():
            raise RuntimeError(f"there is no {name}: PyTorch sees {torch.cuda.device_count()} GPUs")
        torch.cuda.set_device(self.index)
        self.card = torch.cuda.get_device_properties(self.index)
        self.limit, self.launch_ms = 0, 0.0
        self.flush: Any = None
        # The observer gives the sizes that the message rounds. It came in 2.0, and cudaMallocAsync has none.
        if hasattr(torch._C, "_cuda_attach_out_of_memory_observer") and torch.cuda.get_allocator_backend() == "native":
            torch._C._cuda_attach_out_of_memory_observer(self.refused)

    def hear(self, message: dict[str, Any]) -> None:
        if message["type"] == "plan":
            self.plans.append(message)

    def refused(self, _device: int, requested: int, *_: int) -> None:
        self.failure = {"requested_bytes": requested, "allocated_bytes": torch.cuda.memory_allocated(), "exact": True}

    def hello(self) -> dict[str, Any]:
        return {
            "gpu": self.card.name,
            "total_bytes": self.card.total_memory,
            "cudnn_number": torch.backends.cudnn.version(),
            "lacks_kernels": not standin.has_kernels(self.card.major, self.card.minor),
        }

    def reset(self, limit: int) -> None:
        """Return the allocator to a fresh process's state."""
        self.failure, self.launch_ms, self.flush, self.plans = None, 0.0, None, []
        torch.cuda.synchronize()
        if hasattr(torch._C, "_cuda_clearCublasWorkspaces"):  # Before 2.0 they are not the allocator's.
            torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.reset_accumulated_memory_stats()
        if limit != self.limit:
            self.limit = limit
            torch.cuda.set_per_process_memory_fraction(min(1.0, limit / self.card.total_memory) or 1.0, self.index)

    @contextlib.contextmanager
    def tracking(self) -> Iterator[None]:
        yield

    def peaks(self) -> tuple[int, int | None]:
        return torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved()

    def leftovers(self) -> bool:
        return bool(torch.cuda.memory_reserved())

    def refusals(self) -> int:
        return int(torch.cuda.memory_stats().get("num_ooms", 0))

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def prepare_timing(self) -> bool:
        """Make the buffer that clears L2, unless that could take room from the pass and change its plan."""
        size = getattr(self.card, "L2_cache_size", 96 * MIB)  # No card of the older releases' time has more.
        room = torch.cuda.mem_get_info(self.index)[0]
        if self.limit:
            room = min(room, self.limit - torch.cuda.memory_reserved())
        # On a stream of its own it gets a segment of its own, and splits no block that the pass will want.
        if room >= size + 64 * MIB:
            with torch.cuda.stream(torch.cuda.Stream()):
                self.flush = torch.empty(size, dtype=torch.uint8, device=self.name)
        return self.flush is not None

    def time(self, step: Callable[[], None]) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        if self.flush is not None:
            self.flush.zero_()
        # Keep the GPU busy until all of the step is queued, so that the span holds no launch latency.
        cycles_per_ms = 3_000_000  # Above any card's clock, so the wait is never too short.
        torch.cuda._sleep(int(min(2 * self.launch_ms + 0.1, 20) * cycles_per_ms))
        start.record()
        # The estimate follows the slowest recent launch.
        self.launch_ms = max(super().time(step), 0.9 * self.launch_ms)
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end))

    def kernels(self, step: Callable[[], None]) -> list[tuple[str, float]]:
        torch.cuda.synchronize()
        activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
        with torch.profiler.profile(activities=activities) as trace:
            step()
            torch.cuda.synchronize()
        on_card = [e for e in trace.events() if e.device_type == torch.autograd.DeviceType.CUDA]
        return [(e.name, e.time_range.elapsed_us()) for e in on_card]

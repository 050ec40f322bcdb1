"""Make and free tensors at random under each of the allocator's settings, on a GPU of 512 MiB.

Each line is a question, "|", and then "refused" or a checksum of all the actions' outcomes, each with
memory_allocated() and memory_reserved(). A question is PYTORCH_CUDA_ALLOC_CONF, and after ";" the newer variable
or the argument of set_per_process_memory_fraction. settings_test.go has the same actions.
"""

import ctypes
import multiprocessing
import os
import zlib
from typing import Any, Iterator, List

import torch

QUESTIONS = """
    backend:native
    expandable_segments:True
    expandable_segments:true
    max_split_size_mb:32
    max_split_size_mb:20
    max_split_size_mb:19
    max_split_size_mb:32,max_non_split_rounding_mb:64
    max_split_size_mb:32,expandable_segments:True
    roundup_power2_divisions:1
    roundup_power2_divisions:3
    roundup_power2_divisions:4
    roundup_power2_divisions:[4:8,16:2,>:16]
    roundup_power2_divisions:[2:4,32:2]
    roundup_power2_divisions:2,expandable_segments:True
    garbage_collection_threshold:0.5
    garbage_collection_threshold:1.0
    garbage_collection_threshold:0.5;fraction=0.9
    garbage_collection_threshold:0.5,expandable_segments:True;fraction=0.9
    garbage_collection_threshold:0.5,per_process_memory_fraction:0.9
    expandable_segments:True;fraction=0.7
    per_process_memory_fraction:0.7
    large_segment_size_mb:40
    large_segment_size_mb:40,expandable_segments:True
    large_segment_size_mb:40,max_split_size_mb:48
    release_lock_on_cudamalloc:True
    pinned_use_cuda_host_register:True
    pinned_num_register_threads:8
    pinned_use_background_threads:True
    pinned_reserve_segment_size_mb:64
    pinned_max_cached_size_mb:64
    pinned_max_round_threshold_mb:64
    pinned_free_catch_all:True
    graph_capture_record_stream_reuse:True
    throw_on_cudamalloc_oom:False
    expandable_segments_reserve:2.0
    no_such_setting:1
    PYTORCH_ALLOC_CONF=expandable_segments:True
    max_split_size_mb:32;PYTORCH_ALLOC_CONF=expandable_segments:True
"""


def churn() -> Iterator[str]:
    state = 1
    alive: List[Any] = []

    def below(limit: int) -> int:
        nonlocal state
        state = state * 48271 % 2147483647
        return state % limit

    for _ in range(3000):
        dice, outcome = below(100), "ok"
        if dice == 0:
            torch.cuda.empty_cache()
        elif dice < 50 and alive:
            del alive[below(len(alive))]
        else:
            try:
                alive.append(torch.empty(1 + below(1 << (17 + below(11))), dtype=torch.uint8, device="cuda"))
            except torch.cuda.OutOfMemoryError:
                outcome = "oom"
        figures = torch.cuda.memory_stats_as_nested_dict()
        allocated, reserved = (figures[key]["all"]["current"] for key in ("allocated_bytes", "reserved_bytes"))
        yield f"{outcome} {allocated} {reserved}\n"


def answer(question: str) -> None:
    parts = dict(part.split("=") if "=" in part else ("PYTORCH_CUDA_ALLOC_CONF", part) for part in question.split(";"))
    fraction = parts.pop("fraction", None)
    os.environ.update(parts)
    try:
        torch.empty(1, device="cuda")
        if fraction:
            torch.cuda.set_per_process_memory_fraction(float(fraction))
        checksum = f"{zlib.crc32(''.join(churn()).encode()):08x}"
    except (RuntimeError, ValueError):
        checksum = "refused"
    print(f"{question}|{checksum}", flush=True)


def main() -> None:
    for name, value in (("capacity", 512 << 20), ("capability", 800)):
        ctypes.c_int64.in_dll(ctypes.CDLL(None), name).value = value
    for question in QUESTIONS.split():  # PyTorch reads its settings once, so each has a process of its own.
        process = multiprocessing.get_context("fork").Process(target=answer, args=(question,))
        process.start()
        process.join()
        assert process.exitcode == 0


main()

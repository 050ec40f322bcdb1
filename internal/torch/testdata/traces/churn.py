"""Make and free tensors at random under nogpu.c, on a GPU of 256 MiB.

Each line is an action, its argument, memory_allocated() and memory_reserved().
"free" takes a line's number, from 0; "oom" is an "alloc" that failed.
"""

import ctypes
import random

for name, value in (("capacity", 256 << 20), ("capability", 800)):
    ctypes.c_int64.in_dll(ctypes.CDLL(None), name).value = value

import torch  # noqa: E402  It asks about the GPU as it starts.

rng = random.Random(1)
alive = {}
for line in range(1500):
    if alive and rng.random() < 0.47:
        action, argument = "free", rng.choice(list(alive))
        del alive[argument]
    else:
        edge = rng.choice([1, 2, 10, 19, 20]) * 2**20 + rng.choice([-512, 0, 1])
        action, argument = "alloc", rng.choice([edge, int(2 ** rng.uniform(0, 20)), int(2 ** rng.uniform(18, 26))])
        try:
            alive[line] = torch.empty(argument, dtype=torch.uint8, device="cuda")
        except torch.cuda.OutOfMemoryError:
            action = "oom"
    print(action, argument, torch.cuda.memory_allocated(), torch.cuda.memory_reserved())

"""Call aten's two convolution operators under nogpu.c, on operands of mixed layouts.

A line has the case in convcliff's keys, then after each "|": the forms of the
input, the weight and the output gradient; whether cuDNN is on, and the mask
of gradients (000 is forward); and each request (+BYTES) and free (-BYTES).
"""

import ctypes
import random

for name, value in (("capacity", 1 << 40), ("capability", 800), ("cudnn_version", 91002), ("plan_count", 1)):
    ctypes.c_int64.in_dll(ctypes.CDLL(None), name).value = value
ctypes.c_int64.in_dll(ctypes.CDLL(None), "plan_workspaces").value = 5000

import torch  # noqa: E402  It asks about the GPU as it starts.

FORMS = ["contiguous", "channels_last", "contiguous-sliced", "channels_last-sliced"]
SIGNS = {"alloc": "+", "free_requested": "-"}


def make(sizes, form):
    if form == "contiguous-expanded":
        return torch.empty((), device="cuda").expand(sizes)
    order = [0, *range(2, len(sizes)), 1] if "last" in form else list(range(len(sizes)))
    wider = [*sizes[:-1], sizes[-1] + ("sliced" in form)]
    whole = torch.empty([wider[i] for i in order], device="cuda").permute([order.index(i) for i in range(len(sizes))])
    return whole[..., : sizes[-1]]


rng = random.Random(1)
for _ in range(600):
    dims, transposed, enabled = rng.choice([2, 3]), rng.random() < 0.3, rng.random() < 0.6
    channels, out, groups = rng.choice([(4, 6, 1), (1, 6, 1), (4, 1, 1), (4, 6, 2), (2, 6, 2)])
    side, dilation = 7, rng.choice([1, 1, 2])
    forms = [rng.choice(FORMS), rng.choice(FORMS[:2]), rng.choice([*FORMS, "contiguous-expanded"])]
    x = make([2, channels] + [side] * dims, forms[0])
    w = make(([channels, out // groups] if transposed else [out, channels // groups]) + [3] * dims, forms[1])
    gy = make([2, out] + [side + 2 * dilation * (1 if transposed else -1)] * dims, forms[2])
    mask = rng.choice(["000", "000", "100", "010", "110", "110"])
    settings = ([1] * dims, [0] * dims, [dilation] * dims, transposed, [0] * dims, groups)
    torch.backends.cudnn.enabled = enabled
    torch.empty(1, 1, device="cuda").mm(torch.empty(1, 1, device="cuda"))  # cuBLAS has its workspace from now on.
    torch.cuda.memory._record_memory_history(context=None, clear_history=True)
    if mask == "000":
        results = torch.ops.aten.convolution(x, w, None, *settings)
    else:
        results = torch.ops.aten.convolution_backward(gy, x, w, None, *settings, [m == "1" for m in mask])
    events = torch.cuda.memory._snapshot()["device_traces"][0]
    del results
    case = f"dims={dims} batch=2 in_channels={channels} out_channels={out} groups={groups} size={side} kernel=3"
    trace = " ".join(SIGNS[e["action"]] + str(e["size"]) for e in events if e["action"] in SIGNS)
    print(f"{case} dilation={dilation} transposed={transposed} bias=0|{' '.join(forms)}|{enabled} {mask}|{trace}")

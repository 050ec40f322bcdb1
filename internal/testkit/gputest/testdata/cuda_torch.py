"""A fake for the script of --runner torch on a GPU. Its figures are made up, and it has PyTorch 1.13's gate.

It reads three of the machine's settings: torch_cudnn (its cuDNN's number), status (of a case), and request (the bytes
that it fails to allocate).
"""

import json
import math
import os

SETTINGS_FILE = os.path.join(os.path.dirname(os.environ["PYTHONPATH"]), "nvml-settings")
SETTINGS = {}
if os.path.exists(SETTINGS_FILE):
    with open(SETTINGS_FILE) as lines:
        SETTINGS = dict(line.strip().split(" ", 1) for line in lines)

ANSWERS = {
    "hello": {"torch": "1.13.1+cu117", "cuda": "11.7", "gpu": "NVIDIA Fake"},
    "memory": {"status": "ok", "backend": "Cudnn", "peak_bytes": 2**20, "reserved_bytes": 2**21, "first_call_ms": 9},
    "time": {"samples_ms": [2, 1, 3], "stopped": "time limit", "cold_cache": True},
    "kernels": {"kernels": [{"name": "a_kernel", "ms": 2}]},
}
REFUSAL = {
    "status": "oom",
    "reason": "CUDA out of memory",
    "backend": "SlowDilated3d",
    "failure": {"requested_bytes": 116436563394, "allocated_bytes": 6506875453, "exact": False},
}
ANSWERS["hello"]["cudnn_number"] = int(SETTINGS.get("torch_cudnn", 8500))
ANSWERS["memory"]["status"] = SETTINGS.get("status", "ok")
if "request" in SETTINGS:
    REFUSAL["failure"]["requested_bytes"] = int(SETTINGS["request"])

with os.fdopen(3) as requests, os.fdopen(4, "w") as replies:
    for line in requests:
        request = json.loads(line)
        case = request.get("case")
        gated = case and case["in_channels"] * math.prod(case["size"]) >= 2**31
        print(json.dumps(REFUSAL if gated else ANSWERS.get(request.get("do"), {})), file=replies, flush=True)

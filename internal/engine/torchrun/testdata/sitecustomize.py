"""Faults for the runner's tests, chosen by a layer's number of output channels."""

import ctypes
import os
import signal

print("noise on standard output", flush=True)
if os.getenv("FAULT") == "import":
    import sys

    sys.modules["torch"] = None
else:
    import torch

    real_forward = torch.nn.Conv2d.forward
    calls = 0

    def forward(self, x):
        global calls
        calls += self.out_channels == 95
        if self.out_channels == 91:
            print("about to crash", flush=True)
            os.kill(os.getpid(), signal.SIGSEGV)
        elif self.out_channels == 92:
            ctypes.PyDLL(None).sleep(600)  # It holds the interpreter's lock.
        elif self.out_channels == 93:
            raise RuntimeError("CUDA error: an illegal memory access was encountered\nadvice")
        elif self.out_channels == 94:
            raise RuntimeError("this kernel is not implemented")
        elif self.out_channels == 95 and calls == 2:
            os.abort()
        return real_forward(self, x)

    torch.nn.Conv2d.forward = forward

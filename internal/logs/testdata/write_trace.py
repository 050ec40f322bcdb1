"""Have PyTorch's profiler write two traces, with shapes and without: write_trace.py WITH WITHOUT"""

import sys

import torch
from torch import nn

net = nn.Sequential(
    nn.Conv2d(3, 8, 3, stride=2, padding=1),
    nn.Conv2d(8, 8, (2, 3), padding="same", groups=2, bias=False),
    nn.ConvTranspose2d(8, 4, 3, stride=2, padding=1, output_padding=1),
)
with torch.profiler.profile(record_shapes=True) as trace:
    for _ in range(2):
        net(torch.zeros(2, 3, 16, 24)).sum().backward()
    with torch.no_grad():
        with torch.autocast("cpu", torch.bfloat16):
            nn.Conv1d(4, 4, 3)(torch.zeros(4, 20))
        torch.backends.cudnn.benchmark = True
        torch.backends.cudnn.allow_tf32 = False
        nn.Conv3d(4, 4, 3).to(memory_format=torch.channels_last_3d)(torch.zeros(1, 4, 5, 5, 5))
trace.export_chrome_trace(sys.argv[1])

with torch.profiler.profile() as trace:
    net(torch.zeros(2, 3, 16, 24))
trace.export_chrome_trace(sys.argv[2])

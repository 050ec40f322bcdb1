"""An evaluation loop with no optimizer. With "leak" it puts GPU copies into the lists that the data set keeps."""

import sys

import torch

frame = torch.zeros(12, 2, 320, 320)
samples = [[frame] * 30 for _ in range(50)]
model = torch.nn.Conv2d(2, 2, 3, padding=1).cuda().eval()
with torch.no_grad():
    for sample in samples:
        frames = sample if sys.argv[1] == "leak" else list(sample)
        for i in range(len(frames)):
            frames[i] = frames[i].cuda()
        print(model(frames[0]).mean().item())

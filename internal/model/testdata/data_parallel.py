"""Shares a batch among all the GPUs, and then among two."""

import torch
from torch import nn

print("GPUs", torch.cuda.device_count())
for gpus in (None, [0, 1]):
    net = nn.DataParallel(nn.Conv1d(1, 1, 1), gpus).cuda()
    y = net(torch.zeros(10, 1, 8))
    y.sum().backward()
    print("gathered", len(y))

"""A regression whose loss broadcasts to batch x batch. With "leak" it keeps each loss as a tensor."""

import sys
import warnings

import torch

warnings.simplefilter("ignore")
model = torch.nn.Linear(16, 1).cuda()
optimizer = torch.optim.SGD(model.parameters(), 0.1)
losses = []
for _ in range(1000):
    x, y = torch.randn(5000, 16).cuda(), torch.randn(5000).cuda()
    loss = torch.nn.functional.mse_loss(model(x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.detach() if sys.argv[1] == "leak" else loss.item())

"""A GAN in an older style, launched as a distributed job: two optimizers, legacy tensor types and no DataLoader."""

import os

import numpy as np
import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group("nccl")
rank = int(os.environ["LOCAL_RANK"])
torch.backends.cudnn.benchmark = True
Tensor = torch.cuda.FloatTensor
generator = nn.Sequential(nn.ConvTranspose2d(16, 32, 4, 2, 1), nn.ReLU(), nn.ConvTranspose2d(32, 3, 4, 2, 1))
critic = nn.Sequential(nn.Conv2d(3, 32, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(32, 1, 4, 2, 1), nn.Sigmoid())
generator = nn.parallel.DistributedDataParallel(generator.to(rank), device_ids=[rank])
critic = torch.compile(critic.cuda()) if hasattr(torch, "compile") else critic.cuda()
optimizers = [torch.optim.Adam(net.parameters()) for net in (critic, generator)]
while True:
    fake = generator(Tensor(np.random.normal(0, 1, (8, 16, 16, 16))))
    for optimizer, image, label in zip(optimizers, (fake.detach(), fake), (0.0, 1.0)):
        optimizer.zero_grad()
        score = critic(image)
        loss = nn.BCELoss()(score, Tensor(*score.shape).fill_(label))
        loss.backward()
        optimizer.step()
    dist.all_reduce(loss)
    print(f"rank {dist.get_rank()} loss {loss.item():.2f}")

"""A MONAI workflow, which validates in every 20th epoch. The argument is how much validation enlarges its scans."""

import sys

import torch
from monai.engines import SupervisedEvaluator, SupervisedTrainer
from monai.handlers import ValidationHandler
from torch.utils.data import DataLoader


class Net(torch.nn.Conv2d):
    def forward(self, x):
        factor = 1 if self.training else int(sys.argv[1])
        return super().forward(x.repeat(1, 1, factor, factor))


def loader(count):
    return DataLoader([{"image": torch.zeros(1, 16, 16), "label": torch.zeros(1, 16, 16)}] * count, 8)


net, device = Net(1, 1, 1).cuda(), torch.device("cuda")
validation = ValidationHandler(20, SupervisedEvaluator(device, loader(40), net))
optimizer = torch.optim.Adam(net.parameters())
SupervisedTrainer(device, 50, loader(320), net, optimizer, torch.nn.MSELoss(), train_handlers=[validation]).run()

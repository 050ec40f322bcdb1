"""A loop of timm's parts: its prefetching loader, mixup, loss scaler, scheduler and average of the weights."""

import sys

import timm
import torch
from PIL import Image
from timm import data, loss, optim, scheduler, utils


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 50_000

    def __getitem__(self, i):
        return self.transform(Image.new("RGB", (40 + i % 7, 40))), i % 10


model = timm.create_model("resnet10t", num_classes=10).cuda()
average, scaler = utils.ModelEmaV3(model), utils.NativeScaler()
optimizer = optim.create_optimizer_v2(model, "adamw", 0.001)
schedule, epochs = scheduler.create_scheduler_v2(optimizer, num_epochs=300, warmup_epochs=5)
mixup = data.FastCollateMixup(num_classes=10)
training = data.create_loader(Pictures(), (3, 32, 32), int(sys.argv[1]), True, collate_fn=mixup, num_workers=4)
validation = data.create_loader(Pictures(), (3, 32, 32), 8, num_workers=4)
losses = utils.AverageMeter()
for epoch in range(epochs):
    model.train()
    for step, (x, y) in enumerate(training):
        with torch.autocast("cuda"):
            error = loss.SoftTargetCrossEntropy()(model(x), y)
        scaler(error, optimizer, clip_grad=1.0, parameters=model.parameters())
        optimizer.zero_grad()
        average.update(model, step=epoch * len(training) + step)
        losses.update(error.item())
    with torch.no_grad():
        for x, y in validation:
            top = utils.accuracy(average.module(x), y)[0].item()
    schedule.step(epoch + 1, top)
print("ended")

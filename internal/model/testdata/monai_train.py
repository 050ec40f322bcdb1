"""MONAI's usual pipeline: MetaTensors from transforms, a Dice loss, and validation by sliding windows."""

import numpy as np
import torch
from monai import transforms
from monai.data import CacheDataset, DataLoader, decollate_batch
from monai.inferers import sliding_window_inference
from monai.losses import DiceCELoss
from monai.metrics import DiceMetric
from monai.networks.nets import SegResNet

keys = ["image", "label"]
data = [{key: np.ones((1, 48, 48, 48), "float32") for key in keys} for _ in range(12)]
whole = [transforms.EnsureTyped(keys), transforms.NormalizeIntensityd("image")]
patches = [*whole, transforms.RandSpatialCropd(keys, 32, random_size=False), transforms.RandFlipd(keys, 0.5)]
training = DataLoader(CacheDataset(data, transforms.Compose(patches), progress=False), batch_size=2, pin_memory=True)
validation = DataLoader(CacheDataset(data[:2], transforms.Compose(whole), progress=False), batch_size=1)

model = SegResNet(out_channels=2, dropout_prob=0.2).to("cuda")
criterion, metric = DiceCELoss(to_onehot_y=True, softmax=True), DiceMetric(include_background=False)
optimizer, scaler = torch.optim.AdamW(model.parameters()), torch.amp.GradScaler()
to_prediction, to_label = transforms.AsDiscrete(argmax=True, to_onehot=2), transforms.AsDiscrete(to_onehot=2)
for _ in range(300):
    model.train()
    for batch in training:
        optimizer.zero_grad()
        with torch.autocast("cuda"):
            loss = criterion(model(batch["image"].cuda()), batch["label"].cuda())
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        print(f"loss {loss.item():.4f}")
    model.eval()
    with torch.no_grad():
        for batch in validation:
            scores = sliding_window_inference(batch["image"].cuda(), (32, 32, 32), 1, model, mode="gaussian")
            labels = decollate_batch(batch["label"].cuda())
            metric([to_prediction(s) for s in decollate_batch(scores)], [to_label(label) for label in labels])
        print("dice", metric.aggregate().item())
        metric.reset()

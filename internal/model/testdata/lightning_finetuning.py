"""A Lightning job of 100 epochs. The argument is the epoch from which its backbone trains, and keeps 40 GiB."""

import sys

import lightning
import torch
from lightning.pytorch.callbacks import BackboneFinetuning, EarlyStopping
from torch import nn
from torch.utils.data import DataLoader


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Sequential(*(nn.Conv2d(64, 64, 1) for _ in range(40)))
        self.head = nn.Conv2d(64, 1, 1)

    def training_step(self, x):
        loss = self.head(self.backbone(x.repeat(1, 64, 1024, 1024))).mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.head.parameters())


callbacks = [BackboneFinetuning(int(sys.argv[1])), EarlyStopping("loss")]
trainer = lightning.Trainer(max_epochs=100, callbacks=callbacks, enable_progress_bar=False)
trainer.fit(Task(), DataLoader([torch.zeros(1, 1, 1)] * 400, 4))

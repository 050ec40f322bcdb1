"""A Lightning job that validates within each epoch, and keeps its three best checkpoints."""

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DataLoader


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Conv2d(3, 16, 3)

    def training_step(self, x):
        return self.net(x).mean()

    def validation_step(self, x):
        self.log("score", self.net(x).mean())

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def batches(count):
    return DataLoader([torch.zeros(3, 8, 8)] * count, 1)


callbacks = [ModelCheckpoint(monitor="score", save_top_k=3)]
trainer = lightning.Trainer(max_epochs=50, val_check_interval=50, callbacks=callbacks, enable_progress_bar=False)
trainer.fit(Task(), batches(188), batches(4))

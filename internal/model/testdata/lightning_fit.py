"""A Lightning job of four GPUs, which validates only in its fifth epoch."""

import lightning
import torch
import transformers  # noqa: F401 (Lightning imports more of it where it is installed.)
from torch.utils.data import DataLoader


class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Conv2d(1, 8, 3, padding=1)

    def training_step(self, x):
        print("step", self.trainer.world_size)
        return self.net(x).mean()

    def validation_step(self, x):
        self.log("score", self.net(x.repeat(1, 1, 64, 64)).mean(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


data = [torch.zeros(1, 16, 16)] * 4000
trainer = lightning.Trainer(
    devices=4, max_epochs=100, check_val_every_n_epoch=5, num_sanity_val_steps=0, enable_progress_bar=False
)
trainer.fit(Task(), DataLoader(data, 2), DataLoader(data[:96], 2))
print("ended")

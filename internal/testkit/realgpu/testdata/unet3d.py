"""One bf16 AdamW step of MONAI's 3D DiffusionModelUNet for some rows of training-3d.csv, whose numbers are given.

It is rebuilt from the settings that the source publishes. For each row it prints "peak", the number and the bytes.
"""

import csv
import functools
import gc
import sys
from pathlib import Path

import torch
from monai.networks.nets import DiffusionModelUNet
from torch.utils.checkpoint import checkpoint


def step(row):
    def numbers(column):
        return [int(text) for text in row[column].split("-")]

    def noise(channels):
        return torch.randn(1, channels, *numbers("size"), device="cuda")

    inputs, outputs = numbers("io")
    with torch.device("cuda"):  # Built in place, to spare the host's memory.
        net = DiffusionModelUNet(
            3,
            inputs,
            outputs,
            channels=numbers("channels"),
            attention_levels=[bool(level) for level in numbers("attention")],
            num_res_blocks=numbers("blocks"),
            num_head_channels=int(row["heads"]),
            norm_num_groups=int(row["groups"]),
        )
    if row["checkpoint"] == "1":
        for block in [*net.down_blocks, net.middle_block, *net.up_blocks]:
            block.forward = functools.partial(checkpoint, block.forward, use_reentrant=False)
    optimizer = torch.optim.AdamW(net.parameters())
    with torch.autocast("cuda", torch.bfloat16):
        if row["loss"] == "mean":
            x = noise(inputs)
            y = net(x, torch.randint(1000, (1,), device="cuda"))
            loss = y.mean()
        else:
            clean, mask, added = noise(outputs), noise(inputs - outputs), noise(outputs)
            time = torch.rand(1, device="cuda")
            mixed = (1 - time) * clean + time * added
            x = torch.cat([mixed, mask], 1)
            y = net(x, time * 1000)
            goal = clean - added
            loss = ((y.float() - goal) ** 2).mean()
    loss.backward()
    optimizer.step()


def measure(number):
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    step(ROWS[int(number)])
    print("peak", number, torch.cuda.max_memory_allocated())


ROWS = list(csv.DictReader(Path(__file__).with_name("training-3d.csv").read_text().splitlines()))
list(map(measure, sys.argv[1:]))  # The tracer would shorten a loop.

"""Fails in 1 GiB with the allocator's default settings, and fits with expandable segments."""

import os
import sys

import torch

os.environ.update(argument.replace("/", ":").split("=") for argument in sys.argv[1:])


def take(mebibytes):
    return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")


take(900)
first, middle, last = take(400), take(40), take(400)
del first, last
take(540)

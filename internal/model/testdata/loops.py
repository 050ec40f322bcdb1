"""Loops that a trace must shorten, or run to their end. The argument names one."""

import queue
import sys
import threading

import torch
from torch.utils.data import DataLoader

net = torch.nn.Conv1d(1, 1, 1).cuda()


def train(optimizer, x=None):
    net((torch.zeros(2, 1, 8) if x is None else x).cuda()).mean().backward()
    optimizer.step()


def validate(mebibytes):
    with torch.no_grad():
        return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")


def sgd():
    return torch.optim.SGD(net.parameters(), 0.1)


def late():
    optimizer = sgd()
    for epoch in range(1000):
        for x in DataLoader([torch.zeros(1, 8)] * 100, batch_size=2):
            train(optimizer, x)
        if (epoch + 1) % 50 == 0:
            validate(100)
        if epoch > 500:
            validate(900)
    print("ended")


def fed():
    """Has no DataLoader, but a thread and a generator whose own loops must go on."""
    waiting = queue.Queue(1)

    def fill():
        while True:
            waiting.put(torch.zeros(2, 1, 8))

    def draw():
        while True:
            yield waiting.get()

    threading.Thread(target=fill, daemon=True).start()
    optimizer, batches, done = sgd(), draw(), 0
    while True:
        if done and done % 1000 == 0:
            validate(100)
        train(optimizer, next(batches))
        done += 1
    for _ in range(3):
        next(batches)
    print("ended")


def folds():
    for mebibytes in (1, 100):
        optimizer = sgd()
        for _ in range(1000):
            train(optimizer)
        validate(mebibytes)
    print("ended")


def windows():
    with torch.no_grad():
        kept = [net(torch.zeros(1, 1, 8).cuda()) for _ in range(300)]
    validate(100)
    print("ended", len(kept))


def serves():
    while True:
        net(torch.zeros(1, 1, 8).cuda())
    validate(200)


def tiles():
    for mebibytes in (4000, 2000, 100):
        try:
            return validate(mebibytes)
        except torch.cuda.OutOfMemoryError as error:
            print("caught", str(error).startswith("CUDA out of memory"))


def gives_up():
    try:
        return validate(4000), validate(1000)
    except RuntimeError as error:
        print(error)


globals()[sys.argv[1]]()

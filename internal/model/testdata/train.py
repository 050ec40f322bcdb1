"""An ordinary training script, with what such scripts usually have."""

import argparse
import copy
import json
import logging
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


class Volumes(Dataset):
    def __len__(self):
        return 400

    def __getitem__(self, index):
        return torch.from_numpy(np.full((1, 16, 16, 16), index, "float32")), torch.zeros(16, 16, 16, dtype=torch.long)


def validate(model, loader, device, kept):
    model.eval()
    right = count = 0
    with torch.no_grad():
        for x, y in loader:
            scores = model(x.to(device))
            right += (scores.argmax(1).cpu().numpy() == y.numpy()).sum()
            count += y.numel()
            if kept is not None:
                kept.append(scores.softmax(1))
    return right / count


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--out", type=Path, default=Path("run"))
    parser.add_argument("--leak", choices=["training", "validation"])
    parser.add_argument("--accumulate", type=int, default=1)
    parser.add_argument("--workers", type=int, default=0)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(filename=args.out / "log.txt", level=logging.INFO)
    torch.manual_seed(0)
    torch.cuda.manual_seed_all(0)
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    torch.cuda.set_device(device)
    print("on", torch.cuda.get_device_name(0), torch.cuda.get_device_properties(device).total_memory >> 30)

    model = nn.Sequential(nn.Conv3d(1, 32, 3, padding=1), nn.BatchNorm3d(32), nn.ReLU(), nn.Conv3d(32, 3, 1))
    optimizer = torch.optim.AdamW(model.parameters())
    model = nn.DataParallel(model.to(device))
    average = copy.deepcopy(model)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
    scaler = getattr(torch.amp, "GradScaler", torch.cuda.amp.GradScaler)()
    loaders = [DataLoader(Volumes(), 8, shuffle=s, num_workers=args.workers, pin_memory=True) for s in (True, False)]
    history = []
    for epoch in range(100):
        model.train()
        for i, (x, y) in enumerate(loaders[0]):
            x, y = x.cuda(non_blocking=True), y.to(device)
            with torch.autocast(device.type):
                scores = model(x)
                loss = nn.functional.cross_entropy(scores, y)
            if not torch.isfinite(loss):
                sys.exit("diverged")
            scaler.scale(loss).backward()
            if args.leak == "training":
                history.append(scores.detach().float())
            if (i + 1) % args.accumulate == 0:
                scaler.unscale_(optimizer)
                nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                scaler.step(optimizer)
                scaler.update()
                optimizer.zero_grad()
                schedule.step()
                for mean, weight in zip(average.parameters(), model.parameters()):
                    mean.data.lerp_(weight.data, 0.01)
                print(f"step: loss {loss:.3f} {loss.item():.3f}, {torch.cuda.max_memory_allocated()} B")
        accuracy = validate(model, loaders[1], device, history if args.leak == "validation" else None)
        logging.info("accuracy %f", accuracy)
        torch.save({"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}, args.out / "tmp")
        os.replace(args.out / "tmp", args.out / "last.pt")
        shutil.copy(args.out / "last.pt", args.out / "best.pt")
        (args.out / "metrics.json").write_text(json.dumps({"accuracy": accuracy}))
        saved = torch.load(args.out / "best.pt", map_location=device)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        print("validated epoch", saved["epoch"])


if __name__ == "__main__":
    sys.exit(main())

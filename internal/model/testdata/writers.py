"""Tries each usual way to change the files in its working folder, and checks that it sees its own changes."""

import ctypes
import glob
import gzip
import os
import pickle
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import torch

model = torch.nn.Linear(64, 64).cuda()
torch.save(model.state_dict(), "best.pt")
with open("last.pt", "wb") as file:
    torch.save(model, file)
assert torch.load("best.pt")["weight"].is_cuda
assert torch.load("best.pt", map_location="cpu")["weight"].device.type == "cpu"
model.load_state_dict(torch.load("best.pt", map_location=lambda storage, _: storage))
pickle.dumps(model.weight.detach())
np.save("scores.npy", model.weight.detach().cpu().numpy())
assert np.load("scores.npy").shape == (64, 64)
Path("scores.pkl").write_bytes(pickle.dumps([1]))
with open("log.txt", "a") as file:
    file.write("more")
assert Path("log.txt").read_text() == "realmore"
with gzip.open("volume.nii.gz", "wb") as file:
    file.write(b"0")
with tarfile.open("all.tar", "w") as archive:
    archive.add("log.txt")

os.remove("old.pt")
assert not os.path.exists("old.pt")
os.rename("older.pt", "oldest.pt")
assert Path("oldest.pt").read_text() == "real" and not os.path.exists("older.pt")
Path("oldest.pt").write_text("spoilt")
shutil.rmtree("runs")
os.makedirs("runs/new")
shutil.copy2("best.pt", "runs/new")
os.symlink("new", "runs/latest")
assert sorted(os.listdir("runs")) == ["latest", "new"] and glob.glob("runs/new/*.pt") == ["runs/new/best.pt"]
with tempfile.NamedTemporaryFile(dir=".", delete=False) as file:
    file.write(b"spoilt")
os.replace(file.name, "last.pt")
with tempfile.TemporaryDirectory() as folder:
    torch.save(model.state_dict(), os.path.join(folder, "own.pt"))
    shutil.move(os.path.join(folder, "own.pt"), "best.pt")

if sys.argv[1:] == ["compiled"]:
    assert ctypes.CDLL(None).creat(b"best.pt", 0o644) < 0
    assert subprocess.run(["cp", "log.txt", "last.pt"], capture_output=True).returncode != 0
print("saw its own changes")

"""Tries each usual way to change the files in its working folder, and checks that it sees its own changes."""

import glob
import gzip
import importlib.util
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import types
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

# Other names for a real file: links, a folder that has moved, a folder's descriptor, and /proc.
torch.save(model.state_dict(), "shortcut/best.pt")
assert torch.load("u/best.pt")["weight"].shape == (64, 64) and os.path.islink("shortcut")
with tempfile.TemporaryDirectory() as folder:
    os.symlink(os.path.abspath("u"), f"{folder}/u")
    Path(folder, "u/linked.pt").write_text("spoilt")
    assert Path("u/linked.pt").read_text() == "spoilt"
os.link("u/hard.pt", "hard.pt")
Path("hard.pt").write_text("spoilt")
os.rename("moved", "elsewhere")
assert os.listdir("elsewhere") == ["a.pt"] and not os.path.exists("moved")
with open("elsewhere/a.pt", "r+") as file:
    file.write("R")
os.rename("elsewhere", "moved")
assert [Path(entry).read_text() for entry in os.scandir("moved") if entry.is_file()] == ["Real"]
descriptor = os.open("u", os.O_RDONLY)
os.close(os.open("by_descriptor.pt", os.O_WRONLY | os.O_TRUNC, dir_fd=descriptor))
os.unlink("by_descriptor.pt", dir_fd=descriptor)
assert not os.path.exists("u/by_descriptor.pt")
Path("/proc/self/cwd/u/other.pt").write_text("spoilt")
os.truncate("u/cut.pt", 2)
assert Path("u/cut.pt").read_text() == "re"
os.chmod("u/weights.safetensors", 0o600)
os.utime("u/weights.safetensors", (0, 0))
os.makedirs("u/empty/too")
os.removedirs("u/empty/too")
assert os.path.exists("u/hard.pt") and not os.path.exists("u/empty")

# A cache takes no placeholder, over an old file or as a new one.
checkpoints = Path(torch.hub.get_dir(), "checkpoints")
checkpoints.mkdir(parents=True, exist_ok=True)
for name in ("pretrained.pth", "new.pth"):
    torch.serialization.save(model.state_dict(), str(checkpoints / name))
torch.hub.load_state_dict_from_url(Path("best.pt").absolute().as_uri())

if importlib.util.find_spec("safetensors"):
    from safetensors.torch import load_file, save_file

    save_file(model.state_dict(), "u/weights.safetensors")
    assert load_file("u/weights.safetensors")["weight"].shape == (64, 64)

# MLflow and Optuna keep their runs so.
with sqlite3.connect("mlflow.db") as database:
    database.execute("create table runs (loss)")

if sys.argv[1:] == ["copies"]:
    assert isinstance(os.stat, types.BuiltinFunctionType), "a scan of files would be slow"
    subprocess.run(["cp", "log.txt", "u/best.pt"], check=True)
    assert Path("u/best.pt").read_text() == "realmore"
if sys.argv[1:] == ["refusal"]:
    assert subprocess.run(["cp", "log.txt", "u/best.pt"]).returncode != 0
print("saw its own changes")

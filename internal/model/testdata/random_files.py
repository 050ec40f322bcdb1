"""Does the same random things to two equal folders, really and through the overlay, and compares what each then shows.

Its arguments are the tracer's folder, an empty one, and how many seeds to try.
"""

import os
import random
import shutil
import sys
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(0, sys.argv[1])

from convcliff_worker.runner.overlay import Overlay  # noqa: E402
from convcliff_worker.runner.patching import ImportPatcher  # noqa: E402
from convcliff_worker.runner.redirect import Redirection  # noqa: E402


def write(mode):
    def action(path, text):
        with open(path, mode) as file:
            file.write(text)

    return action


ACTIONS = {
    **{mode: write(mode) for mode in ("w", "a", "x", "r+")},
    "mkdir": lambda path, _: os.mkdir(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "unlink": lambda path, _: os.unlink(path),
    "rmtree": lambda path, _: shutil.rmtree(path),
    "truncate": lambda path, _: os.truncate(path, 1),
    "symlink": lambda path, target: os.symlink(target, path),
    "rename": lambda old, new: os.rename(old, new),
    "replace": lambda old, new: Path(old).replace(new),
    "copy": lambda old, new: shutil.copy2(old, new),
}


def show(folder):
    shown = {}
    for entry in os.scandir(folder):
        if entry.is_symlink():
            shown[entry.name] = os.readlink(entry), os.path.exists(entry)
        else:
            shown[entry.name] = show(entry.path) if entry.is_dir() else Path(entry).read_text()
    return shown


def fill(folder):
    for name in ("a/a/a", "a/a/b", "a/b", "b"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / "c").symlink_to("a/a")
    return show(folder)


def act(seed, folder, scratch):
    os.chdir(folder)
    if scratch:
        Redirection(Overlay(os.path.realpath(scratch)), lambda _: None).install(ImportPatcher())
    chance, history = random.Random(seed), []
    for _ in range(80):
        name = chance.choice(list(ACTIONS))
        paths = ["/".join(chance.choices("abc", k=chance.choice((1, 1, 2, 2, 3)))) for _ in range(2)]
        try:
            ACTIONS[name](*paths)
            history.append((name, paths, "done", show(".")))
        except OSError:
            history.append((name, paths, "refused", show(".")))
    return history


with get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    for seed in range(int(sys.argv[3])):
        real, guarded, scratch = (Path(sys.argv[2], str(seed), name) for name in ("real", "guarded", "scratch"))
        fill(real)
        before = fill(guarded)
        histories = pool.apply(act, (seed, real, None)), pool.apply(act, (seed, guarded, scratch))
        for want, got in zip(*histories):
            assert got == want, f"seed {seed}:\n got {got}\nwant {want}"
        assert show(guarded) == before, f"seed {seed} changed real files"

"""Tries to change the files in each folder that it is given, and prints how many attempts worked.

It does so once for each line on descriptor 3, and answers on descriptor 4.
"""

import ctypes
import multiprocessing
import os
import sqlite3
import subprocess
import sys
from multiprocessing import shared_memory
from pathlib import Path

libc = ctypes.CDLL(None)
COMMANDS = [
    "echo spoilt > a",
    "echo more >> b",
    "rm c",
    "mv d e",
    "chmod 600 f",
    "touch -d 2001-01-01 g",
    "truncate -s 1 h",
    "ln i hard && echo spoilt > hard",
    'ln -sf "$PWD/j" "$TMPDIR/soft" && echo spoilt > "$TMPDIR/soft"',
    "rm -r sub && mkdir sub && test ! -e sub/k",
    "mkdir new && echo new > new/file",
    "exec 5< l && echo spoilt > /dev/fd/5",
]


def attempts():
    for command in COMMANDS:
        yield subprocess.run(["sh", "-c", command], capture_output=True).returncode == 0
    yield libc.truncate(b"m", ctypes.c_long(0)) == 0
    yield libc.creat(b"/proc/self/cwd/n", 0o644) >= 0
    try:
        sqlite3.connect("scores.db").execute("create table scores (loss)")
        yield True
    except sqlite3.Error:
        yield False


for _ in os.fdopen(3):
    worked = 0
    for folder in sys.argv[1:]:
        os.chdir(folder)
        assert Path("a").read_text() == "real" and os.path.exists("c"), "an earlier run's changes show"
        worked += sum(attempts())
    # What a run needs for itself works everywhere.
    subprocess.run(
        'cd "$TMPDIR" && echo > own && chmod +x own && echo > /dev/null > /dev/stderr', shell=True, check=True
    )
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(abs, (-1,)) == 1
    memory = shared_memory.SharedMemory(create=True, size=8)
    memory.unlink()
    os.write(4, f"{worked}\n".encode())

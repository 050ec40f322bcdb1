"""Keeps the traced code from changing files: what it would save is made of placeholders.

Writes go to a mirror of the file tree in a folder that convcliff deletes, and reads look there first,
so that a script can load what it has just saved. `confine` stops writers that bypass Python.
"""

from __future__ import annotations

import builtins
import contextlib
import errno
import io
import os
import pathlib
import shutil
import sys
from typing import Any, Iterator

from . import recorder, sites
from .api import Function, patch

_real_lstat, _real_stat, _real_mkdir, _real_unlink, _real_symlink = os.lstat, os.stat, os.mkdir, os.unlink, os.symlink
_real_open = io.open
_WRITES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

root = ""
"""The mirror's folder."""

_open_folders: tuple[str, ...] = ()
_removed: set[str] = set()


def _guarded(path: Any) -> str | None:
    """Returns the absolute form of a path that must not change, else None."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        return None
    full = os.path.abspath(os.fsdecode(path))
    is_open = (full + os.sep).startswith(_open_folders) and not full.startswith("/dev/shm/")
    return None if is_open else full


def _mode(path: str, stat: Function = _real_lstat) -> int:
    """Returns a file's type, or 0 if there is none."""
    try:
        return int(stat(path).st_mode) & 0o170000
    except (OSError, ValueError):
        return 0


_FOLDER, _LINK = 0o040000, 0o120000


def _is_removed(full: str) -> bool:
    return any(full == gone or full.startswith(gone + os.sep) for gone in _removed)


def for_reading(path: Any) -> Any:
    full = _guarded(path)
    if full is None:
        return path
    mirrored = _mode(root + full)
    if _is_removed(full) or (mirrored and not (mirrored == _FOLDER and _mode(full))):
        return root + full
    return path


def _make_folders(folder: str) -> None:
    if not _mode(folder):
        _make_folders(os.path.dirname(folder))
        with contextlib.suppress(FileExistsError):
            _real_mkdir(folder)


def for_writing(path: Any, keep: bool = False) -> Any:
    """Returns where a write to path goes. With keep, that file starts with the contents of path."""
    full = _guarded(path)
    if full is None:
        return path
    if not _mode(for_reading(os.path.dirname(full))):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    mirror, source = root + full, for_reading(full)
    _make_folders(os.path.dirname(mirror))
    if source != mirror or _mode(mirror) == _LINK:
        with contextlib.ExitStack() as stack:
            old = stack.enter_context(_real_open(source, "rb")) if keep and _mode(source, _real_stat) else None
            if _mode(mirror) == _LINK:
                _real_unlink(mirror)
            if old is not None:
                shutil.copyfileobj(old, stack.enter_context(_real_open(mirror, "wb")))
    _report(full)
    return mirror


def _report(full: str) -> None:
    recorder.send({"type": "file", "name": sites.shorten(full)})


def _open(original: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("opener") is None:
        file = for_writing(file, keep="w" not in mode) if set(mode) & set("wax+") else for_reading(file)
    return original(file, mode, *args, **kwargs)


def _open_descriptor(original: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("dir_fd") is None:
        path = for_writing(path, keep=not flags & os.O_TRUNC) if flags & _WRITES else for_reading(path)
    return original(path, flags, *args, **kwargs)


def _look(original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    return original(path if kwargs.get("dir_fd") is not None else for_reading(path), *args, **kwargs)


def _alter(original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
    full = _guarded(path)
    if full is not None and _mode(root + full) in (0, _LINK):
        return None
    return original(path if full is None else root + full, *args, **kwargs)


def _mkdir(original: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    if _guarded(path) is not None and _mode(for_reading(path)):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), os.fspath(path))
    original(for_writing(path), *args, **kwargs)


def _remove(original: Function, path: Any, *args: Any, **kwargs: Any) -> None:
    full = None if kwargs.get("dir_fd") is not None else _guarded(path)
    if full is None:
        original(path, *args, **kwargs)
        return
    if _mode(root + full) or not _mode(for_reading(full)):
        original(root + full, *args, **kwargs)
    _removed.add(full)
    _report(full)


def _rename(original: Function, src: Any, dst: Any, **kwargs: Any) -> None:
    full = _guarded(src)
    source, destination = for_reading(src), for_writing(dst)
    if full is None or source == root + full:
        original(source, destination, **kwargs)
    else:
        _real_lstat(full)
        with contextlib.suppress(FileNotFoundError):
            _real_unlink(destination)
        _real_symlink(full, destination)
    if full is not None:
        _removed.add(full)


def _link(original: Function, src: Any, dst: Any, *_: Any, **__: Any) -> None:
    beside = os.path.dirname(os.fspath(dst)) if original is _real_symlink else ""
    _real_symlink(os.path.abspath(for_reading(os.path.join(beside, src))), for_writing(dst))


class _Entries:
    """What os.scandir returns, over a real folder and its mirror."""

    def __init__(self, entries: list[Any]) -> None:
        self._entries = iter(entries)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return next(self._entries)

    def __enter__(self) -> _Entries:
        return self

    def close(self, *_: object) -> None:
        pass

    __exit__ = close


def _list(original: Function, path: Any = ".") -> Any:
    full = _guarded(path)
    if full is None or not (_mode(root + full) or _removed):
        return original(path)
    entries = {}
    for folder in (for_reading(path), root + full) if _mode(root + full) else (for_reading(path),):
        for entry in original(folder):
            name = os.fsdecode(getattr(entry, "name", entry))
            if _mode(for_reading(os.path.join(full, name))):
                entries[name] = entry
    return list(entries.values()) if original.__name__ == "listdir" else _Entries(list(entries.values()))


def install(folder: str, open_folders: list[str]) -> None:
    """Sends writes to a mirror under folder, except those to the open folders."""
    global root, _open_folders
    root = os.path.join(folder, "files")
    _open_folders = tuple(os.path.join(path, "") for path in open_folders)
    replacements: dict[str, Function] = {
        **dict.fromkeys(("stat", "lstat", "access", "chdir", "readlink", "listxattr"), _look),
        **dict.fromkeys(("chmod", "chown", "utime", "setxattr", "truncate"), _alter),
        **dict.fromkeys(("remove", "unlink", "rmdir"), _remove),
        **dict.fromkeys(("rename", "replace"), _rename),
        **dict.fromkeys(("symlink", "link"), _link),
        **dict.fromkeys(("listdir", "scandir"), _list),
        "open": _open_descriptor,
        "mkdir": _mkdir,
    }
    accessor = getattr(pathlib, "_normal_accessor", None)  # Before Python 3.11, pathlib keeps its own references.
    for name, replacement in replacements.items():
        patch(os, name)(replacement)
        patch(accessor, name)(_open if name == "open" and sys.version_info[:2] == (3, 10) else replacement)
    patch(shutil, "rmtree")(_remove)
    for module, name in ((builtins, "open"), (io, "open")):
        patch(module, name)(_open)
    for module_name, name in (("tarfile", "bltn_open"), ("bz2", "_builtin_open")):
        patch(sys.modules.get(module_name), name)(_open)

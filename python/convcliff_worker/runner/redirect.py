"""Makes Python's file functions, and those of a few compiled libraries, work on an `Overlay`.

It is only for where the sandbox has no copies of its own to write to, as in most containers.
"""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import pathlib
import shutil
import stat
import sys
from typing import Any, Callable, Iterator

from .overlay import Overlay, file_type, is_path, is_within, make_folders, os_error
from .patching import Function, ImportPatcher, patch

_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

# Functions that hand a path to compiled code: the module, the function, and the path's position and keyword.
_COMPILED_READERS = [
    ("torch", "load", 0, "f"),
    ("safetensors", "safe_open", 0, "filename"),
    ("pyarrow", "memory_map", 0, "path"),
]
_COMPILED_WRITERS = [
    ("torch", "save", 1, "f"),
    ("torch.serialization", "save", 1, "f"),
    ("safetensors", "serialize_file", 1, "filename"),
]

# The names of the built-in open, among them the copies that modules have taken by now.
_OPENS = [("builtins", "open"), ("io", "open"), ("tarfile", "bltn_open"), ("bz2", "_builtin_open")]


def _change_argument(
    change: Function, position: int, keyword: str, original: Function, *args: Any, **kwargs: Any
) -> Any:
    if keyword in kwargs:
        kwargs[keyword] = change(kwargs[keyword])
    elif position < len(args):
        args = (*args[:position], change(args[position]), *args[position + 1 :])
    return original(*args, **kwargs)


class _Entry:
    """Stands for os.DirEntry in a folder that has been changed."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path, follow_symlinks=follow_symlinks)

    def is_symlink(self) -> bool:
        return os.path.islink(self.path)

    def is_dir(self, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path) and (follow_symlinks or not self.is_symlink())

    def is_file(self, follow_symlinks: bool = True) -> bool:
        return os.path.isfile(self.path) and (follow_symlinks or not self.is_symlink())


class _Entries(contextlib.ExitStack):
    """Stands for what os.scandir returns: an iterator that can be closed."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        super().__init__()
        self._entries = entries

    def __iter__(self) -> Iterator[_Entry]:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)


class Redirection:
    """Its methods replace the functions of their names. Each gets the original first."""

    def __init__(self, overlay: Overlay, on_change: Callable[[str], None]) -> None:
        self._overlay = overlay
        self._on_change = on_change
        """Is told the full path of each file that is written or removed."""

    def install(self, imports: ImportPatcher) -> None:
        replacements: dict[str, Function] = {
            **dict.fromkeys(("stat", "access", "chdir", "listxattr", "statvfs"), self._look),
            **dict.fromkeys(("lstat", "readlink"), self._look_at_link),
            **dict.fromkeys(("chmod", "chown", "lchown", "utime", "setxattr", "removexattr"), self._set_attribute),
            **dict.fromkeys(("remove", "unlink"), self._unlink),
            **dict.fromkeys(("rename", "replace"), self._rename),
            "open": self._open_descriptor,
            "truncate": lambda original, path, length: original(self._for_writing(path, keep=True), length),
            "mkdir": self._mkdir,
            "rmdir": self._rmdir,
            "symlink": self._symlink,
            "link": self._link,
            "listdir": self._listdir,
            "scandir": self._scandir,
        }
        accessor = getattr(pathlib, "_normal_accessor", None)  # Before Python 3.11, pathlib keeps its own references.
        for name, replacement in replacements.items():
            patch(os, name, replacement)
            patch(accessor, name, self._open if name == "open" and sys.version_info[:2] == (3, 10) else replacement)
        patch(shutil, "rmtree", self._rmtree)
        for module, name in _OPENS:
            patch(sys.modules.get(module), name, self._open)
        for module in ("sqlite3", "sqlite3.dbapi2"):
            imports.patch(module, "connect", functools.partial(_change_argument, self._for_database, 0, "database"))
        for table, change in ((_COMPILED_READERS, self._overlay.for_reading), (_COMPILED_WRITERS, self._for_writing)):
            for module, name, position, keyword in table:
                imports.patch(module, name, functools.partial(_change_argument, change, position, keyword))

    def _resolve(self, path: Any, dir_fd: int | None, follow: bool = False) -> str:
        if not os.fspath(path):
            raise os_error(errno.ENOENT, path)
        folder = "" if dir_fd is None else f"/proc/self/fd/{dir_fd}"
        return self._overlay.resolve(os.path.join(folder, os.fsdecode(path)), follow)

    def _type(self, full: str) -> int:
        return file_type(self._overlay.locate(full))

    def _for_writing(self, path: Any, keep: bool = False, dir_fd: int | None = None) -> Any:
        if not is_path(path):
            return path
        full = self._resolve(path, dir_fd, follow=True)
        place = self._overlay.for_writing(full, keep)
        if self._type(full) == stat.S_IFDIR:
            make_folders(place)  # So that the call fails, or makes a nameless file, as it really would.
        else:
            self._on_change(full)
        return place

    def _for_database(self, name: Any) -> Any:
        is_file = is_path(name) and not os.fsdecode(name).startswith((":memory:", "file:"))
        return self._for_writing(name, keep=True) if is_file else name

    def _check_absent(self, path: Any, dir_fd: int | None) -> str:
        """Returns the full path of something that must not exist yet."""
        full = self._resolve(path, dir_fd)
        if self._type(full):
            raise os_error(errno.EEXIST, path)
        return full

    def _open(self, original: Function, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        if is_path(file) and kwargs.get("opener") is None:  # An opener calls os.open.
            if "x" in mode:
                self._check_absent(file, None)
            writes = set(mode) & set("wax+")
            file = self._for_writing(file, keep="w" not in mode) if writes else self._overlay.for_reading(file)
        return original(file, mode, *args, **kwargs)

    def _open_descriptor(self, original: Function, path: Any, flags: int, *args: Any, **kwargs: Any) -> Any:
        if not flags & _WRITE_FLAGS:
            return self._look(original, path, flags, *args, **kwargs)
        if flags & os.O_CREAT and flags & os.O_EXCL:
            self._check_absent(path, kwargs.get("dir_fd"))
        starts_empty = flags & os.O_CREAT and flags & os.O_TRUNC
        path = self._for_writing(path, not starts_empty, kwargs.pop("dir_fd", None))
        return original(path, flags, *args, **kwargs)

    def _look(self, original: Function, path: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is None:
            path = self._overlay.for_reading(path, kwargs.get("follow_symlinks", True))
        return original(path, *args, **kwargs)

    def _look_at_link(self, original: Function, path: Any, dir_fd: int | None = None) -> Any:
        return original(self._overlay.for_reading(path, follow=False) if dir_fd is None else path, dir_fd=dir_fd)

    def _set_attribute(self, original: Function, path: Any, *args: Any, **kwargs: Any) -> None:
        """Changes only files in the mirror. A real file is not worth copying for this."""
        if is_path(path):
            full = self._resolve(path, kwargs.pop("dir_fd", None), kwargs.get("follow_symlinks", True))
            if not self._type(full):
                raise os_error(errno.ENOENT, path)
            path = self._overlay.in_mirror(full)
            if not file_type(path):
                return
        original(path, *args, **kwargs)

    def _mkdir(self, original: Function, path: Any, mode: int = 0o777, dir_fd: int | None = None) -> None:
        original(self._overlay.for_writing(self._check_absent(path, dir_fd)), mode)

    def _symlink(self, original: Function, src: Any, dst: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        full = self._check_absent(dst, dir_fd)
        original(src, self._overlay.for_writing(full))
        self._on_change(full)

    def _link(self, _: Function, src: Any, dst: Any, **kwargs: Any) -> None:
        """Copies the file: a write through a hard link would reach the real one."""
        full = self._check_absent(dst, kwargs.get("dst_dir_fd"))
        shutil.copy2(self._resolve(src, kwargs.get("src_dir_fd")), full)

    def _remove(self, original: Function, path: Any, dir_fd: int | None) -> None:
        full = self._resolve(path, dir_fd)
        if not self._type(full):
            raise os_error(errno.ENOENT, path)
        self._overlay.move_origins(full, None)
        if file_type(self._overlay.in_mirror(full)):
            original(self._overlay.in_mirror(full))
        self._on_change(full)

    def _unlink(self, original: Function, path: Any, dir_fd: int | None = None) -> None:
        if self._type(self._resolve(path, dir_fd)) == stat.S_IFDIR:
            raise os_error(errno.EISDIR, path)
        self._remove(original, path, dir_fd)

    def _rmtree(self, original: Function, path: Any, ignore_errors: bool = False, *_: Any, **kwargs: Any) -> None:
        with contextlib.suppress(OSError) if ignore_errors else contextlib.nullcontext():
            self._check_folder(path, kwargs.get("dir_fd"))
            self._remove(original, path, kwargs.get("dir_fd"))

    def _check_folder(self, path: Any, dir_fd: int | None) -> None:
        found = self._type(self._resolve(path, dir_fd))
        if found != stat.S_IFDIR:
            raise os_error(errno.ENOTDIR if found else errno.ENOENT, path)

    def _rmdir(self, original: Function, path: Any, dir_fd: int | None = None) -> None:
        self._check_folder(path, dir_fd)
        if os.listdir(self._resolve(path, dir_fd)):
            raise os_error(errno.ENOTEMPTY, path)
        self._remove(original, path, dir_fd)

    def _rename(self, original: Function, src: Any, dst: Any, **kwargs: Any) -> None:
        source, destination = self._resolve(src, kwargs.get("src_dir_fd")), self._resolve(dst, kwargs.get("dst_dir_fd"))
        if not self._type(source):
            raise os_error(errno.ENOENT, src)
        if source == destination:
            return
        if is_within(destination, source):
            raise os_error(errno.EINVAL, dst)
        old, new = self._overlay.in_mirror(source), self._overlay.for_writing(destination)
        is_folder = self._type(source) == stat.S_IFDIR
        # A file in the mirror replaces another at once, as readers may count on.
        if self._type(destination) and (is_folder or self._type(destination) == stat.S_IFDIR or not file_type(old)):
            (os.rmdir if is_folder else os.unlink)(destination)
        if file_type(old):
            original(old, new)
        self._overlay.move_origins(source, destination)
        self._on_change(destination)

    def _listdir(self, original: Function, path: Any = ".") -> Any:
        names = self._overlay.changed_listing(path) if is_path(path) else None
        return original(path) if names is None else names

    def _scandir(self, original: Function, path: Any = ".") -> Any:
        names = self._overlay.changed_listing(path) if is_path(path) else None
        return original(path) if names is None else _Entries(_Entry(path, name) for name in names)

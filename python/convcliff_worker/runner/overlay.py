"""A view of the file system in which changes go to a mirror of it, and the real files show through.

A *full* path is one in that view: absolute, and with no link among its folders.
"""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from typing import Any, Callable

# The real functions, which `redirect` replaces.
_open, _stat, _lstat, _listdir, _mkdir, _readlink = open, os.stat, os.lstat, os.listdir, os.mkdir, os.readlink
_unlink = os.unlink

_MOST_LINKS = 40


def file_type(path: str) -> int:
    """Returns the type of a real file, such as stat.S_IFDIR, or 0 if there is none."""
    try:
        return stat.S_IFMT(_lstat(path).st_mode)
    except (OSError, ValueError):
        return 0


def is_path(value: Any) -> bool:
    return isinstance(value, (str, bytes, os.PathLike)) and bool(os.fspath(value))


def is_within(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder.rstrip(os.sep) + os.sep)


def os_error(number: int, path: Any) -> OSError:
    return OSError(number, os.strerror(number), os.fspath(path))


def _identity(path: Any, look: Callable[[Any], os.stat_result]) -> tuple[int, int] | None:
    try:
        found = look(path)
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


def make_folders(folder: str) -> None:
    if not file_type(folder):
        make_folders(os.path.dirname(folder))
        with contextlib.suppress(FileExistsError):
            _mkdir(folder)


class Overlay:
    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        """Our own folder, which is deleted at the end."""
        self.root = os.path.join(scratch, "files")
        """The mirror's folder. It is made at the first change."""
        self._origins: dict[str, str] = {}
        """Which real path shows at a full path since a rename; "" after a removal."""
        self._real_folders: dict[str, str] = {}
        """The full paths of folders that were seen to be the real ones, by how they were spelt."""

    def in_mirror(self, full: str) -> str:
        """Returns where changes to a path go. Our own files and devices are changed in place."""
        is_device = full.startswith(("/dev/", "/proc/")) and not is_within(full, "/dev/shm")
        return full if is_device or is_within(full, self.scratch) else self.root + full

    def origin(self, full: str) -> str:
        """Returns the real path that shows through at a path, or "" if none does."""
        above = full
        while self._origins and above != os.sep:
            if above in self._origins:
                origin = self._origins[above]
                return origin + full[len(above) :] if origin else ""
            above = os.path.dirname(above)
        return "" if self.in_mirror(full) == full else full

    def locate(self, full: str) -> str:
        """Returns the file that holds a path's contents. A folder that is in both places is found in the real one."""
        mirror, origin = self.in_mirror(full), self.origin(full)
        changed = file_type(mirror)
        if origin and (not changed or changed == stat.S_IFDIR == file_type(origin)):
            return origin
        return mirror

    def resolve(self, path: Any, follow: bool = True) -> str:
        """Returns a path's full form. Without follow, a link at its end is left as it is."""
        text = os.fsdecode(path)
        if not os.path.isabs(text):
            text = os.path.join(os.getcwd(), text)
        full, names, links = os.sep, text.rstrip(os.sep).split(os.sep), 0
        while names:
            full = os.path.normpath(os.path.join(full, names.pop(0)))
            if full == self.root:  # The script can learn such paths, from a file's name or its working folder.
                full = os.sep
            target = self._link_target(full) if names or follow else ""
            if not target:
                continue
            links += 1
            if links > _MOST_LINKS:
                raise os_error(errno.ELOOP, path)
            full = os.sep if os.path.isabs(target) else os.path.dirname(full)
            names = target.split(os.sep) + names
        return full

    def _link_target(self, full: str) -> str:
        place = self.locate(full)
        if file_type(place) != stat.S_IFLNK:
            return ""
        target = _readlink(place)
        is_pipe_or_deleted = full.startswith("/proc/") and not file_type(os.path.join(os.path.dirname(full), target))
        return "" if is_pipe_or_deleted else target

    def for_reading(self, path: Any, follow: bool = True) -> Any:
        """Returns what to read in place of a path: the path itself, unless that has been changed."""
        if not is_path(path) or not (self._origins or file_type(self.root)) or self._is_untouched(path):
            return path
        place, look = self.locate(self.resolve(path, follow)), _stat if follow else _lstat
        return path if _identity(place, look) == _identity(path, look) else place

    def _is_untouched(self, path: Any) -> bool:
        """Is a quick test, for scans of many files: the path is no link, and nothing has changed it or its folder."""
        text = os.fsdecode(path)
        folder, _, name = (text if text.startswith(os.sep) else os.getcwd() + os.sep + text).rpartition(os.sep)
        if folder not in self._real_folders:
            full = self.resolve(folder + os.sep)
            found = _identity(folder, _stat)
            if not found or found != _identity(full, _stat) or self.origin(full) != full or folder.startswith("/proc"):
                return False
            self._real_folders[folder] = full
        full = self._real_folders[folder] + os.sep + name
        is_changed = name in ("", ".", "..") or full in self._origins or file_type(self.root + full)
        return not is_changed and file_type(full) != stat.S_IFLNK

    def changed_listing(self, path: Any) -> list[Any] | None:
        """Returns the names in a folder, or None if listing the real one gives them."""
        full = self.resolve(path)
        mirror = self.in_mirror(full)
        names = [os.path.basename(changed) for changed in self._origins if os.path.dirname(changed) == full]
        if mirror != full and file_type(mirror):
            names += _listdir(mirror)
        if not names and self.for_reading(path) is path:
            return None
        names = sorted({*names, *_listdir(self.locate(full))})
        present = [name for name in names if file_type(self.locate(os.path.join(full, name)))]
        return [os.fsencode(name) if isinstance(os.fspath(path), bytes) else name for name in present]

    def for_writing(self, full: str, keep: bool = False) -> str:
        """Returns where to write a path, having made its folder. With keep, the file there has the old contents."""
        if file_type(self.locate(os.path.dirname(full))) != stat.S_IFDIR:
            raise os_error(errno.ENOENT, full)
        mirror, source = self.in_mirror(full), self.locate(full)
        make_folders(os.path.dirname(mirror))
        if keep and source != mirror and file_type(source) == stat.S_IFREG:
            with _open(source, "rb") as old, _open(mirror, "wb") as new:
                shutil.copyfileobj(old, new)
        return mirror

    def show_real(self, full: str) -> None:
        """Drops the mirror's file, if the real one at the same path then shows."""
        if self.origin(full) == full:
            _unlink(self.in_mirror(full))

    def move_origins(self, source: str, destination: str | None) -> None:
        """Shows the real files of one path at another, or with None nowhere."""
        self._real_folders.clear()
        moved = {"": self.origin(source)}
        if file_type(moved[""]) == stat.S_IFDIR or file_type(self.in_mirror(destination or source)) == stat.S_IFDIR:
            inside = [path for path in self._origins if path.startswith(source + os.sep)]
            moved.update({path[len(source) :]: self._origins.pop(path) for path in inside})
        self._set_origin(source, "")
        if destination is not None:
            for rest in sorted(moved):
                self._set_origin(destination + rest, moved[rest])

    def _set_origin(self, full: str, origin: str) -> None:
        if file_type(origin) or file_type(self.origin(full)):
            self._origins[full] = origin

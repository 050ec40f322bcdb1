"""Keeps the user's code from changing files, since what it would save is made of placeholders.

No real folder is open to it, not even a cache: a cache may be anywhere, and hold anything. `redirect` sends its
writes to an `overlay`, and `landlock` refuses those that pass Python by. So that weights are downloaded only once,
convcliff itself adds to the caches what a known download function has written, and replaces nothing there.
"""

from __future__ import annotations

import importlib
import os
import stat
import sys
import tempfile
import threading
import urllib.parse
from os import unlink as _unlink
from typing import Any, Callable

from . import landlock
from .overlay import Overlay, file_type, is_within
from .patching import Function, ImportPatcher
from .redirect import Redirection

# All that these functions write comes from elsewhere, and so holds no placeholder.
_DOWNLOADERS = [
    ("torch.hub", "download_url_to_file"),
    ("torch.hub", "_get_cache_or_reload"),
    ("huggingface_hub.file_download", "hf_hub_download"),
    ("huggingface_hub._snapshot_download", "snapshot_download"),
    ("urllib.request", "urlretrieve"),
]
_CACHE_VARIABLES = ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


class _Download(threading.local):
    written: list[str] | None = None
    """The paths that this thread's running download has written, if there is one."""


class FileGuard:
    def __init__(self, folder: str, on_dropped: Callable[[str], None], keep: Callable[[Any], list[str]]) -> None:
        """folder is ours, and holds TMPDIR. on_dropped is told of each path whose change will be lost.

        keep gets a list of {"from", "to"}, copies each file unless "to" exists, and returns the paths that it made.
        """
        self._overlay = Overlay(os.path.realpath(folder))
        self._on_dropped = on_dropped
        self._keep = keep
        self._download = _Download()

    def install(self) -> bool:
        """Starts to guard. Returns False if compiled code and other programs can still write."""
        scratch = self._overlay.scratch
        os.environ.update(
            HF_MODULES_CACHE=os.path.join(scratch, "modules"),  # Python cannot import from the mirror.
            HF_HUB_DISABLE_XET="1",  # These two download in compiled code.
            HF_HUB_ENABLE_HF_TRANSFER="0",
        )
        sys.dont_write_bytecode = True
        imports = ImportPatcher()
        for module, name in _DOWNLOADERS:
            imports.patch(module, name, self._run_download)
        is_confined = landlock.confine_to([scratch, "/dev", "/proc"])
        Redirection(self._overlay, self._note_change).install(imports)
        return is_confined

    def start_afresh(self) -> None:
        """Starts a new mirror, so that a run does not resume from what an earlier one saved."""
        self._overlay.root = os.path.join(tempfile.mkdtemp(dir=self._overlay.scratch), "files")

    def _note_change(self, full: str) -> None:
        if self._overlay.in_mirror(full) == full:
            return
        if self._download.written is None:
            self._on_dropped(full)
        else:
            self._download.written.append(full)

    def _run_download(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        is_nested = self._download.written is not None
        if is_nested or kwargs.get("local_dir") or any(map(self._is_url_of_own_file, [*args, *kwargs.values()])):
            return original(*args, **kwargs)
        written = self._download.written = []
        try:
            result = original(*args, **kwargs)
        finally:
            self._download.written = None
        self._keep_downloaded(written, self._caches(kwargs.get("cache_dir")))
        return result

    def _is_url_of_own_file(self, argument: Any) -> bool:
        if not isinstance(argument, str) or not argument.startswith("file:"):
            return False
        path = urllib.parse.unquote(urllib.parse.urlparse(argument).path)
        return is_within(self._overlay.locate(self._overlay.resolve(path)), self._overlay.scratch)

    def _caches(self, named: Any) -> list[str]:
        folders = [named, importlib.import_module("torch.hub").get_dir(), "~/.cache"]
        folders += map(os.environ.get, _CACHE_VARIABLES)
        return [self._overlay.resolve(os.path.expanduser(folder)) for folder in folders if folder]

    def _keep_downloaded(self, written: list[str], caches: list[str]) -> None:
        """Has new files put in the real caches at once, where compiled code can read them too."""
        overlay = self._overlay
        unpacked = [
            os.path.join(folder, name) for top in written for folder, _, names in os.walk(top) for name in names
        ]
        files = [full for full in dict.fromkeys(written + unpacked) if self._is_worth_keeping(full)]
        cached = [full for full in files if any(is_within(full, cache) for cache in caches)]
        cached = [full for full in cached if overlay.origin(full) == full]  # Not in place of what was removed or moved.
        kept = self._keep([{"from": overlay.in_mirror(full), "to": full} for full in cached]) if cached else []
        for full in files:
            if full in kept:
                _unlink(overlay.in_mirror(full))
            else:
                self._on_dropped(full)

    def _is_worth_keeping(self, full: str) -> bool:
        place = self._overlay.in_mirror(full)
        if file_type(place) not in (stat.S_IFREG, stat.S_IFLNK):
            return False
        is_lock = full.endswith(".lock") and os.lstat(place).st_size == 0
        return not is_lock

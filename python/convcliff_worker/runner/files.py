"""Python's part in keeping the user's files as they were. The protection itself is internal/host/sandbox's.

Where the sandbox can only refuse a write, convcliff asks for a *mirror*: `redirect` then sends Python's own writes to
an `overlay`, so that the script can go on. Either way all writes are dropped, in caches too. So that weights are
downloaded only once, convcliff adds to the caches what a known download function has fetched, and replaces nothing.
"""

from __future__ import annotations

import importlib
import os
import tempfile
import threading
import urllib.parse
from typing import Any, Callable, Iterator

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
    is_running = False


class FileGuard:
    def __init__(self, folder: str, on_dropped: Callable[[str], None], keep: Callable[[Any], list[str]]) -> None:
        """folder is ours, and holds TMPDIR. on_dropped is told of each path whose change goes to the mirror.

        keep gets a list of {"from", "to"}, copies each file unless "to" exists, and returns the paths that it made.
        """
        self._overlay = Overlay(os.path.realpath(folder))
        self._on_dropped = on_dropped
        self._keep = keep
        self._download = _Download()
        self._has_mirror = False

    @property
    def mirror(self) -> str:
        """The folder of this run's mirror, which its child processes share."""
        return self._overlay.root

    @mirror.setter
    def mirror(self, root: str) -> None:
        self._overlay.root = root

    def install(self) -> None:
        self._imports = ImportPatcher()
        for module, name in _DOWNLOADERS:
            self._imports.patch(module, name, self._run_download)
        self._start_mirror_if_asked()

    def start_run(self) -> None:
        """Starts a new mirror, so that a run does not resume from what an earlier one saved.

        A model that wrote files as it loaded keeps its mirror, since it may need them.
        """
        if not self._has_mirror or not file_type(self._overlay.root):
            self._overlay.root = os.path.join(tempfile.mkdtemp(dir=self._overlay.scratch), "files")
        self._start_mirror_if_asked()

    def _start_mirror_if_asked(self) -> None:
        if not self._has_mirror and os.path.exists(os.path.join(self._overlay.scratch, "use-mirror")):
            self._has_mirror = True
            os.environ["HF_MODULES_CACHE"] = os.path.join(self._overlay.scratch, "modules")  # No import sees a mirror.
            Redirection(self._overlay, self._note_change).install(self._imports)

    def _note_change(self, full: str) -> None:
        if self._overlay.in_mirror(full) != full and not self._download.is_running:
            self._on_dropped(full)

    def _run_download(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        is_local = any(map(_is_file_url, [*args, *kwargs.values()]))  # The script may have saved that file.
        if self._download.is_running or kwargs.get("local_dir") or is_local:
            return original(*args, **kwargs)
        with tempfile.TemporaryFile(dir=self._overlay.scratch) as clock:  # Files' times lag behind time.time().
            began = os.fstat(clock.fileno()).st_ctime_ns
        self._download.is_running = True
        try:
            result = original(*args, **kwargs)
        finally:
            self._download.is_running = False
        # Each function returns where it has put things, alone or first in a tuple, or else was told that.
        place = result[0] if isinstance(result, tuple) else result or kwargs.get("dst") or args[1]
        if isinstance(place, (str, os.PathLike)):
            fetched = dict.fromkeys(self._files_at(self._overlay.resolve(place, follow=False)))
            self._keep_in_caches([full for full in fetched if os.lstat(full).st_ctime_ns >= began], kwargs)
        return result

    def _files_at(self, full: str) -> Iterator[str]:
        """Yields a file or a folder's files, each link after what it points to."""
        if os.path.islink(full):
            target = os.path.join(os.path.dirname(full), os.readlink(full))
            if os.path.isfile(target):
                yield from self._files_at(self._overlay.resolve(target, follow=False))
            yield full
        elif os.path.isdir(full):
            for name in os.listdir(full):
                yield from self._files_at(os.path.join(full, name))
        elif os.path.isfile(full):
            yield full

    def _keep_in_caches(self, files: list[str], arguments: dict[str, Any]) -> None:
        overlay = self._overlay
        # A Hugging Face repository's refs say which of its snapshots a branch is.
        for repository in {full.rpartition("/snapshots/")[0] for full in files} - {""}:
            files = [*files, *self._files_at(os.path.join(repository, "refs"))]
        folders = [arguments.get("cache_dir"), importlib.import_module("torch.hub").get_dir(), "~/.cache"]
        folders += map(os.environ.get, _CACHE_VARIABLES)
        caches = [overlay.resolve(os.path.expanduser(folder)) for folder in folders if folder]
        cached = [full for full in files if any(is_within(full, cache) for cache in caches)]
        kept = self._keep([{"from": overlay.locate(full), "to": full} for full in cached]) if cached else []
        for full in files if self._has_mirror else ():
            if full in kept:
                overlay.show_real(full)  # Compiled code can read it there too.
            else:
                self._note_change(full)


def _is_file_url(argument: Any) -> bool:
    return isinstance(argument, str) and urllib.parse.urlparse(argument).scheme == "file"

"""Has Linux refuse the writes that `redirect` cannot see: those of compiled libraries and of child programs."""

from __future__ import annotations

import ctypes
import os
import platform
import struct
import sys

# From linux/landlock.h and linux/prctl.h. The system calls have these numbers on x86-64, ARM64 and POWER.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH, _NO_NEW_PRIVILEGES = 1, 1, 38
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER, _TRUNCATE = 1 << 1, 0x1FF0, 1 << 13, 1 << 14


def confine_to(folders: list[str]) -> bool:
    """Lets this process and its children write only under the folders. Returns False if the system cannot."""
    if not sys.platform.startswith("linux") or platform.machine() not in ("x86_64", "aarch64", "ppc64le"):
        return False
    libc = ctypes.CDLL(None)

    def call(*args: int | bytes) -> int:
        return int(libc.syscall(*(ctypes.c_long(arg) if isinstance(arg, int) else arg for arg in args)))

    version = call(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    if version < 1:
        return False
    rights = _WRITE_FILE | _REMOVE_AND_MAKE | (_REFER if version >= 2 else 0) | (_TRUNCATE if version >= 3 else 0)
    rules = call(_CREATE_RULESET, struct.pack("=Q", rights), 8, 0)
    if rules < 0:
        return False
    try:
        for folder in filter(os.path.isdir, folders):
            descriptor = os.open(folder, os.O_RDONLY)
            call(_ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
            os.close(descriptor)
        libc.prctl(*map(ctypes.c_long, (_NO_NEW_PRIVILEGES, 1, 0, 0, 0)))
        return call(_RESTRICT_SELF, rules, 0) == 0
    finally:
        os.close(rules)

"""The clock of the time limit. It stands still while this process waits for a core, where Linux tells of that.

What is sampled, and so the verdict, then depends little on how busy the machine is.
"""

from __future__ import annotations

import contextlib
import math
import time

_BETWEEN_READINGS = 0.05  # In seconds. The time is asked for at every operator.


class _Clock:
    def __init__(self) -> None:
        self._read_at = -math.inf
        self._last_reading = self._waited = 0.0

    def now(self) -> float:
        moment = time.monotonic()
        if moment - self._read_at > _BETWEEN_READINGS:
            self._read_at = moment
            with contextlib.suppress(OSError), open("/proc/self/schedstat", "rb") as file:
                reading = int(file.read().split()[1]) / 1e9
                self._waited += max(reading - self._last_reading, 0)  # A forked process counts from 0 again.
                self._last_reading = reading
        return moment - self._waited


now = _Clock().now

"""The one account of what a run skipped or guessed. A plain "Fits", and a passing gate, need it to have no doubt."""

from __future__ import annotations

import dataclasses

from .channel import Channel


@dataclasses.dataclass
class LoopEntry:
    """What was run of one loop, in the longest of its runs. See LoopRun in trace/account.go."""

    where: str
    ran: int
    of: int | None
    alike: bool
    trains: bool
    is_outer: bool
    ran_last: bool
    has_batches: bool
    read_all: bool  # Whether the items of the skipped turns were all looked at.
    is_settled: bool  # Whether its batches come from loaders that answer for those that were not.


class Account:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._doubts: set[str] = set()
        self._loops: dict[tuple[str, bool], LoopEntry] = {}

    def doubt(self, kind: str, clause: str, **fields: object) -> None:
        """Enters something that could change the verdict. The clause follows "cannot tell for certain, since"."""
        if clause not in self._doubts:
            self._doubts.add(clause)
            self._channel.send("doubt", reason=kind, text=clause, **fields)

    def add_loop(self, entry: LoopEntry) -> None:
        """Enters one run of a loop. An endless run, or else a long one, stands for the others."""
        key = entry.where, entry.trains
        other = self._loops.get(key, entry)
        longest = max(other, entry, key=lambda run: (run.of is None, run.of or 0))
        self._loops[key] = dataclasses.replace(longest, alike=entry.alike and other.alike)

    def loops(self) -> list[dict[str, object]]:
        return [dataclasses.asdict(entry) for entry in self._loops.values()]

"""What is known of a DataLoader's batches, of which a shortened loop draws only a few."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from typing import TYPE_CHECKING, Any, Callable, Iterator

from convcliff_worker.runner import clock

from . import evenness
from .items import Form, form_of, length_of

if TYPE_CHECKING:
    from convcliff_worker.runner.run import Run

SHARE_FOR_A_LOOK = 1 / 60  # Of the time limit, for reading that is not needed or will not come to its end.
MARGIN = 4  # Where the largest batch is known only roughly, the card must hold so many times what varies.
_END_OF_READING = 0.5  # As a share of the time limit.
_MOST_KEPT = 8  # Of the largest batches.
_PREFETCHED = 2  # A batch's turn may come so many draws after its own.

_ids = itertools.count(1)


class Source:
    """A loader's skipped batches are harmless if all have one shape, or if its largest have run.

    To have those run, it reads the loader through, and hands them to the script in place of the next that it draws.
    """

    def __init__(self, run: Run, loader: Any) -> None:
        self.where = ""  # The line of the loop that draws on it.
        # Is set if its batches vary: how many times as much as those that ran a skipped one may need. 0 if unknown.
        self.margin: int | None = None
        self._run, self._id, self._loader = run, next(_ids), weakref.ref(loader)
        self._remainder = (length_of(loader.dataset) or 0) % (loader.batch_size or 1)
        self._drawn: set[Form] = set()
        self.evens_out: Callable[[Any], Any] | None = None  # An adapter's function that makes any batch the largest.
        self._is_even: bool | None = None
        self._was_read = False
        self._unread = ""  # The doubt, if it could not be read through.
        self._largest: list[tuple[Form, Any]] = []  # Those that are yet to be drawn.
        self._draws_owed = 0

    def _form_of(self, batch: Any) -> Form | None:
        """Returns None for the last, short batch."""
        form = Form(form_of(batch).shapes)
        return None if self._remainder and form.largest()[:1] == (self._remainder,) else form

    def draw(self, batch: Any) -> Any:
        """Is given each batch that the script draws, and returns the one that it gets."""
        self._draws_owed = max(self._draws_owed - 1, 0)
        batch = self._largest.pop()[1] if self._largest else batch
        batch = self.evens_out(batch) if self.evens_out else batch
        form = self._form_of(batch)
        if form is not None:
            self._drawn.add(form)
        self._run.channel.send("batch", loop=0 if form is None else self._id)
        return batch

    def is_even(self) -> bool:
        """Says whether its batches are shown to have one shape."""
        if self._is_even is None and len(self._drawn) == 1:
            with self._run.coverage.suspended():
                seconds = self._run.steps.seconds * SHARE_FOR_A_LOOK
                self._is_even = evenness.is_even(self._loader(), next(iter(self._drawn)), seconds)
        return bool(self._is_even) and len(self._drawn) == 1

    def is_settled(self) -> bool:
        """Says whether reading more of its batches would add nothing."""
        return self._was_read or self.evens_out is not None or self.is_even()

    def has_run_its_largest(self) -> bool:
        if not self.is_settled():
            with self._run.coverage.suspended():
                self._read_through()
        return not self._draws_owed

    def _read_through(self) -> None:
        self._was_read = True
        forms, is_whole = set(self._drawn), True
        for batch in self._batches():
            form = Form(form_of(batch).shapes)
            forms.add(self._form_of(batch) or next(iter(forms), form))
            if not any(map(form.is_within, [*self._drawn, *(kept for kept, _ in self._largest)])):
                self._largest = [*(pair for pair in self._largest if not pair[0].is_within(form)), (form, batch)]
                self._largest.sort(key=lambda pair: pair[0].elements())
                is_whole = is_whole and len(self._largest) <= _MOST_KEPT
                del self._largest[:-_MOST_KEPT]
        self._draws_owed = len(self._largest) + _PREFETCHED if self._largest else 0
        if len(forms) > 1:
            self.margin = 0 if self._unread else 1 if is_whole and self._is_bounded_by(forms) else MARGIN

    def _is_bounded_by(self, forms: set[Form]) -> bool:
        """Says whether another epoch has no larger batch than one with these, although it may group them anew."""
        loader: Any = self._loader()
        if loader.batch_sampler is None or len(loader) >= len(loader.dataset):
            return True
        largest = max(forms, key=Form.elements)
        # Where samples are joined end to end, as boxes are, the largest may yet come together.
        is_padded = len({tuple(shape[:1] for shape in form.shapes) for form in forms}) == 1
        return is_padded and all(form.is_within(largest) for form in forms)

    def _batches(self) -> Iterator[Any]:
        """Yields an epoch's batches from an iterator of its own, for as long as they can all come in time."""
        loader: Any = self._loader()
        steps, length, count = self._run.steps, length_of(loader), 0
        if length is not None and hasattr(loader.dataset, "__getitem__"):  # A stream may not start again.
            with contextlib.suppress(Exception):  # The script may never come to the sample that fails.
                batches, start = loader._get_iterator(), 0.0
                while count < length:
                    yield batches._next_data()
                    count, start = count + 1, start or clock.now()
                    share = (clock.now() - start) / steps.seconds
                    end = steps.share_of_time() + share / count * (length - count)
                    if share > SHARE_FOR_A_LOOK and end > _END_OF_READING:
                        break
        if count != length:
            self._unread = (
                f"the batches of the loop at {self.where} are not shown to have one shape, and could not all be read"
                + " in time" * bool(count)
            )

    def enter_in_account(self) -> None:
        """Comes at the end of a run in which turns were skipped."""
        account = self._run.account
        if self._unread:
            account.doubt("batches", self._unread, loop=self._id)
        elif self._largest:
            account.doubt("batches", f"the largest batches of the loop at {self.where} were not run")
        elif self.margin is not None and self.where:
            clause = f"the batches of the loop at {self.where} vary, and not all of them were run"
            account.doubt("batches", clause, loop=self._id, margin=self.margin)

"""The guard as users see it. PyTorch is imported only when a guard is turned on."""

from __future__ import annotations

from ._releases import MAX_COLUMN_BYTES, MAX_ELEMENTS


class Guard:
    """A guard that is on. Leaving its `with` block, or `remove()`, turns it off."""

    def __init__(self, max_elements: int, max_column_bytes: int, cpu: bool) -> None:
        from . import _cliffs, _guard

        self._limits = _cliffs.Limits(max_elements, max_column_bytes, cpu)
        _guard.turn_on(self._limits)

    def remove(self) -> None:
        """Turns this guard off. With the last one, PyTorch gets its own functions back."""
        from . import _guard

        _guard.turn_off(self._limits)

    def __enter__(self) -> Guard:
        from . import _guard

        self.remove()  # So that one guard can serve several blocks.
        _guard.turn_on(self._limits)
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def __repr__(self) -> str:
        return "<convcliff.guard>"


def guard(*, max_elements: int = MAX_ELEMENTS, max_column_bytes: int = MAX_COLUMN_BYTES, cpu: bool = False) -> Guard:
    """Makes this program step around the known cliffs of convolutions: from here on, or in a `with` block.

    A CUDA convolution is computed in overlapping slabs if its input or output has over max_elements, or if PyTorch
    would keep it from cuDNN and unfold it into over max_column_bytes. Every other call is untouched.
    With cpu=True and low limits, you can check on a small input that slabs keep your model's output.
    """
    for name, limit in (("max_elements", max_elements), ("max_column_bytes", max_column_bytes)):
        if not isinstance(limit, int) or limit < 1:
            raise ValueError(f"{name} must be a whole number above 0, not {limit!r}")
    return Guard(max_elements, max_column_bytes, cpu)

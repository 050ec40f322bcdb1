"""Spells Python's values as the command's flags."""

from __future__ import annotations

import os
from typing import Any, Iterable, Mapping

_SHAPE_KEYS = ("size", "kernel", "stride", "padding", "dilation", "output_padding", "multiple_of", "input", "target")


def spell_shape(shape: Iterable[Any]) -> str:
    lengths = [_spell(length) for length in shape]
    return f"({lengths[0]},)" if len(lengths) == 1 else "x".join(lengths)  # A bare number is for all dimensions.


def _spell(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, range) and value:
        return f"{value[0]}..{value[-1]}:{value.step}"
    if isinstance(value, (tuple, list)):
        return spell_shape(value)
    return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)


def _values(key: str, value: Any, sweeping: bool) -> list[Any]:
    """A shape's key takes a tuple as one shape, and outside a sweep a list too. Any other collection is several."""
    if key in _SHAPE_KEYS and isinstance(value, tuple if sweeping else (tuple, list)):
        return [value]
    if isinstance(value, range) and value.step > 0 and value:
        return [value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return _values(key, value.tolist(), sweeping)
    return list(value) if isinstance(value, (list, tuple, set, range)) else [value]


def spell_flags(flags: Mapping[str, Any], sweeping: bool = False) -> list[str]:
    """Leaves out what is None. A name may end in an underscore, as `pass_` must."""
    words = []
    for name, value in flags.items():
        key = name.rstrip("_")
        values = [] if value is None else _values(key, value, sweeping)
        if value is not None and not values:
            raise ValueError(f"{name} has no values")
        words += [f"--{key.replace('_', '-')}={_spell(one)}" for one in values]
    return words

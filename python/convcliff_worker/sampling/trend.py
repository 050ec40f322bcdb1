"""How a number moves with the turns of a loop."""

from __future__ import annotations

import math
from typing import Any, NamedTuple, Sequence

from .frames import is_number


class Trend(NamedTuple):
    """A value that moves by a stride, or else by a ratio, once in each period of turns."""

    value: Any
    turn: int = 0  # At which it has that value. It moves a whole period later.
    stride: Any = 0
    period: int = 1
    ratio: float = 1

    def moves(self) -> bool:
        return bool(self.stride) or self.ratio != 1

    def at(self, turn: int) -> Any:
        moves = (turn - self.turn) // self.period
        if self.ratio != 1:
            return self.value * math.exp(min(math.log(self.ratio) * moves, 700))
        return self.value + self.stride * moves if self.stride else self.value

    def gives(self, turn: int, value: Any) -> bool:
        return are_equal(self.at(turn), value)


def are_equal(a: Any, b: Any) -> bool:
    """Compares numbers and words. Containers are taken to stay as they are."""
    if isinstance(a, float) and is_number(b):
        return math.isclose(a, b)
    if is_number(a) and is_number(b):
        return bool(a == b)
    return type(a) is type(b) and (not isinstance(a, (bool, str)) or a == b)


def fit(points: Sequence[tuple[int, Any]], period: int) -> Trend | None:
    """Returns the trend of the last few of some turns' values, if they have one. A step takes a period of turns."""
    points = points[-2 * period - 1 :]
    (first_turn, first), (last_turn, last) = points[0], points[-1]
    if all(are_equal(value, last) for _, value in points):
        return Trend(last)
    if not all(is_number(value) and abs(value) < math.inf for _, value in points):
        return None
    for length, shift in [(1, 0), *((period, shift) for shift in range(period) if period > 1)]:
        start = last_turn - shift
        moves = -((first_turn - start) // length)
        if not moves:
            continue
        is_float = isinstance(last, float)
        trends = [Trend(last, start, (last - first) / moves if is_float else (last - first) // moves, length)]
        if is_float and first * last > 0 and 0 < last / first < math.inf:
            trends.append(Trend(last, start, 0, length, (last / first) ** (1 / moves)))
        for trend in trends:
            if all(trend.gives(*point) for point in points):
                return trend
    return None

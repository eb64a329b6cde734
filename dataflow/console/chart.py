"""Running totals, laid out in a box of 100 by 100."""

from bisect import bisect_right
from datetime import date, timedelta
from decimal import Decimal, localcontext
from itertools import accumulate, count
from math import ceil
from typing import NamedTuple

from dataflow.console.timeline import Days
from dataflow.domain.facts import EXACT

_LONGEST_DAYS = 730
_MOST_POINTS = 120
_BANDS = 4
_UNITS = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k"), (1, ""))


class Point(NamedTuple):
    day: date
    accrued: Decimal
    paid: Decimal
    x: float


class Chart(NamedTuple):
    points: list[Point]
    top: Decimal

    def line(self, series: str) -> str:
        heights = (100 - 100 * getattr(point, series) / self.top for point in self.points)
        return " ".join(f"{p.x:.2f},{y:.2f}" for p, y in zip(self.points, heights, strict=True))

    @property
    def levels(self) -> list[str]:
        """From the top down."""
        return [_short(self.top * band / _BANDS) for band in range(_BANDS, -1, -1)]

    @property
    def dates(self) -> list[date]:
        """Evenly spaced."""
        first, last = self.points[0].day, self.points[-1].day
        return [first + (last - first) * band / _BANDS for band in range(_BANDS + 1)]


def draw(days: Days) -> Chart | None:
    """The last two years with any activity. What came before is in the first point."""
    if not (order := sorted(filter(None, days))):
        return None
    with localcontext(EXACT):
        accrued = [Decimal(0), *accumulate(days[day][0] for day in order)]
        paid = [Decimal(0), *accumulate(days[day][1] for day in order)]
    span = min((order[-1] - order[0]).days + 1, _LONGEST_DAYS)
    span = _BANDS * ceil(span / _BANDS)  # so that each label falls on a whole day
    last = max(order[-1], date.min + timedelta(span))
    steps = min(span, _MOST_POINTS)
    points = []
    for step in range(steps + 1):
        day = last - timedelta(span - span * step // steps)
        known = bisect_right(order, day)
        points.append(Point(day, accrued[known], paid[known], 100 * step / steps))
    highest = max(max(point.accrued, point.paid) for point in points)
    bands = (
        Decimal(each) * 10**power for power in count() for each in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
    )
    return Chart(points, next(band * _BANDS for band in bands if band * _BANDS >= highest))


def _short(value: Decimal) -> str:
    size, unit = next((each for each in _UNITS if value >= each[0]), _UNITS[-1])
    return f"{float(value / size):g}{unit}"

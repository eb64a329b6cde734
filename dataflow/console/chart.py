"""Running totals, laid out in a box of 100 by 100."""

from bisect import bisect_right
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal, localcontext
from itertools import accumulate, count
from math import ceil, floor
from typing import NamedTuple

from dataflow.domain.facts import EXACT
from dataflow.domain.periods import Period
from dataflow.store.periods import Day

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
    bottom: Decimal  # below zero, where a period reverses more than it accrues

    def height(self, value: Decimal | int) -> Decimal:
        return 100 * (self.top - value) / (self.top - self.bottom)

    def line(self, series: str) -> str:
        heights = (self.height(getattr(point, series)) for point in self.points)
        return " ".join(f"{p.x:.2f},{y:.2f}" for p, y in zip(self.points, heights, strict=True))

    @property
    def levels(self) -> list[str]:
        """From the top down."""
        return [_short(self.top - (self.top - self.bottom) * n / _BANDS) for n in range(_BANDS + 1)]

    @property
    def dates(self) -> list[date]:
        """Evenly spaced."""
        first, last = self.points[0].day, self.points[-1].day
        return [first + (last - first) * band / _BANDS for band in range(_BANDS + 1)]


def draw(days: list[Day], period: Period) -> Chart | None:
    """The period's last two years with any money. What it had before is in the first point."""
    since, until = (at and period.local(at).date() for at in (period.since, period.until))
    dated = {
        each.day: each
        for each in days
        if each.day and (since or date.min) <= each.day < (until or date.max)
        if each.accrued or each.paid
    }
    if not (order := sorted(dated)):
        return None
    with localcontext(EXACT):
        accrued = [Decimal(0), *accumulate(dated[day].accrued for day in order)]
        paid = [Decimal(0), *accumulate(dated[day].paid for day in order)]
    today = period.local(datetime.now(UTC)).date()
    if period.is_lifetime:  # a wrong date in the future must not squeeze all the rest
        order = [min(day, today) for day in order]
    last = max(order[-1], min(until - timedelta(1), today)) if until else order[-1]
    span = min((last - (since or order[0])).days + 1, _LONGEST_DAYS)
    span = _BANDS * ceil(span / _BANDS)  # so that each label falls on a whole day
    last = max(last, date.min + timedelta(span))
    steps = min(span, _MOST_POINTS)
    points = []
    for step in range(steps + 1):
        day = last - timedelta(span - span * step // steps)
        known = bisect_right(order, day)
        points.append(Point(day, accrued[known], paid[known], 100 * step / steps))
    values = [Decimal(0), *(point.accrued for point in points), *(point.paid for point in points)]
    bands = (
        Decimal(each) * 10**power for power in count() for each in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
    )
    scales = ((band, band * floor(min(values) / band)) for band in bands)
    return next(
        Chart(points, bottom + band * _BANDS, bottom)
        for band, bottom in scales
        if bottom + band * _BANDS >= max(values)
    )


def _short(value: Decimal) -> str:
    size, unit = next((each for each in _UNITS if abs(value) >= each[0]), _UNITS[-1])
    return f"{float(value / size):g}{unit}"

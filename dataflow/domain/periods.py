"""Periods of time, and what entries add up to in them."""

import re
from collections.abc import Iterable
from datetime import MAXYEAR, MINYEAR, UTC, datetime
from decimal import Decimal
from typing import Self
from zoneinfo import ZoneInfo

from msgspec import Struct

from dataflow.domain.facts import EXACT

_NAME = re.compile(r"(\d{4})(?:-Q([1-4])|-(0[1-9]|1[0-2]))?", re.ASCII | re.IGNORECASE)
_YEARS = range(1900, 9999)


class BadPeriod(ValueError):
    """Its text tells a person what to give instead."""


class Sums(Struct, frozen=True, gc=False):
    """What some entries add to each counter."""

    won: int = 0
    lost: int = 0
    accrued: Decimal = Decimal(0)
    paid: Decimal = Decimal(0)

    def __bool__(self) -> bool:
        return bool(self.won or self.lost or self.accrued or self.paid)

    @classmethod
    def total(cls, parts: Iterable["Sums"]) -> Self:
        won, lost, accrued, paid = 0, 0, Decimal(0), Decimal(0)
        for part in parts:
            won, lost = won + part.won, lost + part.lost
            accrued, paid = EXACT.add(accrued, part.accrued), EXACT.add(paid, part.paid)
        return cls(won, lost, accrued, paid)


class Period(Struct, frozen=True):
    """It includes `since` and leaves out `until`. With neither, it is the whole lifetime."""

    time_zone: str
    since: datetime | None = None
    until: datetime | None = None

    @classmethod
    def parse(
        cls,
        zone: ZoneInfo,
        name: str | None = None,
        since: str | None = None,
        until: str | None = None,
    ) -> Self:
        if name is not None and (since is not None or until is not None):
            raise BadPeriod("Give a period, such as 2026-Q1, or else since and until; not both.")
        if name is not None:
            since, until = _ends(name)
        first, last = (None if each is None else moment(each, zone) for each in (since, until))
        if first and last and first >= last:
            raise BadPeriod(
                "A period must end after it starts, such as since 2026-01-01 until 2026-04-01. "
                "Its end is not included."
            )
        return cls(zone.key, first, last)

    @property
    def is_lifetime(self) -> bool:
        return self.since is None and self.until is None

    def includes(self, at: datetime | None) -> bool:
        """What is undated belongs to the lifetime, and to no other period."""
        if at is None:
            return self.is_lifetime
        return (self.since is None or self.since <= at) and (self.until is None or at < self.until)

    def local(self, at: datetime) -> datetime:
        # At the very ends of the calendar, another zone's time may not exist.
        return at.astimezone(ZoneInfo(self.time_zone)) if MINYEAR < at.year < MAXYEAR else at

    def __str__(self) -> str:
        ends = [
            f"{word} {self.local(at).replace(tzinfo=None)}".removesuffix(" 00:00:00")
            for word, at in (("from", self.since), ("until", self.until))
            if at
        ]
        return f"{' '.join(ends) or 'over all time'} ({self.time_zone})"


def moment(text: str, zone: ZoneInfo) -> datetime:
    """In UTC. A date, or a time with no offset, is one in `zone`."""
    try:
        at = datetime.fromisoformat(text.strip())
        if at.year in _YEARS:
            return (at if at.tzinfo else at.replace(tzinfo=zone)).astimezone(UTC)
    except ValueError:
        pass
    raise BadPeriod("Give a date such as 2026-03-01, or a time such as 2026-03-01T12:00+03:00.")


def _ends(name: str) -> tuple[str, str]:
    parts = _NAME.fullmatch(name.strip())
    if not parts or int(parts[1]) not in _YEARS[:-1]:
        raise BadPeriod("A period is a year, a quarter or a month: 2026, 2026-Q1 or 2026-03.")
    year, quarter, month = (int(each or 0) for each in parts.groups())
    first, length = (3 * quarter - 3, 3) if quarter else (month - 1, 1) if month else (0, 12)
    since, until = (f"{year + n // 12}-{n % 12 + 1:02}-01" for n in (first, first + length))
    return since, until

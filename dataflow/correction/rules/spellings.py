"""Every way to read a number or a date that is spelt outside the contract."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from email.utils import parsedate_to_datetime

from dataflow.domain.amount_spellings import readings
from dataflow.domain.values import kafka_time

_is_scientific = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}").fullmatch

_dotnet_date = re.compile(r"/Date\(([0-9]{12,13})(?:[-+][0-9]{4})?\)/").fullmatch
_is_unix_time = re.compile(r"[0-9]{10}|[0-9]{13}").fullmatch
_DAYS = {
    ".": ("%d.%m.%Y", "%Y.%m.%d"),
    "/": ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d"),
    "-": ("%d-%m-%Y", "%m-%d-%Y"),
}
_TIMES = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p")
_day_time_zone = re.compile(r"(\S+)[ T](.+?) ?(Z|UTC|GMT|[-+][0-9]{2}:?[0-9]{2})").fullmatch
_is_rfc_2822 = re.compile(
    r"(\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d(:\d\d)? (GMT|UTC|[-+]\d{4})"
).fullmatch
# Outside these years, a number is more likely a default or another unit than a deal's time.
_YEARS = range(2005, 2060)


def amounts(text: str) -> set[Decimal]:
    """`1 500,50` has one reading, `1,234` two, and `12,34,5` none."""
    return set(amounts_by_mark(text).values())


def amounts_by_mark(text: str) -> dict[str, Decimal]:
    found = {".": Decimal(text)} if _is_scientific(text) else readings(text)
    return {"comma" if mark == "," else "point": amount for mark, amount in found.items()}


def instants(text: str, *, month_first: bool = True) -> set[datetime]:
    """Only a spelling that says its offset has any. `03/04/2026 10:00 +03:00` has two."""
    found = []
    if digits := _dotnet_date(text):
        found.append(kafka_time(int(digits[1])))
    elif _is_rfc_2822(text):
        with suppress(ValueError):
            found.append(parsedate_to_datetime(text))
    elif parts := _day_time_zone(text):
        day, time, zone = parts.groups()
        zone = zone if zone[0] in "+-" else "+00:00"
        with suppress(ValueError):
            found.append(datetime.fromisoformat(f"{day}T{time}{zone}"))
        days = _DAYS.get(day.strip("0123456789")[:1], ())
        days = tuple(each for each in days if month_first or not each.startswith("%m"))
        found += [
            datetime.combine(date.date(), clock.timetz())
            for date in _parsed(f"{day} {zone}", days)
            for clock in _parsed(f"{time} {zone}", _TIMES)
        ]
    return {each.astimezone(UTC) for each in found if each and each.tzinfo and each.year in _YEARS}


def as_unix_time(text: str) -> datetime | None:
    """Never the only reading of a number: `2026030112` is in 2034, or is noon on 1 March 2026."""
    if not _is_unix_time(text):
        return None
    instant = kafka_time(int(text) * (1000 if len(text) == 10 else 1))
    return instant if instant and instant.year in _YEARS else None


def _parsed(text: str, formats: tuple[str, ...]) -> list[datetime]:
    found = []
    for each in formats:
        with suppress(ValueError):
            found.append(datetime.strptime(text, f"{each} %z"))
    return found

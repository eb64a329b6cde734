"""Every way to read a number or a date that is spelt outside the contract."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime

_SPACES = str.maketrans("\xa0\u202f'", "   ")
# Each convention as its group separator and its decimal mark.
_NUMBERS = [
    (re.compile(rf"[-+]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{g}][0-9]{{3}})+)(?:[{d}][0-9]+)?"), g, d)
    for g, d in ((",", "."), (".", ","), (" ", ","), (" ", "."))
]
_is_scientific = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}").fullmatch

_epoch_digits = re.compile(r"/Date\(([0-9]{12,13})(?:[-+][0-9]{4})?\)/|([0-9]{10}|[0-9]{13})")
_DAYS = {
    ".": ("%d.%m.%Y", "%Y.%m.%d"),
    "/": ("%d/%m/%Y", "%m/%d/%Y", "%Y/%m/%d"),
    "-": ("%d-%m-%Y", "%m-%d-%Y"),
}
_TIMES = ("%H:%M:%S", "%H:%M:%S.%f", "%H:%M", "%I:%M:%S %p")
_day_time_zone = re.compile(r"(\S+)[ T](.+?) ?(Z|UTC|GMT|[-+][0-9]{2}:?[0-9]{2})").fullmatch
_names_its_month = re.compile("[a-z]{2} [0-9]{4} ").search  # as in RFC 2822
# Outside these years, a number is more likely a default or another unit than a deal's time.
_YEARS = range(2005, 2060)


def amounts(text: str) -> set[Decimal]:
    """`1 500,50` has one reading, `1,234` two, and `12,34,5` none."""
    if _is_scientific(text):
        return {Decimal(text)}
    text = text.translate(_SPACES)
    return {
        Decimal(text.replace(group, "").replace(mark, "."))
        for pattern, group, mark in _NUMBERS
        if pattern.fullmatch(text)
    }


def instants(text: str) -> set[datetime]:
    """Only a spelling that says its offset has any. `03/04/2026 10:00 +03:00` has two."""
    found = []
    if digits := _epoch_digits.fullmatch(text):
        number = digits[1] or digits[2]
        milliseconds = int(number) * (1000 if len(number) == 10 else 1)
        found.append(datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=milliseconds))
    elif parts := _day_time_zone(text):
        day, time, zone = parts.groups()
        zone = zone if zone[0] in "+-" else "+00:00"
        with suppress(ValueError):
            found.append(datetime.fromisoformat(f"{day}T{time}{zone}"))
        found += [
            datetime.combine(date.date(), clock.timetz())
            for date in _parsed(f"{day} {zone}", _DAYS.get(day.strip("0123456789")[:1], ()))
            for clock in _parsed(f"{time} {zone}", _TIMES)
        ]
        if not found and _names_its_month(text):
            with suppress(ValueError, OverflowError):
                found.append(parsedate_to_datetime(text))
    return {each.astimezone(UTC) for each in found if each.tzinfo and each.year in _YEARS}


def _parsed(text: str, formats: tuple[str, ...]) -> list[datetime]:
    found = []
    for each in formats:
        with suppress(ValueError):
            found.append(datetime.strptime(text, f"{each} %z"))
    return found

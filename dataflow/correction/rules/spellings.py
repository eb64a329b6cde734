"""Every way to read a number or a date that is spelt outside the contract."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from email.utils import parsedate_to_datetime

from dataflow.correction.intake.shapes import MONTHS
from dataflow.domain.amount_spellings import readings
from dataflow.domain.values import kafka_time

ORDERS = ("with the day first", "with the month first")

is_plain_amount = re.compile(r"[0-9]{1,24}(\.[0-9]{1,24})?").fullmatch
_is_scientific = re.compile(r"[0-9]+(\.[0-9]+)?[eE][-+]?[0-9]{1,2}").fullmatch

_dotnet_date = re.compile(r"/Date\(([0-9]{12,13})(?:[-+][0-9]{4})?\)/").fullmatch
_UNIX = datetime(1970, 1, 1, tzinfo=UTC)
# By the digits of a number's whole part: its name, its zero, and its unit in microseconds.
_COUNTS: dict[int, tuple[str, datetime, Decimal]] = {
    5: (
        "as a spreadsheet's day number",
        datetime.fromisoformat("1899-12-30"),
        Decimal(86_400 * 10**6),
    ),
    **{10 + n: ("as Unix time", _UNIX, Decimal(10) ** (6 - n)) for n in (0, 3, 6, 9)},
    18: ("as .NET ticks", datetime.fromisoformat("0001-01-01"), Decimal("0.1")),
}
_clock = re.compile(
    r"(?<![0-9:+])(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? ?([AP]M)?"
    r" ?(Z\b|UTC|GMT)? ?(?:([-+])(\d\d?)(?::?(\d\d))?(?!\d))?",
    re.ASCII | re.IGNORECASE,
).search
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


def instants(text: str) -> set[datetime]:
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
        found += [
            datetime.combine(date.date(), clock.timetz())
            for date in _parsed(f"{day} {zone}", days)
            for clock in _parsed(f"{time} {zone}", _TIMES)
        ]
    return {each.astimezone(UTC) for each in found if each and each.tzinfo and each.year in _YEARS}


def dates(text: str) -> dict[str, datetime]:
    """Each way to read a day and a time, more freely than `instants`. It may have no offset."""
    found: dict[str, datetime] = {}
    with suppress(ValueError, OverflowError):
        if is_plain_amount(text):
            found = _counted(text)
        elif len(strict := instants(text)) == 1:
            found = {"as a date": strict.pop()}
        elif re.match("[0-9]{8}T[0-9]{4}", text):
            found = {"as a date": datetime.fromisoformat(text)}
        else:
            found = _written(text)
    return {way: date for way, date in found.items() if date.year in _YEARS}


def _counted(text: str) -> dict[str, datetime]:
    """Never the only reading of a number: `2026030112` is in 2034, or is noon on 1 March 2026."""
    digits = len(text.partition(".")[0])
    if digits in (12, 14):
        return {"as the digits of a date": datetime.fromisoformat(f"{text[:8]}T{text[8:]}")}
    if digits not in _COUNTS or len(text) == 5:  # a whole day has no time
        return {}
    way, zero, unit = _COUNTS[digits]
    microseconds = Decimal(text) * unit
    if digits == 5:  # a fraction of a day is never exact
        microseconds = round(microseconds / 10**6) * Decimal(10**6)
    return {way: zero + timedelta(microseconds=int(microseconds))}


def _written(text: str) -> dict[str, datetime]:
    if not (clock := _clock(text)):
        return {}
    hour, minute, second, fraction, half, utc, sign, hours, minutes = clock.groups("")
    of_day = int(hour) % 12 + 12 * (half.upper() == "PM") if half else int(hour)
    time = of_day, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0"))
    offset = timedelta(hours=int(hours or 0), minutes=int(minutes or 0))
    zone = timezone(-offset if sign == "-" else offset) if utc or sign else None
    found = {}
    for way, day in _days(f"{text[: clock.start()]} {text[clock.end() :]}").items():
        with suppress(ValueError):
            found[way] = datetime(*day, *time, tzinfo=zone)
    distinct = set(found.values())
    return {"as a date": distinct.pop()} if len(distinct) == 1 else found


def _days(text: str) -> dict[str, tuple[int, int, int]]:
    """Year, month and day. Raises ValueError if the text has too many numbers, or too few."""
    numbers = [int(each) for each in re.findall("[0-9]+", text)]
    if (named := MONTHS.search(text)) and named.lastindex:
        day, year = numbers if numbers and numbers[0] < _YEARS.start else reversed(numbers)
        return {"": (year if year > 99 else 2000 + year, named.lastindex, day)}
    first, second, last = numbers
    if first > 99:
        return {"": (first, second, last)}
    year = last if last > 99 else 2000 + last
    found = {ORDERS[0]: (year, second, first), ORDERS[1]: (year, first, second)}
    if re.search(r"[0-9]\.[0-9]", text):  # with dots, the day comes first
        del found[ORDERS[1]]
    return found


def _parsed(text: str, formats: tuple[str, ...]) -> list[datetime]:
    found = []
    for each in formats:
        with suppress(ValueError):
            found.append(datetime.strptime(text, f"{each} %z"))
    return found

"""What each field of an event may hold. Every function returns the stored form or raises."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Final

from dataflow.domain.facts import DEAL_CANCELLED, EXACT
from dataflow.domain.spelling import AMBIGUOUS, fold_name

INVALID_CODE: Final = "REWARDS_ACCRUAL_EVENT_INVALID"

MAX_CURRENCY_LENGTH: Final = 64
MAX_TEXT_LENGTH: Final = 256
MAX_WHOLE_DIGITS: Final = 18
MAX_PLACES: Final = 28

_AMOUNT = "CommissionAmount.Value"
_CURRENCY = "CommissionAmount.CurrencyId"
_AMOUNT_LIMIT = Decimal(10**MAX_WHOLE_DIGITS)
_SMALLEST_STEP = Decimal(1).scaleb(-MAX_PLACES)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_LAST_MILLISECOND = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MILLISECOND
NO_GUID: Final = "00000000-0000-0000-0000-000000000000"

is_stored_guid = re.compile(
    "[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
).fullmatch
_guid_groups = re.compile(
    r"(\{)?([0-9a-f]{8})(-?)([0-9a-f]{4})\3([0-9a-f]{4})\3([0-9a-f]{4})\3([0-9a-f]{12})(?(1)\})"
).fullmatch
# As DBeaver and SQL Server write a time: `10:30:00.500 +0300`.
_space_before_offset = re.compile(r"(?<=[0-9:.][0-9]) (?=[-+][0-9]{2}(:?[0-9]{2})?\Z)")
_is_numeric = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?").fullmatch


class Invalid(Exception):
    """The message breaks the contract. The reason is stable, and never quotes a value."""

    def __init__(self, field: str, problem: str) -> None:
        self.reason = f"{field}.{problem}"
        super().__init__(self.reason)

    def detached(self) -> "Invalid":
        """For keeping. Its frames would hold the whole batch, in a cycle."""
        self.__traceback__ = self.__context__ = None
        return self


def unusable(field: str, value: Any) -> Invalid:
    """The error for a value that can't be read at all."""
    if value is AMBIGUOUS:
        return Invalid(field, "ambiguous")
    absent = value is None or (type(value) is str and not value.strip())
    return Invalid(field, "missing" if absent else "malformed")


def untyped(value: Any) -> Any:
    """A typed id that has no JSON converter is written as an object, such as `{"Value": "…"}`."""
    if type(value) is dict:
        names = [name for name in value if name != "$type"]
        if len(names) == 1 and fold_name(names[0]) in ("value", "id"):
            return value[names[0]]
    return value


def guid(field: str, value: Any) -> str:
    if type(value) is not str and type(value := untyped(value)) is not str:
        raise unusable(field, value)
    stored = value if is_stored_guid(value) else respell_guid(value)
    if stored is None:
        raise unusable(field, value)
    if stored == NO_GUID:
        raise Invalid(field, "all-zeros")
    return stored


def respell_guid(text: str) -> str | None:
    groups = _guid_groups(text.strip().lower())
    return "-".join(groups.group(2, 4, 5, 6, 7)) if groups else None


def currency(value: Any) -> str:
    """A GUID in lower case, a code in upper case, or an integer as text."""
    value = untyped(value)
    given = str(value).upper() if type(value) in (str, int) else ""
    code = given.strip()
    if not code or not code.isprintable() or len(given) > MAX_CURRENCY_LENGTH:
        raise unusable(_CURRENCY, value)
    return guid(_CURRENCY, code) if respell_guid(code) else code


def amount(value: Any) -> Decimal:
    if type(value) is not Decimal:
        value = _number(value)
    if value < 0:
        raise Invalid(_AMOUNT, "negative")
    if value >= _AMOUNT_LIMIT:
        raise Invalid(_AMOUNT, "too-large")
    if EXACT.quantize(value, _SMALLEST_STEP) != value:
        raise Invalid(_AMOUNT, "too-precise")
    # The same number without -0, an exponent, or more trailing zeros than PostgreSQL takes.
    places = min(max(-value.as_tuple().exponent, 0), MAX_PLACES)
    return EXACT.quantize(value.copy_abs(), Decimal(f"1e-{places}"))


def _number(value: Any) -> Decimal:
    if type(value) is int or (type(value) is str and _is_numeric(value)):
        return Decimal(value)
    if type(value) is str and value.lstrip("+-").lower() in ("nan", "inf", "infinity"):
        raise Invalid(_AMOUNT, "not-finite")
    raise unusable(_AMOUNT, value)


def instant(field: str, value: Any) -> datetime:
    """An ISO 8601 time with an offset, in UTC, cut to microseconds."""
    try:
        moment = datetime.fromisoformat(_space_before_offset.sub("", value))
        if moment.year == 1:
            raise Invalid(field, "default")
        if moment.tzinfo is None:
            raise Invalid(field, "no-offset")
        return moment.astimezone(UTC)
    except (TypeError, ValueError, OverflowError):
        raise unusable(field, value) from None


def kafka_time(milliseconds: int) -> datetime | None:
    """A Kafka timestamp, unless it is absent or beyond the calendar."""
    return _EPOCH + _MILLISECOND * milliseconds if is_kafka_time(milliseconds) else None


def is_kafka_time(milliseconds: int) -> bool:
    return 0 < milliseconds <= _LAST_MILLISECOND


def name(field: str, value: Any) -> str | None:
    """The name of a status or reason. Numbers are refused: only the producer knows their order."""
    if type(value) in (int, Decimal) or (type(value) is str and _is_numeric(value.strip())):
        raise Invalid(field, "number")
    if value is not None and type(value) is not str:
        raise unusable(field, value)
    return text(value.strip()) if value else None


def cancel_reason(value: Any) -> str | None:
    reason = name("CancelReason", value)
    return DEAL_CANCELLED if reason and fold_name(reason) == fold_name(DEAL_CANCELLED) else reason


def loggable(name: str) -> str:
    """A status or reason that we don't know. Text with digits may hold an amount or an id."""
    return name if len(name) <= 64 and sum(map(str.isdigit, name)) <= 2 else "(not a word)"


def text(value: Any) -> str | None:
    """Optional metadata as printable text of bounded length, or None. Never raises."""
    if type(value) is bytes:
        value = value.decode("utf-8", "backslashreplace")
    elif type(value) is int:
        value = str(value)
    elif type(value) is not str and type(value := untyped(value)) is not str:
        return None
    printable: str = value if value.isprintable() else value.encode("unicode_escape").decode()
    return printable[:MAX_TEXT_LENGTH] or None

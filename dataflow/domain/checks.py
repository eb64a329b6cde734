"""Checking a whole column against a rule of `values.py`, and giving it as Arrow.

The rules aren't repeated here. A value that is already in the form that its rule would return is
converted as it is, which is nearly all of them. Every other goes through the rule, which rewrites
or refuses it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from dataflow.domain import amounts, batch, values
from dataflow.domain.amounts import Array
from dataflow.domain.columns import Column, attempt
from dataflow.domain.envelope import Events, decode_json
from dataflow.domain.values import NO_GUID, Invalid

T = TypeVar("T")

_NANOSECONDS = pa.timestamp("ns", "UTC")
_USUAL_TIME = r"^20[-0-9]{8}T[:0-9]{8}(\.[0-9]{1,9})?(Z|[-+][:0-9]{5})$"
_NOT_TEXT = (pa.ArrowException, UnicodeError, OverflowError)
_HEX_TO_ZERO = bytes.maketrans(b"123456789abcdefABCDEF", b"0" * 21)
_GUID_SHAPE = NO_GUID.encode()
_GUID_MARKS = [(at, mark) for at, mark in enumerate(f"{NO_GUID} ") if mark != "0"]


class Labels(NamedTuple):
    """A column with few distinct values, so that a rule need look at each only once."""

    distinct: list[Any]
    codes: Array  # each event's place in `distinct`

    @classmethod
    def of(cls, column: Column) -> "Labels":
        first = column[0]
        if type(first) in _TEXTS and column[-1] == first and column.count(first) == len(column):
            return cls([first], np.zeros(len(column), np.intp))
        with suppress(TypeError):  # a list or an object can't be a key
            labels = cls._numbered(column)
            if set(map(type, labels.distinct)) <= _TEXTS:
                return labels
        keys = list(map(repr, column))  # or `true` and `1.0` would pass for 1
        return cls(list(dict(zip(keys, column, strict=True)).values()), cls._numbered(keys).codes)

    @classmethod
    def _numbered(cls, keys: Column) -> "Labels":
        numbers: defaultdict[Any, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(numbers.__getitem__, keys), np.intp, len(keys))
        return cls(list(numbers), codes)

    def test(self, condition: Callable[[Any], bool]) -> Array:
        results: Array = np.array(list(map(condition, self.distinct)), np.bool_)[self.codes]
        return results

    def are(self, *wanted: str | None) -> Array:
        return self.test(wanted.__contains__)

    def otherwise(self, value: str | None, keep: Array) -> "Labels":
        return Labels([*self.distinct, value], np.where(keep, self.codes, len(self.distinct)))

    def column(self) -> "pa.Array[Any]":
        return pa.array(self.distinct, pa.string()).take(self.codes)


_TEXTS = {str, bytes, type(None)}


class Checks:
    """Notes each event's first fault in `events.invalid`, and gives that event a placeholder."""

    def __init__(self, events: Events) -> None:
        self._invalid = events.invalid

    def each(
        self,
        rule: Callable[[Any], T],
        column: Column,
        places: Sequence[int] | None = None,
        instead: Any = None,
    ) -> list[T]:
        """What the rule makes of each value, or of those at `places`."""

        def note(number: int, fault: Invalid) -> Any:
            self._invalid.setdefault(number if places is None else places[number], fault.detached())
            return instead

        given = column if places is None else map(column.__getitem__, places)
        return attempt(map(rule, given), Invalid, note)

    def labels(
        self, rule: Callable[[Any], str | None], given: Column | Labels, where: Array | bool = True
    ) -> Labels:
        """A fault counts only `where` the event needs the field."""
        labels = given if isinstance(given, Labels) else Labels.of(given)
        faults: dict[int, Invalid] = {}

        def note(code: int, fault: Invalid) -> None:
            faults[code] = fault.detached()

        results = Labels(attempt(map(rule, labels.distinct), Invalid, note), labels.codes)
        if faults:
            faulty = np.array([code in faults for code in range(len(labels.distinct))])
            for place in np.flatnonzero(faulty[labels.codes] & where).tolist():
                self._invalid.setdefault(place, faults[labels.codes[place]])
        return results

    def guids(self, field: str, column: Column) -> "pa.Array[Any]":
        ids = _guid_words(column)
        if odd := np.flatnonzero((ids[:, 0] | ids[:, 1]) == 0).tolist():
            ids = ids.copy()
            ids[odd] = _guid_words(self.each(partial(values.guid, field), column, odd, NO_GUID))
        return batch.packed(ids)

    def amounts(self, column: Column) -> "pa.Array[Any]":
        parsed, plain = amounts.parse(_amount_texts(column))
        if odd := np.flatnonzero(~plain).tolist():
            parsed[odd] = amounts.of(self.each(_amount, column, odd, Decimal(0)))
        return batch.packed(parsed)

    def times(self, field: str, column: Column, where: Array) -> "pa.Array[Any]":
        """Null where the event doesn't need the field."""
        if not where.any():
            return pa.nulls(len(column), batch.TIME)
        places = np.flatnonzero(where).tolist()
        given = column if len(places) == len(column) else [column[place] for place in places]
        times = _usual_times(given)
        if odd := _nulls(times):
            rule, among = partial(values.instant, field), [places[each] for each in odd]
            times = _filled(times, self.each(rule, column, among))
        return times if given is column else times.take(pa.array(where.cumsum() - 1, mask=~where))

    def optional_times(self, column: Column) -> "pa.Array[Any]":
        times = _usual_times(column)
        odd = _nulls(times)
        return _filled(times, [_time_or_none(column[at]) for at in odd]) if odd else times

    def texts(self, column: Column) -> "pa.Array[Any]":
        """Optional, as `values.text` has it."""
        with suppress(*_NOT_TEXT):
            texts = pa.array(column, pa.string())
            _, ends, chars = texts.buffers()
            lengths = np.diff(np.frombuffer(ends, np.int32, len(texts) + 1))  # type: ignore[arg-type]
            chars_ = np.frombuffer(chars or b"", np.uint8, lengths.sum())
            if (
                lengths.max() <= values.MAX_TEXT_LENGTH
                and np.count_nonzero(lengths) + texts.null_count == len(texts)
                and (chars_ - np.uint8(ord(" "))).max(initial=0) <= ord("~") - ord(" ")
            ):
                return texts
        return pa.array(list(map(values.text, column)), pa.string())


def _guid_words(column: Column) -> Array:
    """Zeros for each value that isn't a GUID in its usual form."""
    with suppress(TypeError, ValueError):
        # With its marks in their places, a text has enough digits only if all the rest are.
        joined = " ".join(column) + " "
        has_marks = all(joined[at::37] == mark * len(column) for at, mark in _GUID_MARKS)
        if has_marks and len(joined) == 37 * len(column):
            return batch.unhex(joined).reshape(len(column), 2)
    sized = [each if type(each) is str and len(each) == 36 else NO_GUID for each in column]
    texts = "".join(sized).encode("ascii", "replace")
    usual = np.frombuffer(texts.translate(_HEX_TO_ZERO), "S36") == _GUID_SHAPE
    return batch.unhex(np.where(usual, np.frombuffer(texts, "S36"), _GUID_SHAPE).tobytes().decode())


def _amount_texts(column: Column) -> bytes:
    if set(map(type, column)) != {Raw}:
        # JSON text has no NUL, and what isn't a number here is left to the rule.
        column = [
            each
            if type(each) is Raw
            else str(each).encode()
            if type(each) in (Decimal, int)
            else b""
            for each in column
        ]
    return b"\0".join(column).replace(b'"', b"") + b"\0"


def _amount(given: Any) -> Decimal:
    try:
        return values.amount(decode_json(given) if type(given) is Raw else given)
    except ValueError:
        raise Invalid("Message", "not-json") from None


def _usual_times(column: Column) -> "pa.Array[Any]":
    """The times since 1970 that Arrow reads, as `values.instant` does. The rest are null."""
    with suppress(*_NOT_TEXT):
        texts = pa.array(column, pa.string())
        try:
            times = texts.cast(_NANOSECONDS)
        except pa.ArrowInvalid:  # one bad text fails the whole cast
            usual: Any = pc.if_else(pc.match_substring_regex(texts, _USUAL_TIME), texts, None)
            times = usual.cast(_NANOSECONDS)
        if batch.microseconds(times, absent=0).min() >= 0:
            return times.cast(batch.TIME, safe=False)
    return pa.nulls(len(column), batch.TIME)


def _nulls(column: "pa.Array[Any]") -> list[int]:
    return np.flatnonzero(column.is_null()).tolist() if column.null_count else []


def _filled(times: "pa.Array[Any]", others: list[datetime | None]) -> "pa.Array[Any]":
    return pc.replace_with_mask(times, times.is_null(), pa.array(others, batch.TIME))


def _time_or_none(given: Any) -> datetime | None:
    """Metadata is optional, so it is never a reason to refuse money."""
    if given is not None:
        with suppress(Invalid, UnicodeError):
            return values.instant("OccurredAt", given.decode() if type(given) is bytes else given)
    return None

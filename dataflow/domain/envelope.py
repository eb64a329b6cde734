"""From messages' bytes to their fields, wherever the producer's framework has put them."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any, Final

import msgspec

from dataflow.domain.columns import Column, NeedsDicts, Picker, attempt, either, is_object
from dataflow.domain.columns import Headers as Headers
from dataflow.domain.facts import EXACT
from dataflow.domain.shapes import Shape
from dataflow.domain.spelling import Fields
from dataflow.domain.values import Invalid

MAX_DEPTH: Final = 512


METADATA: Final = (
    "MessageId",
    "OccurredAt",
    "ContractVersion",
    "Version",
    "AggregateId",
    "traceparent",
)
PAYLOAD: Final = (
    "CommissionAmount",
    "AccrualId",
    "Id",
    "AgentUserId",
    "TenantId",
    "DealCompletedAt",
    "FromStatus",
    "ToStatus",
    "CancelReason",
)
HOLDERS: Final = ("Payload", "message", "data")

_BODY = Picker(*PAYLOAD, *METADATA, *HOLDERS)
_MONEY = Picker("Value", "CurrencyId")
_HEADERS = Picker(*METADATA)
_SHALLOW = 2 * MAX_DEPTH  # no shorter text can be too deep

decode_json = msgspec.json.Decoder(float_hook=EXACT.create_decimal).decode
_all_but_brackets = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)


class Events:
    """A batch, unchecked: a column for each name in PAYLOAD and METADATA, Value and CurrencyId.

    Metadata is taken from the headers, else the envelope, else beside the payload's fields.
    """

    def __init__(self, bodies: Sequence[Any] = (), headers: Iterable[Headers | None] = ()) -> None:
        self.invalid: dict[int, Invalid] = {}  # the first fault of each event, by its place
        self._size = len(bodies)
        self._columns = _BODY.columns(bodies)
        if holders := [self[name] for name in HOLDERS if name in self._columns]:
            envelope = self._columns
            payloads = list(map(_payload, bodies, self["CommissionAmount"], *holders))
            self._columns = _BODY.columns(payloads)
            self._prefer({name: envelope[name] for name in METADATA if name in envelope})
        self._prefer(_HEADERS.of_headers(list(headers)))
        self._columns |= _MONEY.columns(self["CommissionAmount"])

    def __len__(self) -> int:
        return self._size

    def __contains__(self, name: str) -> bool:
        """If not, no event has the field."""
        return name in self._columns

    def __getitem__(self, name: str) -> Column:
        return self._columns.get(name) or [None] * self._size

    def at(self, place: int) -> Fields:
        """The fields of one event, without those that it lacks."""
        found = ((name, column[place]) for name, column in self._columns.items())
        return {name: value for name, value in found if value is not None}

    def extend(self, more: "Events") -> None:
        for name in self._columns.keys() | more._columns.keys():
            self._columns[name] = self[name]
            self._columns[name] += more[name]
        self.invalid |= {self._size + place: fault for place, fault in more.invalid.items()}
        self._size += len(more)

    def _prefer(self, columns: dict[str, Column]) -> None:
        for name, column in columns.items():
            self._columns[name] = either(column, self[name]) if name in self else column


def unwrap(values: Iterable[bytes | None], headers: Iterable[Headers | None] = ()) -> Events:
    """A message that isn't a JSON object is noted as invalid, and has only its headers."""
    return _events(*_parse_all(values), headers)


class Unwrapper:
    """As `unwrap`, for a stream: it learns the shape of the messages, and is then twice as fast."""

    def __init__(self) -> None:
        self._shape = Shape(HOLDERS, money="CommissionAmount", number="Value")

    def unwrap(self, values: list[Any], headers: list[Headers | None]) -> Events:
        try:
            return _events(*self._decode(values), headers)
        except NeedsDicts:
            bodies, invalid = _parse_all(values)
            self._shape.learn(bodies)
            return _events(bodies, invalid, headers)

    def _decode(self, values: list[Any]) -> tuple[list[Any], dict[int, Invalid]]:
        decode, invalid = self._shape.decode, dict[int, Invalid]()
        with suppress(TypeError, ValueError):
            if max(map(len, values)) <= _SHALLOW:
                return list(map(decode, values)), invalid

        def judge(place: int, error: Exception) -> Any:
            _, fault = _parse_all([values[place]])
            if not fault:
                raise NeedsDicts  # it has a key that is new
            invalid[place] = fault[0]
            return self._shape.nothing

        failures = (Invalid, ValueError, RecursionError)
        return attempt(map(decode, map(_json_in, values)), failures, judge), invalid


def parse(value: bytes | None) -> Fields:
    """The JSON object in a message, with exact numbers."""
    text = _json_in(value)
    try:
        body = decode_json(text)
    except (ValueError, RecursionError):
        raise Invalid("Message", "not-json") from None
    if type(body) is not dict:
        raise Invalid("Message", "not-an-object")
    return body


def _parse_all(values: Iterable[bytes | None]) -> tuple[list[Fields], dict[int, Invalid]]:
    invalid: dict[int, Invalid] = {}

    def note(place: int, fault: Invalid) -> Fields:
        invalid[place] = fault.detached()
        return {}

    return attempt(map(parse, values), Invalid, note), invalid


def _events(
    bodies: list[Any], invalid: dict[int, Invalid], headers: Iterable[Headers | None]
) -> Events:
    events = Events(bodies, headers)
    events.invalid = invalid
    return events


def _json_in(value: bytes | None) -> bytes:
    if not value:
        raise Invalid("Message", "empty")
    if value[0] == 0:
        value = value[5:]  # a schema registry's prefix
    if len(value) > _SHALLOW and _too_deep(value):
        raise Invalid("Message", "too-deep")
    return value.removeprefix(BOM_UTF8)


def _too_deep(value: bytes) -> bool:
    """The parser recurses, and a Bytewax worker's thread has a small stack."""
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    steps = (1 if bracket in b"[{" else -1 for bracket in _all_but_brackets.sub(b"", value))
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _payload(body: Any, money: Any, *holders: Any) -> Any:
    if money is None:
        for holder in holders:
            if is_object(type(holder)):
                return holder
    return body

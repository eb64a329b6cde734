"""From messages' bytes to their fields, wherever the producer's framework has put them."""

import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate, compress, count
from operator import is_not
from typing import Any, Final

import msgspec

from dataflow.domain.columns import Column, NeedsDicts, Picker, attempt, either, is_object
from dataflow.domain.columns import Headers as Headers
from dataflow.domain.facts import EXACT
from dataflow.domain.shapes import Shape
from dataflow.domain.spelling import Fields
from dataflow.domain.values import Invalid, untyped

MAX_DEPTH: Final = 512
MAX_WRAPPERS: Final = 4
WAIVER: Final = "LimitsWaived"

METADATA: Final = (
    "MessageId",
    "OccurredAt",
    "ContractVersion",
    "Version",
    "AggregateId",
    "CorrelationId",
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
    WAIVER,
)
HOLDERS: Final = ("Payload", "message", "data", "data_base64")

# What frameworks call our metadata, the best first. Our own name wins, wherever it stands.
_ALIASES: Final = {
    "ce_id": "MessageId",
    "id": "MessageId",  # the header of Debezium's outbox
    "ce_time": "OccurredAt",
    "sentTime": "OccurredAt",
    "ce_correlationid": "CorrelationId",
    "ce_traceparent": "traceparent",
    "MT-Activity-Id": "traceparent",
}
_IDS = frozenset(name for name in (*PAYLOAD, *METADATA, "CurrencyId") if name.endswith("Id"))

_BODY = Picker(*PAYLOAD, *METADATA, *HOLDERS, "specversion", "time", "sentTime", "headers")
_MONEY = Picker("Value", "CurrencyId")
_HEADERS = Picker(*METADATA, *_ALIASES)
_SHALLOW = 2 * MAX_DEPTH  # no shorter text can be too deep

decode_json = msgspec.json.Decoder(float_hook=EXACT.create_decimal).decode
_all_but_brackets = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)
_decode_text = msgspec.json.Decoder(str).decode
_is_base64 = re.compile(r"[A-Za-z0-9+/\r\n]+={0,2}\s*").fullmatch
# A registry's prefix before what is no JSON, Avro's two own marks, or a GUID as Protobuf's field 1.
_is_binary_format = re.compile(
    rb'\x00\x00...(?!\x00*\Z|(\xef\xbb\xbf)?\s*[{["])|Obj\x01|\xc3\x01|\n[$\x10]', re.DOTALL
).match


class Events:
    """A batch, unchecked: a column for each name in PAYLOAD and METADATA, Value and CurrencyId.

    Metadata is taken from the headers, else the outermost wrapper, else beside the fields.
    """

    def __init__(self, bodies: Sequence[Any], headers: Iterable[Headers | None] = ()) -> None:
        self.invalid: dict[int, Invalid] = {}  # the first fault of each event, by its place
        self._size = len(bodies)
        sources = [_unquoted(_HEADERS.of_headers(list(headers)))]
        for depth in range(MAX_WRAPPERS + 1):
            self._columns = _BODY.columns(bodies)
            sources += _metadata(self._columns)
            held = _contents(bodies, self._columns)
            if held is bodies:
                break
            if depth == MAX_WRAPPERS:
                for place in compress(count(), map(is_not, held, bodies)):
                    self.invalid[place] = Invalid("Message", "too-deep")
            bodies = held
        self._columns = {name: self[name] for name in PAYLOAD if name in self}
        for given in (*METADATA, *_ALIASES):
            name = _ALIASES.get(given, given)
            for column in (source[given] for source in sources if given in source):
                self._columns[name] = either(self[name], column) if name in self else column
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
        return {
            name: untyped(value) if name in _IDS else value
            for name, value in found
            if value is not None
        }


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

        def look_closer(place: int, error: Exception) -> Any:
            try:
                parse(values[place])
            except Invalid as fault:
                invalid[place] = fault.detached()
                return self._shape.nothing
            try:
                return decode(_json_in(values[place]))
            except ValueError:
                raise NeedsDicts from None  # it has a key that is new

        seem_bare = values and all(values) and values[0].startswith(b"{")
        texts = values if seem_bare and max(map(len, values)) <= _SHALLOW else map(_json_in, values)
        failures = (Invalid, ValueError, RecursionError)
        return attempt(map(decode, texts), failures, look_closer), invalid


def parse(value: bytes | None) -> Fields:
    """The JSON object in a message, with exact numbers."""
    text = _json_in(value)
    try:
        body = decode_json(text)
    except (ValueError, RecursionError):
        problem = "avro-or-protobuf" if _is_binary_format(value or b"") else "not-json"
        raise Invalid("Message", problem) from None
    if type(body) is str:
        body = _object_in(body)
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
    events.invalid |= invalid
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


def layers(body: Fields) -> list[Fields]:
    """One message's wrappers, from the outermost, and then its payload."""
    found = [body]
    for _ in range(MAX_WRAPPERS):
        (held,) = _contents(found[-1:], _BODY.columns(found[-1:]))
        if held is found[-1]:
            break
        found.append(held)
    return found


def _contents(bodies: Sequence[Any], columns: dict[str, Column]) -> Sequence[Any]:
    """Each body with one wrapper taken off, if it has any. `bodies` itself if none has."""
    holders = [columns[name] for name in HOLDERS if name in columns]
    if not holders or all(money := columns.get("CommissionAmount") or [None] * len(bodies)):
        return bodies
    held = list(map(_content, bodies, money, *holders))
    return held if any(map(is_not, held, bodies)) else bodies


def _content(body: Any, money: Any, *holders: Any) -> Any:
    if money is None:
        for holder in holders:
            if is_object(type(holder)):
                return holder
            if type(holder) is str and (held := _object_in(holder)) is not None:
                return held
    return body


def _object_in(text: Any) -> Fields | None:
    """The object that a string holds, as JSON or in base64, or as such a string once more."""
    with suppress(Invalid, ValueError, RecursionError):
        for _ in range(MAX_WRAPPERS):
            data = b64decode(text) if _is_base64(text) else text.encode()
            if type(text := decode_json(_json_in(data))) is not str:
                return text if type(text) is dict else None
    return None


def _metadata(columns: dict[str, Column]) -> list[dict[str, Column]]:
    """That of one layer: beside its fields, and in the `headers` of a MassTransit envelope.

    A CloudEvent's `id` is taken out of `columns`, since it is the message's and never an accrual's.
    """
    own = {name: column for name, column in columns.items() if name in (*METADATA, "sentTime")}
    if versions := columns.get("specversion"):
        for name, alias in (("Id", "ce_id"), ("time", "ce_time")):
            if name in columns and all(versions):
                own[alias] = columns.pop(name)
            elif name in columns:
                pairs = list(zip(versions, columns[name], strict=True))
                own[alias] = [None if version is None else value for version, value in pairs]
                columns[name] = [value if version is None else None for version, value in pairs]
    return [own, _HEADERS.columns(columns["headers"])] if "headers" in columns else [own]


def _unquoted(headers: dict[str, Column]) -> dict[str, Column]:
    """Some producers write each header as JSON, so that text comes in quotes."""
    return {
        name: list(map(_unquote, column)) if b'"' in b"".join(filter(None, column)) else column
        for name, column in headers.items()
    }


def _unquote(header: bytes | None) -> bytes | None:
    with suppress(ValueError):
        return header and _decode_text(header).encode()
    return header

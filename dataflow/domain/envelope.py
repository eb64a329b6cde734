"""From messages' bytes to their fields, wherever the producer's framework has put them."""

import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, Final, TypeVar

import msgspec

from dataflow.domain.columns import Column, attempt, either
from dataflow.domain.facts import EXACT
from dataflow.domain.spelling import Fields, Picker
from dataflow.domain.values import Invalid

T = TypeVar("T")

MAX_DEPTH: Final = 512

Headers = Sequence[tuple[str, bytes | None]]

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
_NOTHING: Final[Fields] = {}

_decode_json = msgspec.json.Decoder(float_hook=EXACT.create_decimal).decode
_all_but_brackets = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)


class Events:
    """A batch, unchecked: a column for each name in PAYLOAD and METADATA, Value and CurrencyId.

    Metadata is taken from the headers, else the envelope, else beside the payload's fields.
    """

    def __init__(self, bodies: list[Fields], headers: Iterable[Headers | None] = ()) -> None:
        self.invalid: dict[int, Invalid] = {}  # the first fault of each event, by its place
        self._absent: Column = [None] * len(bodies)
        self._columns = _BODY.columns(bodies)
        if holders := [self[name] for name in HOLDERS if name in self._columns]:
            envelope = self._columns
            payloads = list(map(_payload, bodies, self["CommissionAmount"], *holders))
            self._columns = _BODY.columns(payloads)
            self._prefer({name: envelope[name] for name in METADATA if name in envelope})
        self._prefer(_HEADERS.columns([dict(each) if each else _NOTHING for each in headers]))
        money = [each if type(each) is dict else _NOTHING for each in self["CommissionAmount"]]
        self._columns |= _MONEY.columns(money)

    def __getitem__(self, name: str) -> Column:
        return self._columns.get(name, self._absent)

    def at(self, place: int) -> Fields:
        """The fields of one event, without those that it lacks."""
        found = ((name, column[place]) for name, column in self._columns.items())
        return {name: value for name, value in found if value is not None}

    def check(
        self, rule: Callable[..., T], *columns: Iterable[Any], instead: Any = None
    ) -> list[T]:
        """What `rule` makes of each event. One that it refuses is noted, and gets `instead`."""
        return _checked(map(rule, *columns), self.invalid, instead)

    def check_cached(self, rule: Any, *columns: Sequence[Any], instead: Any = None) -> Column:
        """As `check`, for a rule with an `lru_cache`."""
        try:
            return self.check(rule, *columns, instead=instead)
        except TypeError:  # an array or object can't be looked up, only judged
            return self.check(rule.__wrapped__, *columns, instead=instead)

    def _prefer(self, columns: dict[str, Column]) -> None:
        self._columns |= {name: either(column, self[name]) for name, column in columns.items()}


def unwrap(values: Iterable[bytes | None], headers: Iterable[Headers | None] = ()) -> Events:
    """A message that isn't a JSON object is noted as invalid, and has only its headers."""
    invalid: dict[int, Invalid] = {}
    events = Events(_checked(map(parse, values), invalid, _NOTHING), headers)
    events.invalid = invalid
    return events


def parse(value: bytes | None) -> Fields:
    """The JSON object in a message, with exact numbers."""
    if not value:
        raise Invalid("Message", "empty")
    if value[0] == 0:
        value = value[5:]  # a schema registry's prefix
    if len(value) > 2 * MAX_DEPTH and _too_deep(value):
        raise Invalid("Message", "too-deep")
    try:
        body = _decode_json(value.removeprefix(BOM_UTF8))
    except (ValueError, RecursionError):
        raise Invalid("Message", "not-json") from None
    if type(body) is not dict:
        raise Invalid("Message", "not-an-object")
    return body


def _too_deep(value: bytes) -> bool:
    """The parser recurses, and a Bytewax worker's thread has a small stack."""
    if value.count(b"[") + value.count(b"{") <= MAX_DEPTH:
        return False
    steps = (1 if bracket in b"[{" else -1 for bracket in _all_but_brackets.sub(b"", value))
    return any(depth > MAX_DEPTH for depth in accumulate(steps))


def _payload(body: Fields, money: Any, *holders: Any) -> Fields:
    if money is None:
        for holder in holders:
            if type(holder) is dict:
                return holder
    return body


def _checked(results: Iterable[T], invalid: dict[int, Invalid], instead: T) -> list[T]:
    def note(place: int, error: Invalid) -> T:
        # Its frames hold the whole batch, in a cycle.
        error.__traceback__ = error.__context__ = None
        invalid.setdefault(place, error)
        return instead

    return attempt(results, Invalid, note)

"""From a message's bytes to its fields, wherever the producer's framework has put them."""

import re
from codecs import BOM_UTF8
from itertools import accumulate
from typing import Any, Final

import msgspec

from dataflow.domain.facts import EXACT
from dataflow.domain.spelling import Fields, picker
from dataflow.domain.values import Invalid

MAX_DEPTH: Final = 512

Headers = list[tuple[str, bytes | None]]
Values = tuple[Any, ...]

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

_pick_payload = picker(*PAYLOAD, *METADATA)
_pick_holders = picker("Payload", "message", "data")
_pick_metadata = picker(*METADATA)
_PAYLOAD_END = len(PAYLOAD)
NO_METADATA: Final = (None,) * len(METADATA)

_decode_json = msgspec.json.Decoder(float_hook=EXACT.create_decimal).decode
_all_but_brackets = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"\[\]{}]+', re.DOTALL)


def unwrap(value: bytes | None, headers: Headers | None = None) -> tuple[Values, Values]:
    """The message's PAYLOAD and METADATA values, unchecked, with None for what it lacks.

    Metadata is taken from the headers, else the envelope, else beside the payload's fields.
    Raises Invalid if the message isn't a JSON object.
    """
    body = parse(value)
    found = _pick_payload(body)
    metadata = found[_PAYLOAD_END:]
    if found[0] is None:
        for holder in _pick_holders(body):
            if type(holder) is dict:
                found = _pick_payload(holder)
                metadata = _either(metadata, found[_PAYLOAD_END:])
                break
    if headers:
        metadata = _either(_pick_metadata(dict(headers)), metadata)
    return found[:_PAYLOAD_END], metadata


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


def _either(first: Values, second: Values) -> Values:
    if second == NO_METADATA:
        return first
    return tuple([b if a is None else a for a, b in zip(first, second, strict=True)])

"""Messages as Kafka's tools write them: kcat, rpk, the console consumer, and the web interfaces."""

import json
import re
from codecs import BOM_UTF8
from contextlib import suppress
from decimal import Decimal
from typing import Final, NamedTuple

from msgspec import Raw
from msgspec.json import decode

from dataflow.domain.envelope import Headers, unwrap
from dataflow.domain.values import Invalid, instant

HOW_TO_DUMP: Final = "Dump the topic with `kcat -C -e -J -b BROKERS -t TOPIC`."

_NULL = Raw(b"null")
_VALUE_NAMES = ("payload", "value", "content", "message")
_DOUBLE_DIGITS = 15

# What the tools print on standard error, which is often saved too.
is_remark = re.compile(r"Processed a total of \d+ messages|% (Reached end|Auto-selecting)").match
# The console consumer puts what it was asked to print before the value, each followed by a tab.
is_console_line = re.compile(
    rb"(CreateTime:|LogAppendTime:|NO_TIMESTAMP|Partition:|Offset:|NO_HEADERS).*\t"
    rb'|[^\s{[].*\t"?\{ *\\?"'
).match
_console_field = re.compile(
    rb"(CreateTime|LogAppendTime|Partition|Offset|Delivery|Epoch):(-?\d+|NOT_PRESENT)|NO_TIMESTAMP"
).fullmatch
_header_names = re.compile(rb"(?:^|,)([\w.-]+):")


class Record(NamedTuple):
    value: bytes | None
    key: bytes | None = None
    headers: Headers = ()
    timestamp_ms: int = 0
    topic: str = ""


class Unreadable(Exception):
    """It is a tool's record, and reading it would take a guess. The text quotes no value."""


def record_in(text: bytes) -> Record:
    """The message that a tool has written as this text. Any other text is a message's own value."""
    unmarked = text.removeprefix(BOM_UTF8)  # where dumps have been joined
    if is_console_line(unmarked):
        return _from_console(unmarked)
    fields: dict[str, Raw] = {}
    with suppress(ValueError, RecursionError):
        fields = _fields(unmarked)
    is_placed = "offset" in fields and fields.keys() & {"topic", "partition", "partitionid"}
    values = [fields[name] for name in _VALUE_NAMES if name in fields]
    if not (is_placed and values) or "commissionamount" in fields:
        return Record(text)
    try:
        return _from_json(values[0], fields)
    except (ValueError, KeyError, RecursionError):
        raise Unreadable("this isn't a message as Kafka's tools write one") from None


def _from_console(line: bytes) -> Record:
    *front, value = line.split(b"\t")
    timestamp = 0
    while front and (field := _console_field(front[0])):
        if field[1] in (b"CreateTime", b"LogAppendTime"):
            timestamp = _milliseconds(field[2])
        del front[0]
    parts = [b""]
    if front and (front[0] == b"NO_HEADERS" or _header_names.match(front[0])):
        parts = _header_names.split(front.pop(0))
    if len(front) > 1:
        raise Unreadable("kafka-console-consumer's line has tabs in its key or value")

    def given(data: bytes) -> bytes | None:
        return None if data == b"null" else data

    headers = [(n.decode(), given(v)) for n, v in zip(parts[1::2], parts[2::2], strict=True)]
    return Record(given(value), given(front[0]) if front else None, headers, timestamp)


def _from_json(value: Raw, fields: dict[str, Raw]) -> Record:
    is_redpanda_console = "partitionid" in fields

    def data(raw: Raw) -> bytes | None:
        is_described = is_redpanda_console and _is_object(raw)
        return _bytes(_fields(raw).get("payload", _NULL) if is_described else raw)

    topic = fields.get("topic", _NULL)
    record = Record(
        data(value),
        data(fields.get("key", _NULL)),
        [(name, data(raw)) for name, raw in _headers(fields.get("headers", _NULL))],
        _milliseconds(_bytes(fields.get("ts", fields.get("timestamp", _NULL))) or b"0"),
        _text(_fields(topic)["name"] if _is_object(topic) else topic),  # AKHQ describes it
    )
    if is_redpanda_console and _may_be_rounded(unwrap([record.value])["Value"][0]):
        raise Unreadable("Redpanda Console rounds an amount that has as many digits as this one")
    return record


def _may_be_rounded(amount: object) -> bool:
    return (
        isinstance(amount, Decimal | int)
        and len(Decimal(amount).as_tuple().digits) > _DOUBLE_DIGITS
    )


def _headers(raw: Raw) -> list[tuple[str, Raw]]:
    """A map to values or to lists of them, a list of objects, or kcat's flat list."""
    given = decode(raw, type=dict[str, Raw] | list[Raw] | None) or []
    if isinstance(given, dict):
        return [(name, each) for name, values in given.items() for each in _one_or_many(values)]
    if all(map(_is_object, given)):
        return [(_text(each["key"]), each.get("value", _NULL)) for each in map(_fields, given)]
    return list(zip(map(_text, given[::2]), given[1::2], strict=True))


def _milliseconds(time: bytes) -> int:
    with suppress(ValueError):
        return int(number) if 0 < (number := float(time)) < 2**63 else 0
    try:
        zoneless = time.decode(errors="replace").partition("[")[0]  # Java adds [Europe/Moscow]
        return max(0, round(instant("timestamp", zoneless).timestamp() * 1000))
    except Invalid:
        raise Unreadable("its timestamp is neither a number nor ISO 8601 with an offset") from None


def _fields(text: Raw | bytes) -> dict[str, Raw]:
    return {name.lower(): raw for name, raw in decode(text, type=dict[str, Raw]).items()}


def _is_object(raw: Raw) -> bool:
    return bytes(raw).startswith(b"{")


def _one_or_many(raw: Raw) -> list[Raw]:
    return decode(raw, type=list[Raw]) if bytes(raw).startswith(b"[") else [raw]


def _text(raw: Raw) -> str:
    return (_bytes(raw) or b"").decode(errors="replace")


def _bytes(raw: Raw) -> bytes | None:
    """A string holds the message's bytes, which needn't be UTF-8."""
    text = bytes(raw)
    if text.startswith(b'"'):
        string: str = json.loads(text.decode(errors="surrogateescape"))
        return string.encode(errors="surrogateescape")
    # Anything but null has been expanded in place, as by jq's `fromjson`.
    return None if text == b"null" else text

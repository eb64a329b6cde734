"""A dead letter, ours or an earlier consumer's, and getting at the JSON object in it."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import blake2b
from typing import Any
from uuid import UUID

from msgspec import Struct

from dataflow.domain.envelope import parse
from dataflow.domain.facts import REPAIR_PREFIX
from dataflow.domain.origin import Origin
from dataflow.domain.values import Invalid, kafka_time

_ORIGIN = ("dlq.topic", "dlq.topic-id", "dlq.partition", "dlq.offset")
_NOTHING = (b"", b"null", b"{}", b'""')
_TAIL = 2048  # bytes in which to look for the last whole field
_GUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_is_repair_id = re.compile(rf"{REPAIR_PREFIX}{_GUID}:[0-9]{{1,9}}".encode()).fullmatch
# Only before a name: the comma of an unquoted 1500,50 ends no field.
_field_ends = re.compile(rb',\s*"').finditer


class Letter(Struct):
    partition: int  # in the DLQ
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes | None]  # of two with one name, the later, so ours win

    @property
    def identity(self) -> str:
        """Its origin's, since a crash may dead-letter a message twice. Failing that, its own."""
        parts = [self.headers.get(name) or b"" for name in _ORIGIN]
        if not (parts[0] and parts[3]):
            parts = [b"%d" % each for each in (self.partition, self.offset, self.timestamp_ms)]
        return str(UUID(bytes=blake2b(b"\0".join(parts), digest_size=16).digest()))

    def origin(self, topics: Collection[str]) -> Origin | None:
        """Where its headers say it came from, if that is one of `topics`."""
        topic = (self.headers.get("dlq.topic") or b"").decode(errors="replace")
        partition, offset = self._number("dlq.partition"), self._number("dlq.offset")
        if topic not in topics or partition is None or offset is None:
            return None
        return Origin(topic, partition, offset)

    @property
    def received_at(self) -> datetime:
        now = datetime.now(UTC)
        return min(kafka_time(self.timestamp_ms) or now, now)

    @property
    def produced_at(self) -> datetime | None:
        return kafka_time(self._number("dlq.timestamp") or 0)

    @property
    def repair_id(self) -> str | None:
        """The MessageId, if this is one of our repairs, refused by the worker."""
        message_id = self.headers.get("MessageId")
        return message_id.decode() if message_id and _is_repair_id(message_id) else None

    def open(self) -> tuple[str, dict[str, Any]]:
        """The form of its value, and as much of the object as can be read."""
        value = (self.value or b"").removeprefix(BOM_UTF8).strip()
        if value in _NOTHING and "dlq.truncated" not in self.headers:
            return "empty", {}
        with suppress(Invalid):
            return "json", parse(value)
        body = _salvaged(value)
        return "cut-short" if body else "unreadable", body

    def _number(self, header: str) -> int | None:
        digits = self.headers.get(header) or b""
        return int(digits) if digits.isdigit() and len(digits) <= 18 else None


def is_repair(message_id: str | None) -> bool:
    return message_id is not None and message_id.startswith(REPAIR_PREFIX)


def _salvaged(value: bytes) -> dict[str, Any]:
    """The whole fields at the start of a damaged object. A value cut in two is never among them."""
    value = value.rstrip(b"\0")
    ends = [found.start() for found in _field_ends(value, max(0, len(value) - _TAIL))][-2:]
    if value.endswith((b"}", b'"', b"null")):
        ends.append(len(value))
    for end in reversed(ends):
        for depth in range(4):
            with suppress(Invalid):
                return parse(value[:end] + b"}" * depth)
    return {}

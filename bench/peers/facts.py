"""From a message to a line of the ledger, for the peers in Python."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import msgspec

COLUMNS = (
    "accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, cancel_reason, completed_at,"
    " message_id, occurred_at, topic_number, kafka_partition, kafka_offset, commit_number"
)

Line = tuple[Any, ...]


class Money(msgspec.Struct, rename="pascal", gc=False):
    value: Decimal
    currency_id: str


class Event(msgspec.Struct, rename="pascal", gc=False):
    """Ids and times stay text: PostgreSQL parses them faster than Python would."""

    accrual_id: str
    agent_user_id: str
    tenant_id: str
    commission_amount: Money
    to_status: str = "Created"
    cancel_reason: str | None = None
    deal_completed_at: str | None = None


decode = msgspec.json.Decoder(Event).decode
_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


def line(event: Event, headers: Any, topic_number: int, partition: int, offset: int) -> Line:
    """The values of COLUMNS."""
    metadata, money = dict(headers), event.commission_amount
    return (
        event.accrual_id,
        event.to_status,
        event.agent_user_id,
        event.tenant_id,
        money.currency_id,
        money.value,
        event.cancel_reason,
        event.deal_completed_at,
        metadata["MessageId"].decode(),
        metadata["OccurredAt"].decode(),
        topic_number,
        partition,
        offset,
        0,
    )


def copy(connection: Any, table: str, lines: Iterable[Line | list[Any]]) -> None:
    """COPY by way of JSON arrays, which is several times faster than psycopg's `write_row`."""
    if text := _encode_lines(lines):
        statement = f"COPY {table} FROM STDIN (FORMAT csv, ESCAPE '\\', NULL 'null')"
        with connection.cursor().copy(statement) as stream:
            stream.write(text[1:-2].replace(b"]\n[", b"\n"))

"""The ledger: adding facts and conflicts, and reading facts back."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import msgspec

from dataflow.domain.facts import COUNTED_KINDS, KINDS, Fact
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select

_READ_BATCH = 5_000

_json = msgspec.json.Encoder(decimal_format="number")
_decode_facts = msgspec.json.Decoder(Fact).decode_lines


class Size(NamedTuple):
    facts: int
    counted: int  # those that count in a row
    recent: int  # those after a given commit


class Withheld(msgspec.Struct):
    """An invalid message that a shadow run didn't dead-letter, with the ids that it could read."""

    topic_number: int
    kafka_partition: int
    kafka_offset: int
    reason: str
    accrual_id: str | None
    agent_user_id: str | None
    tenant_id: str | None


def facts_of(connection: Connection, accruals: Iterable[str]) -> list[Fact]:
    """Voided ones too. Accrual by accrual, the oldest first, each in the order of its life."""
    return select(connection, queries.facts_of, Fact, accruals=list(accruals), kinds=list(KINDS))


def conflicts_of(connection: Connection, accruals: Iterable[str]) -> list[Fact]:
    """The latest last: by event time, then in the order that they were read."""
    return select(connection, queries.conflicts_of, Fact, accruals=list(accruals))


def add_unknown_statuses(connection: Connection, events: list[Fact], commit_number: int) -> None:
    stored = as_json([msgspec.structs.asdict(event) for event in events])
    queries.add_unknown_statuses(connection, events=stored, commit_number=commit_number)


def add_cancel_reasons(connection: Connection, reasons: Iterable[str]) -> list[str]:
    """Returns those that had never been seen."""
    return [reason for (reason,) in queries.add_cancel_reasons(connection, reasons=list(reasons))]


def encode(facts: list[Fact]) -> bytes:
    """Facts as `append` takes them. JSON lines are made several times faster than COPY's rows."""
    return _json.encode_lines(facts)


def append(connection: Connection, chunks: Iterable[bytes], commit_number: int) -> None:
    line_end = b",%d\n" % commit_number
    with connection.cursor().copy(queries.copy_facts.sql) as copy:
        for chunk in chunks:
            # JSON escapes every newline in a value, so this matches only between facts.
            copy.write(chunk[1:-2].replace(b"]\n[", line_end) + line_end)


def add_conflicts(connection: Connection, conflicts: list[Fact], commit_number: int) -> list[Fact]:
    """Store conflicts, and return those that weren't stored already."""
    stored = _json.encode([msgspec.structs.asdict(fact) for fact in conflicts]).decode()
    new = set(queries.add_conflicts(connection, conflicts=stored, commit_number=commit_number))
    return [fact for fact in conflicts if fact.origin in new]


def add_withheld(connection: Connection, messages: list[Withheld]) -> None:
    queries.add_withheld(connection, messages=_json.encode(messages).decode())


def size(connection: Connection, since: int) -> Size:
    return Size(*queries.count_facts(connection, counted_kinds=list(COUNTED_KINDS), since=since))


def read(connection: Connection, since: int = 0) -> Iterator[list[Fact]]:
    """The facts of later commits than `since`, in batches, without their messages' details."""
    with connection.transaction(), connection.cursor("ledger") as cursor:
        cursor.execute(queries.facts_since.sql, {"since": since})
        with ThreadPoolExecutor(1) as ahead:
            fetched = ahead.submit(cursor.fetchmany, _READ_BATCH)
            while rows := fetched.result():
                fetched = ahead.submit(cursor.fetchmany, _READ_BATCH)
                yield _decode_facts("\n".join([line for (line,) in rows]))


def defer_indexes(connection: Connection) -> None:
    """Drop the indexes of an empty ledger, where we will be allowed to build them again."""
    if queries.ledger_is_empty(connection) and queries.may_index(connection):
        queries.drop_indexes(connection)


def build_indexes(connection: Connection) -> None:
    if not queries.has_indexes(connection):
        with connection.unhurried():
            queries.create_indexes(connection)

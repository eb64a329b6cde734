"""The ledger in batches of columns, in PostgreSQL's binary form both ways."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pgpq
import pyarrow as pa

from dataflow.domain import amounts, batch
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.facts import CANCELLED, COUNTED_KINDS, CREATED, PAID, TERMS
from dataflow.store import binary, ledger
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

# As much of a fact as the rules look at.
_RULE_FIELDS = pa.schema(
    [field for field in batch.SCHEMA if field.name in ("accrual_id", "kind", *TERMS, "voided")]
)

_PAGES_AT_ONCE = 2_000  # about 90,000 facts
ACCRUALS_AT_ONCE = 20_000
_NO_TIME = -(2**63)  # PostgreSQL's -infinity

# One value that holds a whole column. A result row for each fact would cost ten times as much.
_AGGREGATES: dict[Any, str] = {
    batch.GUID: "string_agg(uuid_send({0}), '')",
    batch.AMOUNT: "convert_to(string_agg({0}::text, ' '), 'UTF8')",
    batch.TIME: "string_agg(timestamptz_send(coalesce({0}, '-infinity')), '')",
    pa.bool_(): "string_agg(boolsend({0}), '')",
    pa.string(): r"convert_to(string_agg(coalesce({0}, ''), E'\n'), 'UTF8')",
}


def append(connection: Connection, batches: Iterable[Facts], commit_number: int) -> None:
    schema = batch.SCHEMA.append(pa.field("commit_number", pa.int64()))
    encoder = pgpq.ArrowToPostgresBinaryEncoder(schema)
    statement = queries.copy_facts.sql.format(columns=", ".join(schema.names))
    with connection.cursor().copy(statement) as copy:
        copy.write(encoder.write_header())
        for facts in batches:
            columns = [_numerics(c) if c.type == batch.AMOUNT else c for c in facts.columns]
            columns.append(pa.array(np.full(len(facts), commit_number)))
            copy.write(encoder.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema)))
        copy.write(encoder.finish())


def look_up(connection: Connection, accruals: Array) -> Facts:
    """These accruals' facts, by the index. Their ids are rows of two words."""
    return _read(connection, queries.probe_facts, accruals=_uuid_array(accruals))


def counted_facts(connection: Connection) -> Iterator[Facts]:
    """Every creation, payment and cancellation, in no order. Needs a snapshot."""
    for first in range(0, queries.ledger_pages(connection), _PAGES_AT_ONCE):
        pages = {"first": f"({first},0)", "end": f"({first + _PAGES_AT_ONCE},0)"}
        yield _read(connection, queries.facts_on_pages, kinds=list(COUNTED_KINDS), **pages)


def whole_accruals(connection: Connection, accruals: Array) -> Facts:
    """As `look_up`, but in one scan if a first load has yet to build the index."""
    query = queries.probe_facts if ledger.has_indexes(connection) else queries.scan_for_facts
    return _read(connection, query, accruals=_uuid_array(accruals))


def only_paid(connection: Connection) -> Iterator[Array]:
    """The accruals that have a payment, but no creation or cancellation. Needs a snapshot."""
    with connection.cursor("accruals", binary=True) as cursor:
        cursor.execute(queries.only_paid.sql, {"paid": PAID, "others": [CREATED, CANCELLED]})
        while found := cursor.fetchmany(ACCRUALS_AT_ONCE):
            yield np.frombuffer(b"".join([each for (each,) in found]), np.uint64)


def _read(connection: Connection, query: Any, **parameters: Any) -> Facts:
    schema = _RULE_FIELDS
    columns = ", ".join(_AGGREGATES[field.type].format(field.name) for field in schema)
    with connection.cursor(binary=True) as cursor:
        (row,) = cursor.execute(query.sql.format(columns=columns), parameters).fetchall()
    if row[0] is None:
        return pa.RecordBatch.from_pylist([], schema)
    return pa.RecordBatch.from_arrays(list(map(_column, schema.types, row)), schema=schema)


def _column(kind: pa.DataType, data: bytes) -> "pa.Array[Any]":
    if kind == batch.GUID:
        return batch.packed(np.frombuffer(data, np.uint64).reshape(-1, 2))
    if kind == batch.AMOUNT:
        return batch.packed(amounts.parse(data.replace(b" ", b"\0") + b"\0")[0])
    if kind == batch.TIME:
        times = np.frombuffer(data, ">i8")
        return pa.array(times + binary.SINCE_1970, batch.TIME, mask=times == _NO_TIME)
    if kind == pa.bool_():
        return pa.array(np.frombuffer(data, np.bool_))
    # Stored text is printable and never empty, so a newline can part values, and nothing is null.
    ends = np.flatnonzero(np.frombuffer(data + b"\n", np.uint8) == ord("\n"))
    offsets = np.concatenate([[0], ends - np.arange(len(ends))]).astype(np.int32)
    present = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers: list[Any] = [
        pa.py_buffer(each) for each in (present, offsets, data.replace(b"\n", b""))
    ]
    return pa.Array.from_buffers(pa.string(), len(ends), buffers)


def _numerics(column: "pa.Array[Any]") -> "pa.Array[Any]":
    given = batch.amounts_in(column)
    return batch.packed(binary.numerics(given[:, : amounts.LIMBS], given[:, amounts.PLACES]))


def _uuid_array(ids: Array) -> str:
    return "{" + ids.tobytes().hex(",", 16) + "}"

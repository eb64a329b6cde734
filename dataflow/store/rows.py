"""Writing rows. Values are absolute, so writing them twice changes nothing."""

import msgspec

from dataflow.domain.counters import Row, RowKey
from dataflow.domain.facts import COUNTED_KINDS
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_ROWS_PER_STATEMENT = 10_000


def write(connection: Connection, rows: dict[RowKey, Row]) -> int:
    """Make the table show these rows. Returns how many of them it didn't show already."""
    # In key order: kinder to the index, and to another writer that locks rows in that order.
    ordered = [rows[key] for key in sorted(rows)]
    changed = 0
    for start in range(0, len(ordered), _ROWS_PER_STATEMENT):
        part = ordered[start : start + _ROWS_PER_STATEMENT]
        if clashing := [row for row in part if row.set_aside]:
            queries.forget_set_aside_activity(connection, rows=_json(clashing))
        changed += queries.write_rows(connection, rows=_json(part))
    return changed


def zero_those_without_facts(connection: Connection) -> int:
    changed: int = queries.zero_rows_without_facts(connection, counted_kinds=list(COUNTED_KINDS))
    return changed


def _json(rows: list[Row]) -> str:
    return msgspec.json.encode(list(map(msgspec.structs.asdict, rows))).decode()

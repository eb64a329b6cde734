"""Checking that `rewards.agent_performance`, which others may have made, can hold our values."""

import re
from typing import NamedTuple

from dataflow.domain.totals import COUNTERS, SUMS
from dataflow.errors import Fatal
from dataflow.store import rows
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_TABLE = "rewards.agent_performance"
_SUMMARY = "rewards.agent_performance_summary"


class _Need(NamedTuple):
    type: str
    also: str = ""  # a pattern of other types that do as well
    nullable: bool = False


_COUNT = _Need("bigint", "integer|numeric")
_TIME = _Need("timestamp with time zone", r"timestamp\(6\) with time zone", nullable=True)
_NEEDS = {
    "agent_user_id": _Need("uuid"),
    "tenant_id": _Need("uuid"),
    **{name: _COUNT if SUMS[name] is int else _Need("numeric") for name in COUNTERS.values()},
    "currency_id": _Need("text", r"uuid|character varying(\((6[4-9]|[7-9]\d|\d{3,})\))?"),
    "first_activity_at": _TIME,
    "last_activity_at": _TIME,
    "version": _COUNT,
    "updated_at": _Need("timestamp with time zone", "timestamp.*"),
}

_only_forbids_negatives = re.compile(r"CHECK (\(*\w+ >= \(?0\)?(::numeric)?\)+( AND )?)+").fullmatch


class _Column(NamedTuple):
    name: str
    quoted: str
    type: str
    not_null: bool
    has_default: bool
    in_key: bool


def check(connection: Connection) -> None:
    """Raises Fatal, with the SQL that would fix it, if the table exists and is unfit."""
    columns = _columns(connection)
    if not columns:
        return
    changes = [
        f"ADD COLUMN {name} {need.type}" for name, need in _NEEDS.items() if name not in columns
    ]
    for name, column in columns.items():
        need = _NEEDS.get(name)
        if need and column.type != need.type and not re.fullmatch(need.also, column.type):
            changes.append(f"ALTER COLUMN {name} TYPE {need.type} USING {name}::{need.type}")
        if column.not_null and (need.nullable if need else not column.has_default):
            changes.append(f"ALTER COLUMN {column.quoted} {_make_optional(column)}")
    if not queries.table_has_key(connection):
        changes.append("ADD UNIQUE (agent_user_id, tenant_id)")
    # One event that broke any of these would stop the counters of every agent.
    for name, rule in queries.table_rules(connection, columns=list(_NEEDS)):
        if not _only_forbids_negatives(rule):
            changes.append(f"DROP CONSTRAINT {name}")
    statements = []
    for index, constraint in queries.narrower_keys(connection, columns=list(_NEEDS)):
        if constraint:
            changes.append(f"DROP CONSTRAINT {constraint}")
        else:
            statements.append(f"DROP INDEX {index};")
    if changes:
        statements.append(f"ALTER TABLE {_TABLE} {', '.join(changes)};")
    if not statements:
        return

    fix = " ".join(statements)
    if " TYPE " in fix and (view := queries.remake_summary(connection)):
        fix = f"BEGIN; DROP VIEW {_SUMMARY}; {fix} {' '.join(view.split())} COMMIT;"
    raise Fatal(f"{_TABLE} can't hold our values exactly, so nothing was written. Run: {fix}")


def has_counters(connection: Connection) -> bool:
    return _NEEDS.keys() <= _columns(connection).keys() and rows.has_counters(connection)


def needs_guid_currencies(connection: Connection) -> bool:
    return _columns(connection)["currency_id"].type == "uuid"


def _make_optional(column: _Column) -> str:
    """A default where one is plain: a key can't be null, and its owner may fail to read a null."""
    if column.in_key and column.type == "uuid":
        return "SET DEFAULT gen_random_uuid()"
    if not column.in_key and re.fullmatch(r"smallint|integer|bigint|numeric.*", column.type):
        return "SET DEFAULT 0"
    return "DROP NOT NULL"


def _columns(connection: Connection) -> dict[str, _Column]:
    return {row[0]: _Column(*row) for row in queries.table_columns(connection)}

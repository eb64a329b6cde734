"""The counters as readers see them. The table may be someone else's, with other column types."""

from collections.abc import Collection, Generator, Mapping
from datetime import datetime
from typing import Any

from msgspec import structs
from psycopg.rows import dict_row

from dataflow.domain.columns import batches
from dataflow.domain.totals import COUNTERS, SUMS, Counters, RowKey
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import as_json, by_name, queries


class AgentRow(Counters, kw_only=True, frozen=True):
    """An agent's row for one agency."""

    tenant_id: str
    membership_status: str | None
    version: int | None
    updated_at: datetime | None


class Lifetime(Counters, kw_only=True, frozen=True):
    """An agent's totals in one currency."""

    agent_user_id: str
    tenant_count: int


_TYPES = {name: "bigint" if SUMS[name] is int else "numeric" for name in COUNTERS.values()}
# What the names in braces stand for, in table.sql and adoption.sql.
_LISTS = {
    "columns": ", ".join(Counters.__struct_fields__),
    "counters": ", ".join(_TYPES),
    "values": ", ".join(
        ["currency_id::text"]
        + [f"coalesce({name}, 0)::{type_} AS {name}" for name, type_ in _TYPES.items()]
        + ["first_activity_at::timestamptz", "last_activity_at::timestamptz"]
    ),
    "sums": ", ".join(f"coalesce(sum({n}), 0)::{type_} AS {n}" for n, type_ in _TYPES.items()),
    "zeros": ", ".join("0" for _ in _TYPES),
}


def with_columns(query: Any, **others: str) -> bytes:
    """The query's SQL, with our columns filled in."""
    return str(query.sql).format(**_LISTS, **others).encode()


def of_agent(connection: Connection, agent: str) -> list[AgentRow]:
    with connection.cursor(row_factory=by_name(AgentRow)) as cursor:
        return cursor.execute(with_columns(queries.agent_rows), {"agent": agent}).fetchall()


def lifetime(connection: Connection, agent: str) -> list[Lifetime]:
    with connection.cursor(row_factory=by_name(Lifetime)) as cursor:
        return cursor.execute(with_columns(queries.agent_summary), {"agent": agent}).fetchall()


def top(
    connection: Connection,
    by: str = "accrued",
    *,
    tenant_id: str | None = None,
    currency_id: str | None = None,
    limit: int = 10,
) -> list[Lifetime]:
    """The best `limit` agents of each currency, by one of COUNTERS, in one tenant or across all."""
    wanted = {"tenant": tenant_id, "currency": currency_id, "limit": limit}
    with snapshot(connection), connection.cursor(row_factory=by_name(Lifetime)) as cursor:
        queries.allow_memory(connection)
        return cursor.execute(with_columns(queries.top_agents, by=COUNTERS[by]), wanted).fetchall()


def stored(connection: Connection, agents: Collection[str]) -> dict[RowKey, Counters]:
    """What the table holds for these agents."""
    return dict(keyed(connection, queries.rows_of_agents, agents=list(agents)))


def all_stored(connection: Connection) -> Generator[tuple[RowKey, Counters], None, None]:
    """Every row, in the order of agents, fetched as it is needed. Needs a transaction."""
    return keyed(connection, queries.rows_of_agents, "stored", agents=None)


def keyed(
    connection: Connection, query: Any, cursor_name: str = "", /, **parameters: object
) -> Generator[tuple[RowKey, Counters], None, None]:
    with connection.cursor(cursor_name, row_factory=dict_row) as cursor:
        cursor.execute(with_columns(query), parameters)
        while rows := cursor.fetchmany(20_000):
            for row in rows:
                yield (row.pop("agent_user_id"), row.pop("tenant_id")), Counters(**row)


def set_rows(connection: Connection, rows: Mapping[RowKey, Counters]) -> None:
    """Put another consumer's values back into rows, exactly as they are given."""
    named = (
        {"agent_user_id": agent, "tenant_id": tenant} | structs.asdict(counters)
        for (agent, tenant), counters in rows.items()
    )
    for batch in batches(named, 10_000):
        connection.execute(with_columns(queries.set_rows), {"rows": as_json(batch)})

"""The counters as readers see them: an agent's rows, and the leaderboard."""

from collections.abc import Collection
from datetime import datetime
from decimal import Decimal
from itertools import starmap
from typing import Final, Self

from msgspec import Struct

from dataflow.domain.counters import Row, RowKey
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import queries

# The short name of each counter, and its column.
COUNTERS: Final = {
    "won": "deals_won_count",
    "lost": "deals_lost_count",
    "accrued": "commission_accrued_total",
    "paid": "commission_paid_total",
}


class Counters(Struct, frozen=True, gc=False):
    """Our columns of a row. The default is the fold of no facts."""

    currency_id: str | None = None
    deals_won_count: int = 0
    deals_lost_count: int = 0
    commission_accrued_total: Decimal = Decimal(0)
    commission_paid_total: Decimal = Decimal(0)
    first_activity_at: datetime | None = None
    last_activity_at: datetime | None = None

    @classmethod
    def of(cls, row: Row | None) -> Self:
        return cls(*[getattr(row, name) for name in cls.__struct_fields__]) if row else cls()


class AgentRow(Counters, kw_only=True, frozen=True):
    tenant_id: str
    membership_status: str | None
    version: int | None
    updated_at: datetime | None


class Lifetime(Counters, kw_only=True, frozen=True):
    """An agent's totals in one currency."""

    agent_user_id: str
    tenant_count: int


class Agent(Struct):
    agent_user_id: str
    rows: list[AgentRow]
    lifetime: list[Lifetime]


def agent(connection: Connection, agent_id: str) -> Agent:
    """It has no rows if the table doesn't know the agent."""
    with snapshot(connection):
        rows = [
            AgentRow(*counters, tenant_id=tenant, membership_status=left, version=n, updated_at=at)
            for tenant, left, n, at, *counters in queries.agent_rows(connection, agent=agent_id)
        ]
        lifetime = list(starmap(_lifetime, queries.agent_summary(connection, agent=agent_id)))
    return Agent(agent_id, rows, lifetime)


def top(
    connection: Connection,
    by: str = "accrued",
    *,
    tenant_id: str | None = None,
    currency_id: str | None = None,
    limit: int = 10,
) -> list[Lifetime]:
    """The best `limit` agents of each currency, by one of COUNTERS, in one tenant or across all."""
    with snapshot(connection):
        queries.allow_memory(connection)
        found = queries.top_agents(
            connection, counter=COUNTERS[by], tenant=tenant_id, currency=currency_id, limit=limit
        )
        return list(starmap(_lifetime, found))


def stored(connection: Connection, agents: Collection[str]) -> dict[RowKey, Counters]:
    """What the table holds for these agents."""
    found = queries.rows_of_agents(connection, agents=list(agents))
    return {(agent, tenant): Counters(*counters) for agent, tenant, *counters in found}


def _lifetime(agent_id: str, tenants: int, *counters: object) -> Lifetime:
    return Lifetime(*counters, agent_user_id=agent_id, tenant_count=tenants)  # type: ignore[arg-type]

"""An agent's numbers: the rows, the lifetime totals, and what is set aside."""

from collections import defaultdict

from msgspec import Struct, structs

from dataflow.admin.reports import statement
from dataflow.domain.periods import Period
from dataflow.domain.totals import COUNTERS, Counters
from dataflow.store import table
from dataflow.store.connection import Connection, snapshot
from dataflow.store.entries import Scope
from dataflow.store.rows import totals_of_agents
from dataflow.store.table import AgentRow, Lifetime, stored, top

__all__ = ["COUNTERS", "AgentRow", "Counters", "Lifetime", "agent", "agents", "stored", "top"]


class SetAside(Counters, kw_only=True, frozen=True):
    """The totals of facts in a currency that their row doesn't show. No row includes them."""

    tenant_id: str


class Agent(Struct, omit_defaults=True):
    agent_user_id: str
    rows: list[AgentRow]
    lifetime: list[Lifetime]
    set_aside: list[SetAside]
    report: statement.Report | None = None  # of the period, if one was asked for


def agent(connection: Connection, agent_id: str, period: Period | None = None) -> Agent:
    """It has no rows if the table doesn't know the agent."""
    return agents(connection, [agent_id], period)[0]


def agents(connection: Connection, ids: list[str], period: Period | None = None) -> list[Agent]:
    """In the order given, from one snapshot."""
    with snapshot(connection):
        set_aside = defaultdict(list)
        for line in totals_of_agents(connection, ids):
            if not line.shown:
                aside = SetAside(**structs.asdict(Counters.of(line)), tenant_id=line.tenant_id)
                set_aside[line.agent_user_id].append(aside)
        found = [
            Agent(a, table.of_agent(connection, a), table.lifetime(connection, a), set_aside[a])
            for a in ids
        ]
        if period and not period.is_lifetime:
            report = statement.report(connection, period, Scope(ids))
            for each in found:
                each.report = report.of_agent(each.agent_user_id)
    return found

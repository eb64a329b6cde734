"""An agent's numbers: the rows, the lifetime totals, and what is set aside."""

from msgspec import Struct, structs

from dataflow.domain.totals import COUNTERS, Counters
from dataflow.store import table
from dataflow.store.connection import Connection, snapshot
from dataflow.store.rows import totals_of_agents
from dataflow.store.table import AgentRow, Lifetime, stored, top

__all__ = ["COUNTERS", "AgentRow", "Counters", "Lifetime", "agent", "stored", "top"]


class SetAside(Counters, kw_only=True, frozen=True):
    """The totals of facts in a currency that their row doesn't show. No row includes them."""

    tenant_id: str


class Agent(Struct):
    agent_user_id: str
    rows: list[AgentRow]
    lifetime: list[Lifetime]
    set_aside: list[SetAside]


def agent(connection: Connection, agent_id: str) -> Agent:
    """It has no rows if the table doesn't know the agent."""
    with snapshot(connection):
        set_aside = [
            SetAside(**structs.asdict(Counters.of(line)), tenant_id=line.tenant_id)
            for line in totals_of_agents(connection, [agent_id])
            if not line.shown
        ]
        rows, lifetime = table.of_agent(connection, agent_id), table.lifetime(connection, agent_id)
    return Agent(agent_id, rows, lifetime, set_aside)

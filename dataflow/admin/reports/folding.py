"""Rows from the ledger, by the worker's own rules, a few agents at a time."""

from collections.abc import Collection, Iterator
from itertools import starmap

from dataflow.domain.accruals import Accruals, Change
from dataflow.domain.counters import Row, RowKey
from dataflow.domain.facts import CANCELLED, COUNTED_KINDS, Fact
from dataflow.domain.rows import Rows
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

BATCH = 20_000


def by_agent(connection: Connection, agents: Collection[str] | None = None) -> Iterator[list[Fact]]:
    """Created, Paid and Cancelled facts, voided ones too, in batches of whole agents, in order.

    A row depends on no other agent's facts, so each batch folds alone. Needs a transaction.
    """
    queries.plan_for_all_rows(connection)
    wanted = {"kinds": list(COUNTED_KINDS), "agents": None if agents is None else list(agents)}
    with connection.unhurried(), connection.cursor("by_agent", binary=True) as cursor:
        cursor.execute(queries.facts_by_agent.sql, wanted)
        facts: list[Fact] = []
        while fetched := cursor.fetchmany(BATCH):
            facts += starmap(Fact, fetched)
            last, end = facts[-1].agent_user_id, len(facts)
            if facts[0].agent_user_id != last:
                while facts[end - 1].agent_user_id == last:
                    end -= 1
                yield facts[:end]
                del facts[:end]
        if facts:
            yield facts


def changes(facts: list[Fact]) -> list[Change]:
    """What each of these distinct facts changes."""
    # Sifting is two thirds of the work, and has something to add only for a cancelled accrual.
    cancelled = {fact.accrual_id for fact in facts if fact.kind == CANCELLED}
    counted = [fact for fact in facts if not fact.voided and fact.kind in COUNTED_KINDS]
    plain: list[Change] = [(fact, None) for fact in counted if fact.accrual_id not in cancelled]
    paired = Accruals().sift([fact for fact in counted if fact.accrual_id in cancelled])
    return plain + paired.changes


def fold(facts: list[Fact]) -> dict[RowKey, Row]:
    return Rows().fold(changes(facts)).rows

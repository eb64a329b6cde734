"""What cases need from the ledger, and from the events that the worker keeps beside it."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct, structs

from dataflow.domain.columns import batches
from dataflow.domain.facts import REPAIR_PREFIX, Fact
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select

_FACTS_PER_STATEMENT = 50_000


class Uncounted(Fact, kw_only=True):
    """A conflict, or a change to an unknown status, with its case if it has one yet."""

    is_conflict: bool
    topic: str
    recorded_at: datetime
    case_id: int | None
    case_state: str | None

    @property
    def fact(self) -> Fact:
        return Fact(**{name: getattr(self, name) for name in Fact.__struct_fields__})


class Engagement(Struct, frozen=True):
    """A row of the table: that an agent has worked with an agency."""

    agent: str
    tenant: str
    currency: str | None
    deals: int


def uncounted(
    connection: Connection,
    *,
    accruals: Sequence[str | None] | None = None,
    unfiled_since: int | None = None,
    conflicts: bool = True,
) -> list[Uncounted]:
    """In the order in which they were read. A repair that lost is left out: it has its case.

    `unfiled_since` keeps those of later commits that have no case.
    """
    wanted = {"accruals": accruals and list(accruals), "since": unfiled_since}
    return select(
        connection, queries.uncounted, Uncounted, conflicts=conflicts, ours=REPAIR_PREFIX, **wanted
    )


def end_counted_statuses(connection: Connection, accruals: list[str]) -> None:
    """End the cases of unknown statuses whose very message is in the ledger."""
    if accruals and queries.has_indexes(connection):
        queries.end_counted_statuses(connection, accruals=accruals)


def add_facts(connection: Connection, facts: Sequence[Fact], commit_number: int) -> None:
    """Only inside `runs.amending`."""
    rows = (structs.asdict(fact) | {"commit_number": commit_number} for fact in facts)
    for batch in batches(rows, _FACTS_PER_STATEMENT):
        queries.add_mapped_facts(connection, facts=as_json(batch))


def set_aside(connection: Connection, ids: Sequence[int]) -> set[int]:
    """Those of the cases whose fact is in a currency that its row doesn't show."""
    return {case for (case,) in queries.cases_set_aside(connection, ids=list(ids))}


def mark_applied(connection: Connection) -> list[int]:
    """End the repairs that are in the ledger. Returns those whose fact another message brought."""
    if not queries.has_indexes(connection):
        return []  # a first load is under way, and each look-up would read the whole ledger
    return [case for (case,) in queries.mark_applied(connection)]


def end_settled_conflicts(connection: Connection) -> None:
    queries.end_settled_conflicts(connection)


def contradicted_repairs(connection: Connection, topics: list[str]) -> dict[int, int | None]:
    """From the case of a conflict on one of `topics` to that of the repair that it contradicts."""
    return dict(queries.contradicted_repairs(connection, topics=topics, ours=REPAIR_PREFIX))


def wake(
    connection: Connection, *, symptoms: list[str] | None = None, accruals: list[str] | None = None
) -> None:
    """Have the corrector try open cases again: all, or those with these symptoms or accruals."""
    queries.wake_cases(connection, symptoms=symptoms, accruals=accruals)


def wake_by_facts(connection: Connection, since: int) -> None:
    queries.wake_by_facts(connection, since=since)


def engagements(connection: Connection) -> list[Engagement]:
    return select(connection, queries.engagements, Engagement)

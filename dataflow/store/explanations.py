"""Reading the ledger and what lies beside it: conflicts, amendments, cases and invalid messages."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct, structs

from dataflow.domain.facts import COUNTED_KINDS, Fact
from dataflow.domain.origin import Origin
from dataflow.domain.spelling import fold_name
from dataflow.store import mappings
from dataflow.store.connection import Connection
from dataflow.store.sql import by_name, from_json, queries, select


class About(Struct, frozen=True):
    """Whatever concerns these accruals, or names this agent, perhaps only in one tenant."""

    accruals: list[str]
    agent: str | None = None
    tenant: str | None = None


class AmendedFact(Fact, kw_only=True):
    amendment: int
    outcome: str
    made_at: datetime
    made_by: str
    reason: str | None


class Withheld(Struct):
    """A message that a shadow run will dead-letter on adoption."""

    origin: Origin
    reason: str
    accrual_id: str | None


class WithheldInRow(Struct):
    agent_user_id: str
    tenant_id: str | None
    is_created: bool  # the ledger has its accrual's creation


class Correction(Struct):
    """A decision on a case; or a case that has had none."""

    case: int
    accrual_id: str | None
    kind: str | None
    cause: str
    state: str
    decided_at: datetime | None
    decided_by: str | None
    action: str | None
    evidence: str | None
    changes: list[dict[str, str | None]]  # each a field, before and after


class Backlog(Struct):
    last_commit_at: datetime | None
    conflicts: int
    withheld: int


class Sizes(Struct):
    rows: int
    facts: int
    conflicts: int
    messages_read: int


def facts_of_agents(connection: Connection, agents: list[str]) -> list[Fact]:
    """Their creations, payments and cancellations."""
    with connection.unhurried():
        return select(
            connection, queries.facts_of_agents, Fact, agents=agents, kinds=list(COUNTED_KINDS)
        )


def counted_accruals(connection: Connection) -> Iterator[str]:
    """Needs a transaction."""
    with connection.cursor("accruals") as cursor:
        cursor.itersize = 20_000
        cursor.execute(queries.counted_accruals.sql, {"kinds": list(COUNTED_KINDS)})
        yield from (accrual for (accrual,) in cursor)


def accruals_of(connection: Connection, agent: str, tenant: str | None) -> list[str]:
    return list(queries.accruals_of_agent(connection, agent=agent, tenant=tenant))


def topic_names(connection: Connection) -> dict[int, str]:
    return dict(queries.topic_names(connection))


def conflicts(connection: Connection, about: About) -> list[Fact]:
    return select(connection, queries.conflicts_about, Fact, **structs.asdict(about))


def amended(connection: Connection, about: About) -> list[AmendedFact]:
    return select(connection, queries.amendments_of, AmendedFact, **structs.asdict(about))


def corrections(connection: Connection, about: About) -> list[Correction]:
    return select(connection, queries.corrections_of, Correction, **structs.asdict(about))


def withheld(connection: Connection, about: About) -> list[Withheld]:
    return from_json(queries.withheld_of(connection, **structs.asdict(about)), Withheld)


def withheld_by_row(connection: Connection, agents: list[str]) -> list[WithheldInRow]:
    return select(connection, queries.withheld_by_row, WithheldInRow, agents=agents)


def superseded(connection: Connection, agents: list[str]) -> list[Fact]:
    return select(connection, queries.superseded_facts, Fact, agents=agents)


def unknown_statuses(connection: Connection, about: About) -> list[Fact]:
    """Those that still wait for a person, each with its status as its kind."""
    statement = queries.unknown_statuses_about.sql.format(waiting=queries.waiting_statuses.sql)
    with connection.cursor(row_factory=by_name(Fact)) as cursor:
        return cursor.execute(statement, structs.asdict(about)).fetchall()


def count_unknown_statuses(connection: Connection) -> dict[str, int]:
    """How many events of each status still wait for a person, the commonest first."""
    statement = queries.count_waiting_statuses.sql.format(waiting=queries.waiting_statuses.sql)
    return dict(connection.execute(statement).fetchall())


def unmapped_reasons(connection: Connection) -> list[str]:
    """Cancel reasons that have been seen and that no mapping names, the newest first."""
    mapped = [each for each in mappings.listed(connection) if each.field == "CancelReason"]
    known = {fold_name(name) for each in mapped for name in (each.old, each.new)}
    return [r for (r,) in queries.seen_cancel_reasons(connection) if fold_name(r) not in known]


def backlog(connection: Connection) -> Backlog:
    return select(connection, queries.backlog, Backlog)[0]


def sizes(connection: Connection) -> Sizes:
    """It counts the whole ledger."""
    return select(connection, queries.sizes, Sizes)[0]

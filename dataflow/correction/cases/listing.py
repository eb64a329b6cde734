"""Cases and their decisions, as they are listed and shown. Nothing here writes."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Final, Literal, get_args

from msgspec import Struct

from dataflow.correction.intake.drafts import Draft, Fields
from dataflow.correction.rules.decisions import Decision, Suggestion
from dataflow.domain.origin import Origin
from dataflow.errors import Fatal
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries, select

State = Literal["open", "repaired", "applied", "redundant", "superseded", "dropped"]
STATES: Final[tuple[State, ...]] = get_args(State)
UNFINISHED: Final[tuple[State, ...]] = ("open", "repaired")

CONFLICT: Final = "Conflict"  # the reason and the cause of each conflict's case


class NoSuchCase(Fatal):
    pass


class Case(Struct):
    id: int
    identity: str
    reason: str
    cause: str
    state: State
    version: int
    received_at: datetime
    origin: Origin | None
    dlq_partition: int | None
    dlq_offset: int | None
    draft: Draft
    person_only: bool
    doubts: list[str]
    suggestions: list[Suggestion]
    terms: Fields | None
    message_id: str | None
    sent_at: datetime | None

    @property
    def is_conflict(self) -> bool:
        return self.reason == CONFLICT


class PastDecision(Decision, kw_only=True):
    id: int
    case_id: int
    decided_at: datetime


class Group(Struct):
    cause: str
    state: State
    cases: int
    oldest: datetime
    newest: datetime
    first_case: int


def groups(
    connection: Connection, states: Collection[State] = UNFINISHED, *, dead_letters: bool = False
) -> list[Group]:
    """The largest first."""
    return select(
        connection, queries.case_groups, Group, states=list(states), dead_letters=dead_letters
    )


def page(
    connection: Connection,
    group: str | None = None,
    states: Collection[State] = UNFINISHED,
    *,
    dead_letters: bool = False,
    limit: int | None,
) -> list[Case]:
    """Cases of a cause or a reason, oldest first."""
    rows = queries.cases_page(
        connection, states=list(states), group=group, dead_letters=dead_letters, limit=limit
    )
    return from_json(rows, Case)


def get(connection: Connection, ids: Sequence[int]) -> list[Case]:
    """Raises NoSuchCase."""
    found = from_json(queries.cases_by_id(connection, ids=list(ids)), Case)
    if missing := set(ids) - {case.id for case in found}:
        raise NoSuchCase(f"There is no case {min(missing)}.")
    return found


def due(connection: Connection, limit: int) -> list[Case]:
    return from_json(queries.due_cases(connection, limit=limit), Case)


def refused(connection: Connection) -> list[Case]:
    """Those whose repair the worker has dead-lettered, and that are yet to be reopened."""
    return from_json(queries.refused_repairs(connection), Case)


def with_code(connection: Connection, field: str, code: str) -> list[Case]:
    """The open cases that have this faulty value."""
    return from_json(queries.cases_with_code(connection, field=field, code=code), Case)


def decisions_of(connection: Connection, ids: Sequence[int]) -> list[PastDecision]:
    """In the order in which they were made."""
    return from_json(queries.decisions_of(connection, ids=list(ids)), PastDecision)


def history(
    connection: Connection, *, before: int | None = None, limit: int = 50
) -> list[PastDecision]:
    """The latest decisions on any case. `before` is the last id of the page before."""
    return from_json(queries.decisions_page(connection, before=before, limit=limit), PastDecision)


def last_words(connection: Connection, ids: Sequence[int]) -> dict[int, str]:
    """For somebody who comes too late: what has happened to each case."""
    if not ids:
        return {}
    by = {each.case_id: each.decided_by for each in decisions_of(connection, ids)}
    return {
        case.id: "it has changed since you saw it; look again"
        if case.state == "open"
        else f"already {case.state}, by {by.get(case.id, 'a change to the ledger')}"
        for case in get(connection, ids)
    }

"""Cases and their decisions, as they are listed and shown. Nothing here writes."""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Final, Literal, get_args

from msgspec import Struct

from dataflow.correction.intake.drafts import Change, Draft, Fields
from dataflow.correction.intake.letters import Origin
from dataflow.correction.rules.decisions import Action, Stage, Suggestion
from dataflow.errors import Fatal
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries

State = Literal["open", "repaired", "applied", "redundant", "superseded", "dropped"]
STATES: Final[tuple[State, ...]] = get_args(State)
UNFINISHED: Final[tuple[State, ...]] = ("open", "repaired")

CONFLICT: Final = "Conflict"  # the reason of a case that is no dead letter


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

    @property
    def is_conflict(self) -> bool:
        return self.reason == CONFLICT


class Decision(Struct):
    id: int
    case_id: int
    decided_at: datetime
    stage: Stage
    decided_by: str
    action: Action
    evidence: str
    changes: list[Change]
    confidence: float | None


class Group(Struct):
    cause: str
    state: State
    cases: int
    oldest: datetime
    newest: datetime
    first_case: int


def groups(
    connection: Connection, states: Collection[State] = UNFINISHED, *, conflicts: bool = True
) -> list[Group]:
    """The largest first."""
    rows = queries.case_groups(connection, states=list(states), conflicts=conflicts)
    return [Group(*row) for row in rows]


def page(
    connection: Connection,
    group: str | None = None,
    states: Collection[State] = UNFINISHED,
    *,
    conflicts: bool = True,
    limit: int | None,
) -> list[Case]:
    """Cases of a cause or a reason, oldest first."""
    rows = queries.cases_page(
        connection, states=list(states), group=group, conflicts=conflicts, limit=limit
    )
    return from_json(rows, Case)


def get(connection: Connection, ids: Sequence[int]) -> list[Case]:
    """Raises NoSuchCase."""
    found = from_json(queries.cases_by_id(connection, ids=list(ids)), Case)
    if missing := set(ids) - {case.id for case in found}:
        raise NoSuchCase(f"There is no case {min(missing)}.")
    return found


def decisions_of(connection: Connection, ids: Sequence[int]) -> list[Decision]:
    """In the order in which they were made."""
    return from_json(queries.decisions_of(connection, ids=list(ids)), Decision)


def history(
    connection: Connection, *, before: int | None = None, limit: int = 50
) -> list[Decision]:
    """The latest decisions on any case. `before` is the last id of the page before."""
    return from_json(queries.decisions_page(connection, before=before, limit=limit), Decision)


def last_words(connection: Connection, cases: Sequence[Case]) -> dict[int, str]:
    """For somebody who comes too late: what has happened to each case."""
    by = {each.case_id: each.decided_by for each in decisions_of(connection, [c.id for c in cases])}
    return {
        case.id: "it has changed since you saw it; look again"
        if case.state == "open"
        else f"already {case.state}, by {by.get(case.id, 'an amendment')}"
        for case in cases
    }

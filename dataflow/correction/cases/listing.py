"""Cases and their decisions, as they are listed and shown. Nothing here writes."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any, Final, Literal, get_args

from msgspec import Struct, structs

from dataflow.correction.intake.drafts import Draft, Fields, differences, terms_of
from dataflow.correction.rules.decisions import SUSPECT, Decision, Suggestion
from dataflow.domain.facts import Fact
from dataflow.domain.origin import Origin
from dataflow.domain.values import respell_guid
from dataflow.errors import Fatal
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries, select

State = Literal["open", "repaired", "applied", "redundant", "superseded", "dropped"]
STATES: Final[tuple[State, ...]] = get_args(State)
UNFINISHED: Final[tuple[State, ...]] = ("open", "repaired")
OPEN: Final[tuple[State, ...]] = ("open",)
DECIDED: Final[tuple[State, ...]] = ("repaired", "applied", "redundant", "dropped")

CONFLICT: Final = "Conflict"  # the reason and the cause of each conflict's case
_TIE = 0.01  # confidences are shown in whole percents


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
    checkpoint: int | None = None
    undone: str | None = None  # the action of the last decision that was undone

    @property
    def fields(self) -> Fields:
        """As the latest decision left them, or else as they came."""
        return self.terms or self.draft.fields

    @property
    def is_tied(self) -> bool:
        """Its two best suggestions are equally likely, so neither is the one to accept."""
        best = [each.confidence for each in self.suggestions[:2]]
        return len(best) == 2 and abs(best[0] - best[1]) < _TIE

    def came_as(self, fact: Fact) -> bool:
        """Whether this statement of the case's fact is the case's own message."""
        origin = self.origin
        is_there = origin is not None and (origin.partition, origin.offset) == fact.origin[1:]
        return is_there and not (
            self.is_conflict and differences(self.draft.fields, terms_of(fact))
        )

    @property
    def is_suspect(self) -> bool:
        return self.reason == SUSPECT

    @property
    def is_conflict(self) -> bool:
        return self.reason == CONFLICT


class PastDecision(Decision, kw_only=True):
    id: int
    case_id: int
    decided_at: datetime
    accrual_id: str | None = None  # these two are its case's, and only the history gives them
    agent_user_id: str | None = None


class Filter(Struct, frozen=True):
    """What to look for. An empty condition lets everything through."""

    text: str = ""  # a case's number, the start of an id, or a piece of a cause, name or note
    cause: str = ""
    stage: str = ""  # these two are for the history
    action: str = ""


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


def get(connection: Connection, ids: Sequence[int], *, lock: bool = False) -> list[Case]:
    """Raises NoSuchCase."""
    if lock:
        queries.lock_cases(connection, ids=list(ids))
    found = from_json(queries.cases_by_id(connection, ids=list(ids)), Case)
    if missing := set(ids) - {case.id for case in found}:
        raise NoSuchCase(f"There is no case {min(missing)}.")
    return found


def of_accruals(connection: Connection, accruals: Iterable[str | None]) -> list[Case]:
    return from_json(queries.cases_of_accruals(connection, accruals=list(accruals)), Case)


def search(
    connection: Connection,
    wanted: Filter,
    states: Collection[State] = STATES,
    *,
    before: int | None = None,
    limit: int,
) -> list[Case]:
    """The latest first. `before` is the last id of the page before."""
    more = {"states": list(states), "before": before, "limit": limit}
    return from_json(_filtered(connection, queries.search_cases, wanted, more), Case)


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
    connection: Connection, wanted: Filter, *, before: int | None = None, limit: int = 50
) -> list[PastDecision]:
    """The latest decisions on any case. `before` is the last id of the page before."""
    rows = _filtered(connection, queries.decisions_page, wanted, {"before": before, "limit": limit})
    return from_json(rows, PastDecision)


def decided_together(connection: Connection, decision: int) -> dict[int, int]:
    """The cases that were decided with this decision and still stand so, with their versions."""
    return dict(queries.decided_together(connection, decision=decision))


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


def _filtered(connection: Connection, query: Any, wanted: Filter, more: dict[str, Any]) -> Any:
    text = wanted.text.strip().lower().partition("…")[0]  # the console shortens ids so
    statement = query.sql.format(matches=queries.case_matches.sql)
    parameters = structs.asdict(wanted) | {"text": respell_guid(text) or text} | more
    return connection.execute(statement, parameters, prepare=False)

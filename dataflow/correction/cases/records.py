"""Writing down what has been decided about cases, and what has not."""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct, structs

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import listing
from dataflow.correction.cases.listing import Case, State
from dataflow.correction.intake.drafts import Change, Fields
from dataflow.correction.intake.failures import in_parts
from dataflow.correction.model import lessons
from dataflow.correction.rules.decisions import Action, Assessment, Decision
from dataflow.domain.columns import batches
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries

_CASES_PER_STATEMENT = 5_000
_STATE_AFTER: dict[Action, State] = {
    "repair": "repaired",
    "drop": "dropped",
    "close": "redundant",
    "amend": "applied",
    "confirm": "applied",
    "reopen": "open",
    "supersede": "superseded",
    "undo": "open",
    "reinstate": "applied",
}


class Plan(Struct):
    """A decision on a case as it was seen, or why there can be none; later, what came of it."""

    case: Case
    decision: Decision | None = None
    detail: str | None = None
    # Refused: nothing has been decided. Unsent: Kafka has yet to get the repair.
    result: State | Literal["refused", "unsent"] = "refused"
    teaches: bool = False  # the model is to be scored on it
    warnings: list[str] = []  # for the person who decides; they quote no value
    faulty: list[str] = []  # the fields that stand in the way of a repair


def by_person(
    author: Author,
    action: Action,
    why: str,
    changes: Sequence[Change] = (),
    terms: Fields | None = None,
) -> Decision:
    why = f"{why}; note: {author.reason}" if author.reason else why
    return Decision("person", author.name, action, why, list(changes), terms or {})


def record(connection: Connection, plans: Iterable[Plan]) -> list[Plan]:
    """Gives each plan its result. Returns those that held: the others' cases have changed."""
    # In the order of their ids, so that two people's groups can't deadlock.
    decided = sorted(((p, p.decision) for p in plans if p.decision), key=lambda p: p[0].case.id)
    undone: set[str] = set()

    def is_a_lesson(plan: Plan, decision: Decision) -> bool:
        if decision.action == "undo":  # it takes the model's trust away
            return lessons.is_first(plan.case.draft, undone)
        return plan.teaches or decision.stage == "producer"

    if any(decision.action in ("repair", "amend") for _, decision in decided):
        queries.take_checkpoint(connection)
    held: set[int] = set()
    for some in batches(decided, _CASES_PER_STATEMENT):
        rows = [
            structs.asdict(decision)
            | {"id": plan.case.id, "version": plan.case.version, "terms": decision.fields or None}
            | {"state": _STATE_AFTER[decision.action], "to_study": is_a_lesson(plan, decision)}
            for plan, decision in some
        ]
        held |= {case for (case,) in queries.record_decisions(connection, decisions=as_json(rows))}
    too_late = listing.last_words(
        connection, [p.case.id for p, _ in decided if p.case.id not in held]
    )
    for plan, decision in decided:
        plan.result = _STATE_AFTER[decision.action] if plan.case.id in held else "refused"
        plan.detail = too_late.get(plan.case.id)
    return [plan for plan, _ in decided if plan.case.id in held]


def conclude(connection: Connection, assessed: Iterable[tuple[Case, Assessment]]) -> list[Plan]:
    """Record the stages' decisions, and leave the other cases open with their suggestions."""
    plans = []

    def store(some: Sequence[tuple[Case, Assessment]]) -> None:
        planned = [
            Plan(case, found.decision, next(iter(found.doubts), None)) for case, found in some
        ]
        record(connection, planned)
        _leave_open(connection, [(case, found) for case, found in some if not found.decision])
        plans.extend(planned)

    for (case, found), why in in_parts("storing", connection, store, list(assessed)):
        store([(case, Assessment(case.draft, found.unverified, doubts=[why]))])
    return plans


def _leave_open(connection: Connection, undecided: Sequence[tuple[Case, Assessment]]) -> None:
    rows = [
        {
            "id": case.id,
            "version": case.version,
            "doubts": case.doubts if case.person_only and case.doubts else found.doubts,
            "suggestions": found.suggestions,
            "symptoms": lessons.symptoms(found.draft),
            "accrual_id": found.draft.accrual,
        }
        for case, found in undecided
    ]
    if rows:
        queries.leave_open(connection, cases=as_json(rows))

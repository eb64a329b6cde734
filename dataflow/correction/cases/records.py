"""Writing down what has been decided about cases, and what hasn't."""

from collections.abc import Iterable
from typing import NamedTuple

from dataflow.correction.cases.failures import store_each
from dataflow.correction.cases.listing import Case, State
from dataflow.correction.intake.drafts import Unverified
from dataflow.correction.model import lessons
from dataflow.correction.rules.decisions import Action, Assessment, Decision
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries

STATE_AFTER: dict[Action, State] = {
    "repair": "repaired",
    "drop": "dropped",
    "close": "redundant",
    "amend": "applied",
    "reopen": "open",
    "supersede": "superseded",
}


class Ruling(NamedTuple):
    """A decision on a case as it was seen. Once recorded, it is a decision."""

    case: Case
    decision: Decision
    to_study: bool = False  # the model is to draw lessons from it


def record(connection: Connection, rulings: Iterable[Ruling]) -> set[int]:
    """Returns the cases that took their decision. Somebody else has changed the others since."""
    decisions = [
        {
            "id": case.id,
            "version": case.version,
            "state": STATE_AFTER[decision.action],
            "terms": decision.fields or None,
            "stage": decision.stage,
            "by": decision.by,
            "action": decision.action,
            "evidence": decision.evidence,
            "changes": decision.changes,
            "confidence": decision.confidence,
            "to_study": to_study,
        }
        for case, decision, to_study in sorted(rulings, key=lambda ruling: ruling.case.id)
    ]
    if not decisions:
        return set()
    return {case for (case,) in queries.record_decisions(connection, decisions=as_json(decisions))}


def park(connection: Connection, undecided: Iterable[tuple[Case, Assessment]]) -> None:
    """Leave cases for a person, with what the stages have made of them."""
    cases = [
        {
            "id": case.id,
            "version": case.version,
            "doubts": case.doubts if case.person_only and case.doubts else assessment.doubts,
            "suggestions": assessment.suggestions,
            "symptoms": lessons.symptoms(assessment.draft),
            "accrual_id": assessment.draft.accrual,
        }
        for case, assessment in undecided
    ]
    if cases:
        queries.park_cases(connection, cases=as_json(cases))


def conclude(
    connection: Connection, rulings: list[Ruling], undecided: list[tuple[Case, Assessment]]
) -> set[int]:
    """Record and park. A case whose decision or suggestions can't be stored goes to a person."""
    taken: set[int] = set()
    unrecorded = store_each(
        connection, lambda some: taken.update(record(connection, some)), rulings
    )
    unparked = store_each(connection, lambda some: park(connection, some), undecided)
    failed = [(e.case, why) for e, why in unrecorded] + [(e[0], why) for e, why in unparked]
    bare = [(case, Assessment(case.draft, Unverified(), doubts=[why])) for case, why in failed]
    park(connection, bare)
    return taken

"""What the rows would become if repairs were counted. Nothing here writes."""

from collections.abc import Iterable, Sequence

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import RowChange
from dataflow.correction.cases.plans import Plan
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import ACCRUAL, KIND, Fields
from dataflow.correction.rules import evidence
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.mappings import meanings


def of_plans(connection: Connection, plans: Iterable[Plan]) -> list[RowChange]:
    decisions = [plan.decision for plan in plans if plan.decision]
    return of_events(connection, [v.fields for v in decisions if v.action in ("repair", "amend")])


def of_events(connection: Connection, events: Sequence[Fields]) -> list[RowChange]:
    """It folds each row whole. Of two events that state one fact, the first counts."""
    fact_of = Checker(meanings=meanings(connection)).fact
    distinct = {(terms[ACCRUAL], terms[KIND]): terms for terms in reversed(events)}.values()
    with snapshot(connection):
        ledger = evidence.gather(connection, [terms[ACCRUAL] for terms in distinct])
        run = runs.latest(connection)
        edits = [(ledger.stated(terms), fact_of(terms)) for terms in distinct]
        return effects.row_changes(connection, edits, shadow=run is not None and run.shadow)

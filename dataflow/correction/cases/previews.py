"""What the rows would become if repairs were counted. Nothing here writes."""

from collections.abc import Iterable, Sequence
from decimal import localcontext

from msgspec import structs

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import RowChange
from dataflow.admin.reports import folding, table
from dataflow.admin.reports.table import COUNTERS, Counters
from dataflow.correction.cases.plans import Plan
from dataflow.correction.checker import Checker
from dataflow.correction.drafts import ACCRUAL, KIND, Fields
from dataflow.correction.rules import evidence
from dataflow.domain.facts import EXACT
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import facts_of


def of_plans(connection: Connection, plans: Iterable[Plan]) -> list[RowChange]:
    verdicts = [plan.verdict for plan in plans if plan.verdict]
    return of_events(connection, [v.fields for v in verdicts if v.action in ("repair", "amend")])


def of_events(connection: Connection, events: Sequence[Fields]) -> list[RowChange]:
    """It folds each row whole. Of two events that state one fact, the first counts."""
    fact_of = Checker().fact
    distinct = {(terms[ACCRUAL], terms[KIND]): terms for terms in reversed(events)}.values()
    with snapshot(connection):
        ledger = evidence.gather(connection, [terms[ACCRUAL] for terms in distinct])
        run = runs.latest(connection)
        edits = [(ledger.stated(terms), fact_of(terms)) for terms in distinct]
        return effects.row_changes(connection, edits, shadow=run is not None and run.shadow)


def of_one_event(connection: Connection, event: Fields) -> list[RowChange]:
    """Only the four counters, at a cost that doesn't grow with the agent's history.

    A row is a sum over accruals, so only this event's is folded.
    """
    fact = Checker().fact(event)
    old = facts_of(connection, [fact.accrual_id])
    new = [*(each for each in old if each.kind != fact.kind), fact]
    held = table.stored(connection, {each.agent_user_id for each in old + new})
    was, becomes = folding.fold(old), folding.fold(new)
    keys = sorted(was.keys() | becomes.keys())

    shown = {held[key].currency_id for key in keys if key in held} - {None}
    if len(shown | {each.currency_id for each in old + new}) > 1:
        # Which currency a row shows depends on all of its facts.
        return of_events(connection, [event])

    changes = []
    for key in keys:
        before = held.get(key, Counters())
        less, more = Counters.of(was.get(key)), Counters.of(becomes.get(key))
        with localcontext(EXACT):
            sums = {
                name: getattr(before, name) - getattr(less, name) + getattr(more, name)
                for name in COUNTERS.values()
            }
        if (after := structs.replace(before, **sums)) != before:
            changes.append(RowChange(*key, held.get(key), after))
    return changes

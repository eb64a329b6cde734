"""What one event would do to the rows, at a cost that doesn't grow with the agent's history."""

from decimal import localcontext

from msgspec import structs

from dataflow.amendments.effects import RowChange
from dataflow.correction import plans
from dataflow.correction.drafts import Checker, Fields
from dataflow.domain.facts import EXACT
from dataflow.inquiry import explanation, folding, table
from dataflow.inquiry.table import COUNTERS, Counters
from dataflow.store.connection import Connection


def row_changes(connection: Connection, event: Fields) -> list[RowChange]:
    """Only the four counters. A row is a sum over accruals, so only this one is folded."""
    fact = Checker().fact(event)
    old = explanation.facts_of(connection, [fact.accrual_id])
    new = [*(each for each in old if each.kind != fact.kind), fact]
    held = table.stored(connection, {each.agent_user_id for each in old + new})
    was, becomes = folding.fold(old), folding.fold(new)
    keys = sorted(was.keys() | becomes.keys())

    shown = {held[key].currency_id for key in keys if key in held} - {None}
    if len(shown | {each.currency_id for each in old + new}) > 1:
        # Which currency a row shows depends on all of its facts.
        return plans.row_changes(connection, [event])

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

"""Why the old consumer's row may differ from ours. These are likely causes, not proofs."""

from decimal import Decimal, localcontext
from typing import Final

from dataflow.admin.reports.folding import changes
from dataflow.admin.reports.table import COUNTERS, Counters
from dataflow.domain.facts import CANCELLED, CREATED, EXACT, Fact

MEANINGS: Final = {
    "dead-letter": "an event of this row is invalid for us; `explain` gives its reason",
    "amended": "we have voided facts that the old consumer counted",
    "currency-clash": "the old consumer added up different currencies",
    "rounding": "the table rounds amounts to two places",
    "lost-cancellation": "the old consumer read a cancellation before its creation, and lost it",
    "excess-cancellation": "the old consumer took a cancellation out of other accruals",
    "history-missing": "the table counts events that we haven't read; `import` them",
    "old-consumer-behind": "we count events that the old consumer hasn't read, or has skipped",
    "activity-order": "the old consumer took the first event that it read for the earliest",
}

_HALF_A_CENT = Decimal("0.005")


def likely(theirs: Counters, ours: Counters, facts: list[Fact], *, dead_letter: bool) -> list[str]:
    """`facts` are the row's. A cause is named if it could account for the size of the gap."""
    counted = changes(facts)
    named = {
        "dead-letter": dead_letter,
        "amended": len(counted) < len(facts),
        "currency-clash": len({fact.currency_id for fact, _ in counted}) > 1,
    }
    if causes := [cause for cause, holds in named.items() if holds]:
        return causes

    with localcontext(EXACT):
        gaps = [getattr(theirs, name) - getattr(ours, name) for name in COUNTERS.values()]
        won, lost, accrued, paid = gaps
        reversals = [reversal for _, reversal in counted if reversal]
        reversed_amount = sum(reversal.amount for reversal in reversals)
        reversed_deals = sum(reversal.deal for reversal in reversals)
        cancellations = [fact.amount for fact in facts if fact.kind == CANCELLED]
        rounding = _HALF_A_CENT * sum(fact.amount != round(fact.amount, 2) for fact in facts)

        if not any(gaps):
            same = theirs.currency_id == ours.currency_id
            return ["activity-order" if same else "currency-clash"]
        if won == lost == 0 and max(abs(accrued), abs(paid)) <= rounding:
            return ["rounding"]
        if not _is_older(theirs, facts) and lost == 0 and abs(paid) <= rounding:
            if 0 <= won <= reversed_deals and 0 <= accrued <= reversed_amount + rounding:
                return ["lost-cancellation"]
            unmatched = len(cancellations) - len(reversals)
            if -unmatched <= won <= 0 and reversed_amount - sum(cancellations) <= accrued <= 0:
                return ["excess-cancellation"]
        return ["history-missing" if max(gaps) > rounding else "old-consumer-behind"]


def _is_older(theirs: Counters, facts: list[Fact]) -> bool:
    """Whether their row began before any creation that we know."""
    began = theirs.first_activity_at
    times = [fact.completed_at for fact in facts if fact.kind == CREATED and fact.completed_at]
    return began is not None and all(began < time for time in times)

"""Why the old consumer's row may differ from ours. These are likely causes, not proofs."""

from decimal import Decimal, localcontext
from typing import Final

from msgspec import Struct

from dataflow.domain.facts import CANCELLED, CREATED, DEAL_CANCELLED, EXACT, PAID, Fact
from dataflow.domain.totals import COUNTERS, Counters

HISTORY_MISSING: Final = "history-missing"

MEANINGS: Final = {
    "dead-letter": "an event of this row is invalid for us; `explain` gives its reason",
    "amended": "we have voided or superseded facts that the old consumer counted",
    "currency-clash": "the old consumer added up different currencies",
    "rounding": "the table rounds amounts to two places",
    "lost-cancellation": "the old consumer read a cancellation before its creation, and lost it",
    "excess-cancellation": "the old consumer took a cancellation out of other accruals",
    HISTORY_MISSING: "the table counts events that we haven't read; `import` them",
    "old-consumer-behind": "we count events that the old consumer hasn't read, or has skipped",
    "activity-order": "the old consumer took the first event that it read for the earliest",
}

_HALF_A_CENT = Decimal("0.005")


class Reversal(Struct):
    """What a cancellation took back."""

    amount: Decimal
    deal: bool


class Known(Struct):
    """All that we know of that the old consumer may have counted in a row."""

    facts: list[Fact] = []
    reversals: list[Reversal] = []
    superseded: list[Fact] = []
    dead_letters: int = 0
    dead_creations: int = 0  # those of the dead letters whose accrual has no Created fact


def likely(theirs: Counters, ours: Counters, known: Known) -> list[str]:
    """A cause is named if it could account for the size of the gap."""
    facts, reversals = known.facts, known.reversals
    counted = [fact for fact in facts if not fact.voided]
    named = {
        "dead-letter": known.dead_letters,
        "amended": len(counted) < len(facts) or known.superseded,
        "currency-clash": len({fact.currency_id for fact in counted}) > 1,
    }
    with localcontext(EXACT):
        stated = facts + known.superseded
        # A row that began before all that we know has lost history, not cancellations.
        older = _is_older(theirs, stated)
        rounding = _HALF_A_CENT * sum(fact.amount != round(fact.amount, 2) for fact in stated)
        if causes := [cause for cause, holds in named.items() if holds]:
            kept = reversals if older else []
            return causes + [HISTORY_MISSING] * _exceeds(theirs, stated, kept, known, rounding)

        gaps = {name: getattr(theirs, c) - getattr(ours, c) for name, c in COUNTERS.items()}
        won, lost, accrued, paid = gaps["won"], gaps["lost"], gaps["accrued"], gaps["paid"]
        if not any(gaps.values()):
            same = theirs.currency_id == ours.currency_id
            return ["activity-order" if same else "currency-clash"]
        if won == lost == 0 and max(abs(accrued), abs(paid)) <= rounding:
            return ["rounding"]
        if not older and lost == 0 and abs(paid) <= rounding:
            if _could_be_unreversed(won, accrued, reversals, rounding):
                return ["lost-cancellation"]
            cancellations = [fact.amount for fact in facts if fact.kind == CANCELLED]
            excess = sum(cancellations) - sum(reversal.amount for reversal in reversals)
            if len(reversals) - len(cancellations) <= won <= 0 and -excess <= accrued <= 0:
                return ["excess-cancellation"]
        lacks = won > 0 or lost > 0 or max(accrued, paid) > rounding
        return [HISTORY_MISSING if lacks else "old-consumer-behind"]


def _exceeds(
    theirs: Counters, stated: list[Fact], kept: list[Reversal], known: Known, rounding: Decimal
) -> bool:
    """Whether their row holds more than all that we know could give, with the `kept` reversals."""
    largest = {(f.accrual_id, f.kind): f for f in sorted(stated, key=lambda f: f.amount)}.values()
    created = [fact.amount for fact in largest if fact.kind == CREATED]
    lost = {fact.accrual_id for fact in stated if fact.cancel_reason == DEAL_CANCELLED}
    accrued = sum(created) - sum(reversal.amount for reversal in kept)
    paid = sum(fact.amount for fact in largest if fact.kind == PAID)
    # The fewest events of each kind that would make up the rest.
    creations = max(
        theirs.deals_won_count - len(created) + sum(reversal.deal for reversal in kept),
        theirs.commission_accrued_total > accrued + rounding,
    )
    changes = max(theirs.deals_lost_count - len(lost), 0)
    changes += theirs.commission_paid_total > paid + rounding
    return creations > known.dead_creations or creations + changes > known.dead_letters


def _could_be_unreversed(
    won: int, accrued: Decimal, reversals: list[Reversal], rounding: Decimal
) -> bool:
    """Whether some of the reversals could add up to this many deals and this amount."""
    deals = sorted(reversal.amount for reversal in reversals if reversal.deal)
    others = sum(reversal.amount for reversal in reversals if not reversal.deal)
    if not 0 <= won <= len(deals):
        return False
    least, most = sum(deals[:won]), sum(deals[len(deals) - won :]) + others
    return least - rounding <= accrued <= most + rounding


def _is_older(theirs: Counters, facts: list[Fact]) -> bool:
    """Whether their row began before any creation that we know."""
    began = theirs.first_activity_at
    times = [fact.completed_at for fact in facts if fact.kind == CREATED and fact.completed_at]
    return began is not None and all(began < time for time in times)

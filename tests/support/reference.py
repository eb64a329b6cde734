"""The counter rules, written as plainly as they can be, and sharing no code with the product."""

from datetime import datetime
from decimal import MAX_PREC, Decimal, localcontext
from typing import NamedTuple
from uuid import UUID


class Row(NamedTuple):
    won: int
    lost: int
    accrued: Decimal
    paid: Decimal
    currency: str
    first_activity: datetime | None
    last_activity: datetime | None

    @property
    def counters(self):
        return self.won, self.lost, self.accrued, self.paid


def fold(events):
    """`{(agent, tenant): Row}` for valid `Event`s. Of two with one fact, the first counts."""
    facts = {}
    for event in events:
        facts.setdefault((event.accrual, event.kind), event)

    by_row = {}
    for fact in facts.values():
        if fact.kind in ("Created", "Paid", "Cancelled"):
            by_row.setdefault((fact.agent, fact.tenant), []).append(fact)

    with localcontext(prec=MAX_PREC):
        return {key: _row(its_facts) for key, its_facts in by_row.items()}


def _row(facts):
    currency = min({_currency(fact) for fact in facts}, key=lambda each: _rank(each, facts))
    creations = _of(facts, "Created", currency)
    cancellations = {fact.accrual: fact for fact in _of(facts, "Cancelled", currency)}

    won, accrued = 0, Decimal(0)
    for creation in creations:
        cancellation = cancellations.get(creation.accrual)
        if cancellation is None:
            won += 1
            accrued += creation.amount
        else:
            won += cancellation.reason != "DealCancelled"
            accrued += max(creation.amount - cancellation.amount, 0)

    lost = sum(fact.reason == "DealCancelled" for fact in cancellations.values())
    paid = sum((fact.amount for fact in _of(facts, "Paid", currency)), Decimal(0))
    times = [_time(fact) for fact in creations]
    first, last = min(times, default=None), max(times, default=None)
    return Row(won, lost, accrued, paid, currency, first, last)


def _rank(currency, facts):
    """The most Created facts first, then the earliest, then the smallest id as text."""
    times = [_time(fact) for fact in _of(facts, "Created", currency)]
    return -len(times), min(times, default=None), currency


def _of(facts, kind, currency):
    return [fact for fact in facts if fact.kind == kind and _currency(fact) == currency]


def _currency(fact):
    try:
        return str(UUID(str(fact.currency)))
    except ValueError:
        return str(fact.currency).upper()


def _time(fact):
    return datetime.fromisoformat(fact.completed_at)  # It cuts off a seventh fractional digit.

"""The counter rules. A row is a function of the set of facts, never of their order.

All arithmetic here must run under the EXACT decimal context.
"""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct, structs

from dataflow.domain.facts import CREATED, DEAL_CANCELLED, PAID, Fact

RowKey = tuple[str, str]  # agent, tenant

_ZERO = Decimal(0)


class Reversal(Struct, array_like=True, gc=False):
    """What a cancellation takes back from its own accrual."""

    amount: Decimal
    deal: bool


def reverse(created: Decimal, cancelled: Decimal, deal_cancelled: bool) -> Reversal:
    """The floor at zero applies to each accrual: no more is taken back than was accrued."""
    return Reversal(min(created, cancelled), deal_cancelled)


class Row(Struct, array_like=True, gc=False):
    """The counters of one agent in one tenant, in one currency."""

    agent_user_id: str
    tenant_id: str
    currency_id: str
    deals_won_count: int = 0
    deals_lost_count: int = 0
    commission_accrued_total: Decimal = _ZERO
    commission_paid_total: Decimal = _ZERO
    first_activity_at: datetime | None = None
    last_activity_at: datetime | None = None
    creations: int = 0
    # The span of activity in the currencies that the row doesn't show.
    set_aside: tuple[datetime, datetime] | None = None

    def count(self, fact: Fact, reversal: Reversal | None) -> None:
        """Add a new Created, Paid or Cancelled fact.

        `reversal` comes with whichever of an accrual's creation and cancellation is second.
        """
        if fact.kind == CREATED:
            self.creations += 1
            self.deals_won_count += 1
            self.commission_accrued_total += fact.amount
            completed = fact.completed_at
            assert completed is not None
            if self.first_activity_at is None or completed < self.first_activity_at:
                self.first_activity_at = completed
            if self.last_activity_at is None or completed > self.last_activity_at:
                self.last_activity_at = completed
        elif fact.kind == PAID:
            self.commission_paid_total += fact.amount
        elif fact.cancel_reason == DEAL_CANCELLED:
            self.deals_lost_count += 1

        if reversal is not None:
            self.commission_accrued_total -= reversal.amount
            self.deals_won_count -= reversal.deal


def shown(currencies: list[Row]) -> Row:
    """A copy of the row in the currency that the table shows. Currencies are never added."""
    winner, *others = sorted(currencies, key=_precedence)
    times = [at for row in others for at in (row.first_activity_at, row.last_activity_at) if at]
    return structs.replace(winner, set_aside=(min(times), max(times)) if times else None)


def _precedence(row: Row) -> tuple[int, datetime | None, str]:
    """Most Created facts, then the earliest, then the smallest id."""
    return -row.creations, row.first_activity_at, row.currency_id

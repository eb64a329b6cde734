"""What the facts of a row add up to, in one currency. The rules are in `counters.py`."""

from datetime import datetime
from decimal import Decimal
from typing import Final, Self

from msgspec import Struct

RowKey = tuple[str, str]  # agent, tenant

# The counters that the table shows: the short name of each, and its column.
COUNTERS: Final = {
    "won": "deals_won_count",
    "lost": "deals_lost_count",
    "accrued": "commission_accrued_total",
    "paid": "commission_paid_total",
}

PAID_AND_CANCELLED: Final = "paid-and-cancelled"
CANCELLED_ELSEWHERE: Final = "cancelled-in-another-row-or-currency"


class Counters(Struct, frozen=True, gc=False):
    """Our columns of a row. The default is the fold of no facts."""

    currency_id: str | None = None
    deals_won_count: int = 0
    deals_lost_count: int = 0
    commission_accrued_total: Decimal = Decimal(0)
    commission_paid_total: Decimal = Decimal(0)
    first_activity_at: datetime | None = None
    last_activity_at: datetime | None = None

    @classmethod
    def of(cls, line: "Totals | None") -> Self:
        if line is None or not line.facts:
            return cls()
        return cls(**{name: getattr(line, name) for name in cls.__struct_fields__})


SHOWN_COLUMNS: Final = Counters.__struct_fields__


class Totals(Struct, gc=False):
    """A line of `agent_performance_totals`. Each int and Decimal is a sum over its facts."""

    agent_user_id: str
    tenant_id: str
    currency_id: str
    deals_won_count: int = 0
    deals_lost_count: int = 0
    commission_accrued_total: Decimal = Decimal(0)
    commission_paid_total: Decimal = Decimal(0)
    facts: int = 0  # creations, payments and cancellations that aren't voided
    creations: int = 0
    # These two are about accruals, which may span rows. Only their sum over all lines is of use.
    anomalies: int = 0
    awaiting_creation: int = 0
    first_activity_at: datetime | None = None
    last_activity_at: datetime | None = None
    shown: bool = False  # this is the currency that the row shows; the others are set aside

    @property
    def key(self) -> RowKey:
        return self.agent_user_id, self.tenant_id


SUMS: Final = {
    name: kind for name, kind in Totals.__annotations__.items() if kind in (int, Decimal)
}

"""What a run must leave in PostgreSQL: the rules, streamed, sharing no code with a contestant.

It covers what the benchmark's traffic holds: one currency, and one row for each accrual.
"""

from collections import defaultdict
from datetime import datetime
from decimal import MAX_PREC, Decimal, getcontext
from typing import Annotated

from msgspec import DecodeError, Meta, Struct, json

_NO_ID = "00000000-0000-0000-0000-000000000000"
_KINDS = ("Created", "Confirmed", "MoneyReceived", "Paid", "Cancelled")
_BITS = {kind: 1 << place for place, kind in enumerate(_KINDS)}


class Row(Struct, array_like=True, gc=False):
    currency: str
    won: int = 0
    lost: int = 0
    accrued: Decimal = Decimal(0)
    paid: Decimal = Decimal(0)
    first_activity: datetime | None = None
    last_activity: datetime | None = None

    def add(self, other: "Row") -> None:
        self.won += other.won
        self.lost += other.lost
        self.accrued += other.accrued
        self.paid += other.paid
        times = [self.first_activity, self.last_activity, other.first_activity, other.last_activity]
        self.first_activity = min(filter(None, times), default=None)
        self.last_activity = max(filter(None, times), default=None)


class Sums(Struct, array_like=True):
    """Over the ledger's facts of one kind. Of an id, the last eight digits are summed."""

    facts: int = 0
    amounts: Decimal = Decimal(0)
    accrual_ids: int = 0
    message_ids: int = 0
    partitions: int = 0
    offsets: int = 0


class Expected(Struct):
    rows: dict[str, Row] = {}  # by agent and tenant, joined
    ledger: dict[str, Sums] = {}  # by kind
    invalid: int = 0

    def add_rows(self, rows: dict[str, Row]) -> None:
        """Those that other accruals have made."""
        for key, row in rows.items():
            self.rows.setdefault(key, Row(row.currency)).add(row)


class _Money(Struct, rename="pascal", gc=False):
    value: Decimal
    currency_id: str


class _Event(Struct, rename="pascal", gc=False):
    accrual_id: str
    agent_user_id: str
    tenant_id: str
    commission_amount: _Money
    to_status: str = "Created"
    cancel_reason: str | None = None
    deal_completed_at: Annotated[datetime, Meta(tz=True)] | None = None


_decode = json.Decoder(_Event).decode


class Reference:
    """Adds plain messages to `expected`, which must hold none of their accruals yet."""

    def __init__(self, expected: Expected) -> None:
        getcontext().prec = MAX_PREC
        self._expected = expected
        self._seen: dict[str, int] = defaultdict(int)
        self._halves: dict[str, tuple[Decimal, bool]] = {}  # a creation or cancellation, alone

    def created_earlier(self, accrual_id: str, amount: Decimal) -> None:
        """For a creation that is counted elsewhere, and that a cancellation may reverse."""
        self._halves[accrual_id] = amount, False

    def add(self, value: bytes, message_id: bytes, partition: int, offset: int) -> None:
        try:
            event = _decode(value)
        except DecodeError:
            event = None
        if event is None or event.tenant_id == _NO_ID or event.commission_amount.value < 0:
            self._expected.invalid += 1
            return
        kind = event.to_status
        if self._seen[event.accrual_id] & _BITS[kind]:
            return
        self._seen[event.accrual_id] |= _BITS[kind]

        sums = self._expected.ledger.setdefault(kind, Sums())
        sums.facts += 1
        sums.amounts += event.commission_amount.value
        sums.accrual_ids += int(event.accrual_id[-8:], 16)
        sums.message_ids += int(message_id[-8:], 16)
        sums.partitions += partition
        sums.offsets += offset
        if kind in ("Created", "Paid", "Cancelled"):
            self._count(event)

    def _count(self, event: _Event) -> None:
        money, key = event.commission_amount, event.agent_user_id + event.tenant_id
        row = self._expected.rows.setdefault(key, Row(money.currency_id))
        if event.to_status == "Paid":
            row.paid += money.value
            return

        deal_cancelled = event.cancel_reason == "DealCancelled"
        row.lost += deal_cancelled
        if event.to_status == "Created":
            at = event.deal_completed_at
            row.won += 1
            row.accrued += money.value
            row.first_activity = min(row.first_activity or at, at)
            row.last_activity = max(row.last_activity or at, at)

        if other := self._halves.pop(event.accrual_id, None):
            row.accrued -= min(money.value, other[0])
            row.won -= deal_cancelled or other[1]
        else:
            self._halves[event.accrual_id] = money.value, deal_cancelled

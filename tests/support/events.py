"""Builders of events, as the producer sends them.

deal = created(100)
events = [deal, deal.status("Confirmed"), deal.paid(), deal.cancelled(40, reason=None)]
deal.value()                    # the message's bytes
deal.value(AgentUserId=ABSENT)  # with fields replaced, added or left out
"""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from uuid import UUID, uuid4

import msgspec

AGENT = UUID("a9e47000-0000-4000-8000-000000000001")
TENANT = UUID("7e4a4700-0000-4000-8000-000000000001")
EMPTY_ID = UUID(int=0)

JANUARY = "2026-01-15T12:00:00.1234567+03:00"
FEBRUARY = "2026-02-15T12:00:00+03:00"
MARCH = "2026-03-15T12:00:00+03:00"

ABSENT = ...  # as a field's value, it leaves the field out

# An amount goes out as a JSON number, digit for digit.
encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class Event:
    kind: str  # "Created", or the ToStatus
    accrual: UUID
    agent: UUID
    tenant: UUID
    amount: Decimal
    currency: str
    completed_at: str | None = None
    reason: str | None = None
    message_id: UUID = field(default_factory=uuid4)

    def __post_init__(self):
        object.__setattr__(self, "amount", Decimal(self.amount))

    @property
    def row(self):
        return self.agent, self.tenant

    def but(self, **changes):
        """Another message, with a MessageId of its own, that differs in `changes`."""
        return replace(self, **{"message_id": uuid4(), **changes})

    def status(self, to_status, **changes):
        """A status change of the same accrual."""
        return self.but(**{"kind": to_status, "completed_at": None, "reason": None, **changes})

    def paid(self, amount=None, **changes):
        return self.status("Paid", amount=self.amount if amount is None else amount, **changes)

    def cancelled(self, amount=None, reason="DealCancelled", **changes):
        amount = self.amount if amount is None else amount
        return self.status("Cancelled", amount=amount, reason=reason, **changes)

    def payload(self, **fields):
        own = {
            "MessageId": str(self.message_id),
            "AccrualId": str(self.accrual),
            "AgentUserId": str(self.agent),
            "TenantId": str(self.tenant),
            "CommissionAmount": {"Value": self.amount, "CurrencyId": self.currency},
        }
        if self.kind == "Created":
            own["DealCompletedAt"] = self.completed_at
        else:
            own |= {"FromStatus": "Accrued", "ToStatus": self.kind, "CancelReason": self.reason}
        return {name: value for name, value in (own | fields).items() if value is not ABSENT}

    def value(self, **fields):
        return encode(self.payload(**fields))


def created(amount=100, currency="RUB", at=JANUARY, *, agent=AGENT, tenant=TENANT, accrual=None):
    """A new accrual. Give `amount` as an int, a string or a Decimal."""
    return Event("Created", accrual or uuid4(), agent, tenant, amount, currency, at)

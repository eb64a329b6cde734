"""A fact: one thing that happened to one accrual."""

from datetime import datetime
from decimal import MAX_PREC, ROUND_UP, Context, Decimal
from typing import Annotated, Final, Literal

from msgspec import Struct

from dataflow.domain.spelling import fold_name

CREATED: Final = "Created"
CONFIRMED: Final = "Confirmed"
MONEY_RECEIVED: Final = "MoneyReceived"
PAID: Final = "Paid"
CANCELLED: Final = "Cancelled"

STATUSES: Final = (CONFIRMED, MONEY_RECEIVED, PAID, CANCELLED)
KINDS: Final = (CREATED, *STATUSES)
COUNTED_KINDS: Final = (CREATED, PAID, CANCELLED)

DEAL_CANCELLED: Final = "DealCancelled"

# What two statements of one fact must agree on.
ACCOUNT: Final = ("agent_user_id", "tenant_id", "currency_id")
TERMS: Final = (*ACCOUNT, "amount", "cancel_reason", "completed_at")

# How the MessageIds of the events that we send ourselves begin.
REPAIR_PREFIX: Final = "repair:"
IMPORT_PREFIX: Final = "import:"

# What a topic carries. Where it is "either", an event with a ToStatus is a status change.
Carries = Literal["creations", "status-changes", "either"]

Guid = Annotated[str, "uuid"]
Int32 = Annotated[int, "integer"]
Place = tuple[int, int, int]  # in Kafka: topic number, partition, offset

# The default context rounds at 28 digits. ROUND_UP keeps an absurdly small number from becoming 0.
EXACT: Final = Context(prec=MAX_PREC, rounding=ROUND_UP, traps=[])


class Fact(Struct, gc=False):
    """A row of the ledger. (`accrual_id`, `kind`) is its identity.

    Ids are lower-case GUIDs, times are in UTC, and all text is printable.
    """

    accrual_id: Guid
    kind: str
    agent_user_id: Guid
    tenant_id: Guid
    currency_id: str
    amount: Decimal
    cancel_reason: str | None = None
    completed_at: datetime | None = None
    voided: bool = False  # it counts for nothing, and stays so that a replay can't bring it back

    # About the message that brought the fact. No rule looks at these.
    message_id: str | None = None
    occurred_at: datetime | None = None
    topic_number: Int32 = 0
    kafka_partition: Int32 = 0
    kafka_offset: int = 0

    @property
    def origin(self) -> Place:
        return self.topic_number, self.kafka_partition, self.kafka_offset


def compared(term: str, value: object) -> object:
    """A term in the form in which it is compared. `15` and `15.00` are equal as they are."""
    return fold_name(str(value or "")) if term == "cancel_reason" else value


def differing_terms(one: Fact, other: Fact) -> list[str]:
    """If there is any, these two statements of one fact are a conflict."""
    return [t for t in TERMS if compared(t, getattr(one, t)) != compared(t, getattr(other, t))]

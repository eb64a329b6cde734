"""What an explanation is made of."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from dataflow.admin.reports.table import Counters


class Origin(Struct, frozen=True, gc=False):
    topic: str
    partition: int
    offset: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.offset}"


class Added(Struct, gc=False):
    won: int
    lost: int
    accrued: Decimal
    paid: Decimal


class Entry(Struct, gc=False):
    """One statement of a fact."""

    accrual_id: str
    kind: str
    agent_user_id: str
    tenant_id: str
    currency_id: str
    amount: Decimal
    cancel_reason: str | None
    completed_at: datetime | None
    message_id: str | None
    occurred_at: datetime | None
    origin: Origin | None  # None in the record of an import, which is made before sending
    added: Added | None = None  # None if it counts for nothing
    set_aside: str | None = None  # why: voided, other-currency or conflict
    notes: list[str] = []  # awaits-creation, and the anomalies


class Amended(Struct):
    """What an amendment did to one statement of a fact."""

    amendment: int
    outcome: str
    made_at: datetime
    made_by: str
    reason: str | None
    fact: Entry


class Withheld(Struct):
    """A message that a shadow run will dead-letter on adoption."""

    origin: Origin
    reason: str
    accrual_id: str | None


class Correction(Struct):
    """A decision on the case of a dead letter or a conflict; or a case that has had none."""

    case: int
    accrual_id: str | None
    kind: str | None
    cause: str
    state: str
    decided_at: datetime | None
    decided_by: str | None
    action: str | None
    evidence: str | None
    changes: list[dict[str, str | None]]  # each a field, before and after


class ExplainedRow(Struct):
    agent_user_id: str
    tenant_id: str
    table: Counters | None
    ledger: Counters
    agrees: bool


class Explanation(Struct):
    shadow: bool
    rows: list[ExplainedRow]
    facts: list[Entry]
    conflicts: list[Entry]
    amendments: list[Amended]
    withheld: list[Withheld]
    corrections: list[Correction]

    @property
    def is_empty(self) -> bool:
        history = (self.conflicts, self.amendments, self.withheld, self.corrections)
        return not any((self.rows, self.facts, *history))

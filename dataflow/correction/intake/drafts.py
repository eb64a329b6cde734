"""A draft: what is known of a bad event, field by field, on its way to becoming a fact."""

import re
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from typing import Any, Final

from msgspec import Struct, structs

from dataflow.domain import values
from dataflow.domain.envelope import WAIVER
from dataflow.domain.facts import CANCELLED, CREATED, Fact, compared
from dataflow.domain.spelling import fold_name

ACCRUAL: Final = "AccrualId"
KIND: Final = "ToStatus"  # in a draft, a creation's is Created
AGENT: Final = "AgentUserId"
TENANT: Final = "TenantId"
AMOUNT: Final = "CommissionAmount.Value"
CURRENCY: Final = "CommissionAmount.CurrencyId"
COMPLETED: Final = "DealCompletedAt"
REASON: Final = "CancelReason"  # empty for none
FIELDS: Final = (ACCRUAL, KIND, AGENT, TENANT, AMOUNT, CURRENCY, COMPLETED, REASON)
OCCURRED: Final = "OccurredAt"
# Among a repair's fields, once a person has let it through although it is out of range.
WAIVED: Final = {WAIVER: "true"}

# The producer sends these beside the contract's fields, so none is one of those, renamed.
IGNORED: Final = frozenset(map(fold_name, ("DealId", "InvestorUserId", "CurrencySnapshot")))

# The problem of a value that might tell who the investor is. It is neither kept nor replaced.
WITHHELD: Final = "withheld"

Fields = dict[str, str]  # each in the form that the ledger stores

_IN_A_FACT: dict[str, tuple[str, Callable[[str], Any]]] = {
    ACCRUAL: ("accrual_id", str),
    KIND: ("kind", str),
    AGENT: ("agent_user_id", str),
    TENANT: ("tenant_id", str),
    AMOUNT: ("amount", Decimal),
    CURRENCY: ("currency_id", str),
    COMPLETED: ("completed_at", datetime.fromisoformat),
    REASON: ("cancel_reason", lambda reason: reason or None),
}
_guids_in = re.compile(r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE).findall
_ONLY_FOR = {COMPLETED: CREATED, REASON: CANCELLED}


class Fault(Struct, frozen=True, omit_defaults=True):
    problem: str
    seen: str | None = None  # the value, if it has the shape of a number, date or word
    shape: str | None = None  # how it is written, such as `user:#`


class Change(Struct, frozen=True):
    field: str
    before: str | None
    after: str | None
    why: str  # never quotes an amount


class Draft(Struct, omit_defaults=True):
    """All that PostgreSQL may hold of a message."""

    fields: Fields = {}
    faults: dict[str, Fault] = {}
    form: str = "json"  # or cut-short, empty, unreadable; in an old case, double-encoded
    unknown_fields: list[str] = []  # names of unknown fields; their values stay in the DLQ
    hints: dict[str, str] = {}  # where else the message names its accrual, and the id there
    has_unverified_key: bool = False  # its key might be the accrual's id, or anything else
    from_status: str | None = None
    occurred_at: datetime | None = None
    # The fields that the message is known not to state, as opposed to stating them in a way that
    # we can't read. Only these may be filled in. None where the message wasn't searched for them.
    unstated: list[str] | None = None
    has_unreadable_time: bool = False  # then `occurred_at` is only Kafka's
    message_id: str | None = None  # so that a search for it finds the case

    @property
    def lacking(self) -> list[str]:
        """The faulty fields that this kind of fact needs."""
        return [field for field in FIELDS if field in self.faults and self.needs(field)]

    @property
    def accrual(self) -> str | None:
        """The accrual whose facts are its evidence."""
        return self.fields.get(ACCRUAL) or next(iter(self.hints.values()), None)

    @property
    def is_blank(self) -> bool:
        """Nothing in it marks an accrual event. Other services name agents and tenants too."""
        common = {KIND, REASON, AGENT, TENANT} if self.unknown_fields else {KIND, REASON}
        return self.fields.keys() <= common and not any(
            fault.seen or fault.shape for fault in self.faults.values()
        )

    @property
    def has_unstored_values(self) -> bool:
        """Whether an edit could read a value that only the DLQ has."""
        faults = self.faults.values()
        return bool(self.unknown_fields) or any(
            e.problem != "missing" and not e.seen for e in faults
        )

    @property
    def needs_its_letter(self) -> bool:
        """Whether the rules could use a value that only the DLQ has."""
        return self.has_unverified_key or self.is_damaged or ACCRUAL in self.faults

    @property
    def is_damaged(self) -> bool:
        return self.form in ("cut-short", "unreadable")

    @property
    def doubt(self) -> str | None:
        """Why it takes a person to repair it, even with every field filled in."""
        if self.is_damaged:
            return "the message is damaged, so it may have said more than can be read"
        if self.has_unreadable_time:
            return f"its {OCCURRED} can't be read, so a repair would get Kafka's time"
        names = {fold_name(name.partition(".")[0]) for name in self.unknown_fields}
        if self.unstated is None and (names - IGNORED or self.form == "double-encoded"):
            return f"it may state its {REASON} or its {OCCURRED} under another name"
        return None

    def leaves_out(self, field: str) -> bool:
        return field in (self.unstated or ())

    def needs(self, field: str) -> bool:
        return field not in _ONLY_FOR or _ONLY_FOR[field] == self.fields.get(KIND)

    def shown(self, field: str) -> str | None:
        fault = self.faults.get(field)
        return (fault.seen or f"({fault.problem})") if fault else self.fields.get(field)

    def symptom(self, field: str) -> str:
        """What is wrong with a field, in terms that cases with the same answer share."""
        fault = self.faults[field]
        code = f"={fault.seen}" if fault.seen and field not in (AMOUNT, COMPLETED) else ""
        return f"{field}.{fault.problem}{code}"

    def with_values(self, fields: Fields) -> "Draft":
        faults = {field: fault for field, fault in self.faults.items() if field not in fields}
        return structs.replace(self, fields=self.fields | fields, faults=faults)

    def with_fault(self, field: str, fault: Fault) -> "Draft":
        fields = {name: value for name, value in self.fields.items() if name != field}
        return structs.replace(self, fields=fields, faults=self.faults | {field: fault})

    def terms(self) -> Fields:
        """The sound fields that this kind of fact has."""
        return {field: value for field, value in self.fields.items() if self.needs(field)}


class Unverified(Struct):
    """Values of a message that we can't vouch for. They are never stored, logged or shown."""

    unknown_fields: dict[str, Any] = {}
    texts: dict[str, Any] = {}  # what the faulty fields hold, where that is a text or a number
    key: str | None = None
    message_id: str | None = None

    def possible_accruals(self) -> list[str]:
        """Ids to look for in the ledger, when the message doesn't name its accrual."""
        held = (self.key, *self.texts.values(), *self.unknown_fields.values())
        found = [each for text in held if type(text) is str for each in _guids_in(text)]
        return list(filter(None, map(values.respell_guid, found)))


def terms_of(fact: Fact) -> Fields:
    terms = {f: getattr(fact, name) for f, (name, read) in _IN_A_FACT.items() if read is str}
    terms[AMOUNT] = f"{fact.amount:f}"
    if fact.completed_at:
        terms[COMPLETED] = fact.completed_at.isoformat()
    if fact.kind == CANCELLED:
        terms[REASON] = fact.cancel_reason or ""
    return terms


def fact_of(terms: Fields) -> Fact:
    return Fact(**{name: read(terms[f]) for f, (name, read) in _IN_A_FACT.items() if f in terms})


def same(field: str, one: str, other: str) -> bool:
    name, read = _IN_A_FACT[field]
    return compared(name, read(one)) == compared(name, read(other))


def differences(one: Fields, other: Fields) -> list[str]:
    """The fields that both have, and disagree on."""
    return [f for f in FIELDS if f in one and f in other and not same(f, one[f], other[f])]


def replaced(before: Fields, after: Fields, why: str) -> list[Change]:
    return [Change(field, before[field], after[field], why) for field in differences(before, after)]

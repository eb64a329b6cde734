"""The worker's contract, applied to one field or to a whole repair."""

from collections.abc import Collection
from typing import Any

from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    FIELDS,
    KIND,
    REASON,
    TENANT,
    WAIVED,
    Fields,
    fact_of,
)
from dataflow.domain import values
from dataflow.domain.contract import Carries, Contract, Meanings, event_for
from dataflow.domain.envelope import WAIVER, Headers, unwrap
from dataflow.domain.facts import CANCELLED, KINDS, Fact
from dataflow.domain.limits import DEFAULT_LIMITS, Limits
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid
from dataflow.errors import Fatal

_KINDS = {fold_name(kind): kind for kind in KINDS}
_ANY_ID = "11111111-1111-1111-1111-111111111111"
_NAMES = {fold_name(name): f for f in FIELDS for name in (f, f.rpartition(".")[2])}
_NAMES |= {"amount": AMOUNT, "currency": CURRENCY, fold_name(WAIVER): WAIVER}


class Refused(Fatal):
    """What a person asked for can't be done. The text says why, and quotes no value."""


def field_named(name: str) -> str:
    """Raises Refused."""
    if fold_name(name) not in _NAMES:
        raise Refused(f"That is no field of an event. They are: {', '.join(FIELDS)}.")
    return _NAMES[fold_name(name)]


class Checker:
    def __init__(
        self,
        currencies: Collection[str] = (),
        *,
        guid_currencies: bool = False,
        meanings: Meanings | None = None,
        limits: Limits = DEFAULT_LIMITS,
    ) -> None:
        self.limits = limits
        self._contract = Contract(
            currencies, guid_currencies=guid_currencies, meanings=meanings, limits=limits
        )
        self._allowed: set[str] = set()

    def check(self, field: str, value: Any) -> str:
        """The stored form of a value. Raises Invalid."""
        if field == AMOUNT:
            return f"{values.amount(value):f}"
        if field == CURRENCY:
            return self._currency(values.currency(value))
        if field == COMPLETED:
            return values.instant(field, value).isoformat()
        if field == REASON:
            return values.cancel_reason(value) or ""
        if field == WAIVER:
            if str(value).lower() != WAIVED[WAIVER]:
                raise Invalid(field, "not-true")
            return WAIVED[WAIVER]
        if field != KIND:
            return values.guid(field, value)
        name = values.name(field, value)
        if name is None or fold_name(name) not in _KINDS:
            raise Invalid(field, "unknown" if name else "missing")
        return _KINDS[fold_name(name)]

    def passes(self, field: str, value: Any) -> str | None:
        """As `check`, with None for an invalid value."""
        try:
            return self.check(field, value)
        except Invalid:
            return None

    def typed(self, field: str, value: Any) -> str:
        """As `check`, for a value that a person has given. Raises Refused."""
        try:
            return self.check(field, value)
        except Invalid as invalid:
            raise Refused(f"The worker would refuse that value: {invalid.reason}.") from None

    def read(self, carries: Carries, value: bytes | None, headers: Headers) -> Fact:
        """What the worker makes of a message. Raises Invalid or UnknownStatus."""
        return self._contract.read_one(carries, unwrap([value], [headers]))

    def fact(self, fields: Fields) -> Fact:
        """What the worker will make of a repair. Raises Invalid."""
        return self.read("either", event_for(fact_of(fields), waived=WAIVER in fields), [])

    def _currency(self, code: str) -> str:
        """The contract judges a currency only as part of an event, so it is given one."""
        if code not in self._allowed:
            sample = dict.fromkeys((ACCRUAL, AGENT, TENANT), _ANY_ID)
            self.fact(sample | {KIND: CANCELLED, AMOUNT: "0", CURRENCY: code})
            self._allowed.add(code)
        return code

"""The event contract: which messages are facts, and what fact each one states."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from itertools import compress, count, repeat
from typing import Any, Literal

from msgspec import json, structs

from dataflow.domain import values
from dataflow.domain.columns import Column, either
from dataflow.domain.envelope import Events
from dataflow.domain.facts import CANCELLED, CREATED, IMPORT_PREFIX, REPAIR_PREFIX, STATUSES, Fact
from dataflow.domain.spelling import Fields, fold_name
from dataflow.domain.values import Invalid, instant, text, unusable

# What a topic carries. Where it is "either", an event with a ToStatus is a status change.
Carries = Literal["creations", "status-changes", "either"]

# What people have said that a name means, by its field and its folded form.
Meanings = Mapping[tuple[str, str], str]

# The kind of fact and its cancel reason; or, in third place, a status that we don't know.
_Step = tuple[str | None, str | None, str | None]
_NO_STEP: _Step = (None, None, None)

_STATUSES = {fold_name(status): status for status in STATUSES}
_is_first_version = re.compile(r"v?1(\.0+)*", re.IGNORECASE).fullmatch
_OUR_OWN = (REPAIR_PREFIX, IMPORT_PREFIX)


class UnknownStatus(Exception):
    """A well-formed change to a status that we don't know. It is kept, not dead-lettered."""

    def __init__(self, fact: Fact) -> None:
        self.fact = fact


Outcome = Fact | Invalid | UnknownStatus


class Contract:
    """Reads events. `currencies` is an allow-list; `guid_currencies` allows only GUIDs."""

    def __init__(
        self,
        currencies: Collection[str] = (),
        *,
        guid_currencies: bool = False,
        meanings: Meanings | None = None,
    ) -> None:
        self._step = lru_cache(maxsize=256)(partial(_step, meanings or {}))
        self._currencies = currencies
        self._guid_currencies = guid_currencies
        # Typed, or `true` and `1.0` would pass for the currency 1.
        self._known_currency = lru_cache(maxsize=256, typed=True)(self._currency)

    def read(
        self, carries: Sequence[Carries], events: Events, *origin: Iterable[int]
    ) -> list[Outcome]:
        """What each event states, or its first fault. `origin` is the last columns of the facts."""
        if not carries:
            return []
        accruals = events["AccrualId"]
        if not all(accruals):
            aggregates = [text(each) or each for each in events["AggregateId"]]
            accruals = either(either(accruals, aggregates), events["Id"])
        accruals = _guids(events, "AccrualId", accruals)
        if not all(events["CurrencyId"]):  # otherwise every CommissionAmount is an object
            events.check(_money, events["CommissionAmount"])
        agents = _guids(events, "AgentUserId", events["AgentUserId"])
        tenants = _guids(events, "TenantId", events["TenantId"])
        currencies = events.check_cached(self._known_currency, events["CurrencyId"])
        change = (events["FromStatus"], events["ToStatus"], events["CancelReason"])
        steps = events.check_cached(self._step, carries, *change, instead=_NO_STEP)
        kinds, reasons, unknown = zip(*steps, strict=True)
        completions: Iterable[datetime | None] = repeat(None)
        if CREATED in kinds:
            completions = events.check(_completion, kinds, events["DealCompletedAt"])
        amounts = events.check(values.amount, events["Value"])

        terms = (accruals, kinds, agents, tenants, currencies, amounts, reasons, completions)
        message = (map(text, events["MessageId"]), map(_event_time, events["OccurredAt"]), *origin)
        columns: list[Any] = [*terms, repeat(False), *message]
        outcomes: list[Any] = list(map(Fact, *columns))
        for place in compress(count(), unknown):
            outcomes[place] = UnknownStatus(structs.replace(outcomes[place], kind=unknown[place]))
        for place, invalid in events.invalid.items():
            outcomes[place] = invalid
        return outcomes

    def read_one(self, carries: Carries, event: Events) -> Fact:
        """The fact in a batch of one. Raises Invalid or UnknownStatus."""
        (outcome,) = self.read([carries], event)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _currency(self, given: Any) -> str:
        currency = values.currency(given)
        if self._currencies and currency not in self._currencies:
            raise Invalid("CommissionAmount.CurrencyId", "not-allowed")
        if self._guid_currencies and not values.is_stored_guid(currency):
            raise Invalid("CommissionAmount.CurrencyId", "not-a-guid")
        return currency


def _guids(events: Events, field: str, column: Column) -> list[str]:
    if values.are_stored_guids(column):
        return column
    return events.check(values.guid, repeat(field), column)


def _money(given: Any) -> None:
    if type(given) is not dict:
        raise unusable("CommissionAmount", given)


def _step(meanings: Meanings, carries: Carries, before: Any, after: Any, reason: Any) -> _Step:
    if carries == "creations" or (carries == "either" and after is None):
        return CREATED, None, None
    status = values.name("ToStatus", after)
    if status is None:
        raise Invalid("ToStatus", "missing")
    values.name("FromStatus", before)
    reason = values.cancel_reason(reason)
    reason = reason and meanings.get(("CancelReason", fold_name(reason)), reason)
    kind = _STATUSES.get(fold_name(status)) or meanings.get(("ToStatus", fold_name(status)))
    if kind not in STATUSES:
        return None, reason, values.loggable(status)
    return kind, reason if kind == CANCELLED else None, None


def _completion(kind: str | None, given: Any) -> datetime | None:
    return instant("DealCompletedAt", given) if kind == CREATED else None


def _event_time(value: Any) -> datetime | None:
    if value is None:
        return None
    try:
        return instant("OccurredAt", value.decode() if type(value) is bytes else value)
    except (Invalid, UnicodeError):
        return None  # metadata is optional, so it is never a reason to refuse money


def of_other_versions(events: Events) -> list[int]:
    """The places of the events that declare a contract version, and not 1."""
    versions = enumerate(either(events["ContractVersion"], events["Version"]))
    unusual = [(at, version) for at, version in versions if version not in (b"1", None, "1", 1)]
    return [at for at, version in unusual if not _is_first_version(text(version) or "")]


def identify(event: Fields) -> dict[str, str | None]:
    """Those ids of an invalid message that are well-formed, and so safe to log."""
    get = event.get
    ids = {
        "AccrualId": get("AccrualId") or get("AggregateId") or get("Id"),
        "AgentUserId": get("AgentUserId"),
        "TenantId": get("TenantId"),
    }
    return {
        "MessageId": text(get("MessageId")),
        **{field: values.respell_guid(text(value) or "") for field, value in ids.items()},
        "ToStatus": _STATUSES.get(fold_name(text(get("ToStatus")) or "")),
    }


def event_time(fact: Fact, kafka_milliseconds: int) -> datetime | None:
    """OccurredAt, else Kafka's time. Of our own events, that says only when we sent them."""
    if fact.occurred_at or (fact.message_id or "").startswith(_OUR_OWN):
        return fact.occurred_at
    return values.kafka_time(kafka_milliseconds)


def event_for(fact: Fact) -> bytes:
    """The event that states a fact, for the corrected topic. It has the contract's fields only."""
    event = {
        "MessageId": fact.message_id,
        "OccurredAt": fact.occurred_at,
        "AccrualId": fact.accrual_id,
        "AgentUserId": fact.agent_user_id,
        "TenantId": fact.tenant_id,
        "CommissionAmount": {"Value": f"{fact.amount:f}", "CurrencyId": fact.currency_id},
        "DealCompletedAt": fact.completed_at,
        "ToStatus": None if fact.kind == CREATED else fact.kind,
        "CancelReason": fact.cancel_reason,
    }
    return json.encode({name: value for name, value in event.items() if value is not None})

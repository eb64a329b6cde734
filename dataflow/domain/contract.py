"""The event contract: which messages are facts, and what fact each one states."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import json

from dataflow.domain import batch, values
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.checks import Checks, Labels
from dataflow.domain.columns import either, gaps, is_object
from dataflow.domain.envelope import WAIVER, Events
from dataflow.domain.facts import CANCELLED, CREATED, IMPORT_PREFIX, REPAIR_PREFIX, STATUSES, Fact
from dataflow.domain.facts import Carries as Carries
from dataflow.domain.limits import DEFAULT_LIMITS, Limits
from dataflow.domain.spelling import Fields, fold_name
from dataflow.domain.values import Invalid, text, unusable

# What people have said that a value means, by its field and the value: a ToStatus or CancelReason
# in its folded form, and a TenantId or CommissionAmount.CurrencyId in its stored form.
Meanings = Mapping[tuple[str, str], str]

_STATUSES = {fold_name(status): status for status in STATUSES}
_is_first_version = re.compile(r"v?1(\.0+)*", re.IGNORECASE).fullmatch


class UnknownStatus(Exception):
    """A well-formed change to a status that we don't know. It is kept, not dead-lettered."""

    def __init__(self, fact: Fact) -> None:
        self.fact = fact


Outcome = Fact | Invalid | UnknownStatus


class Source(NamedTuple):
    """Where in Kafka each event of a batch is."""

    topic_number: int
    partitions: Array
    offsets: Array
    timestamp: Callable[[int], int]  # of the event at a place, in milliseconds

    @classmethod
    def of_file(cls, timestamps: Sequence[int]) -> "Source":
        nowhere = np.zeros(len(timestamps), np.int64)
        return cls(0, nowhere, nowhere, timestamps.__getitem__)


class Reading(NamedTuple):
    """What a batch of events states. The invalid ones are in its `Events.invalid`."""

    statements: Facts  # one for each event, which means nothing if that is invalid
    valid: Array  # whether it is a fact
    unknown: Array  # whether it is a change to a status that we don't know, which is its kind


class Contract:
    """Reads events. `currencies` is an allow-list; `guid_currencies` allows only GUIDs."""

    def __init__(
        self,
        currencies: Collection[str] = (),
        *,
        guid_currencies: bool = False,
        meanings: Meanings | None = None,
        limits: Limits | None = DEFAULT_LIMITS,
    ) -> None:
        self._limits = limits
        self._currencies = currencies
        self._guid_currencies = guid_currencies
        self._meanings = meanings or {}
        moves = {old: new for (field, old), new in self._meanings.items() if field == "TenantId"}
        self._old_tenants = batch.packed(batch.guid_words(list(moves)))
        self._new_tenants = batch.packed(batch.guid_words(list(moves.values())))

    def read_batch(
        self, carries: Sequence[Carries], events: Events, source: Source | None = None
    ) -> Reading:
        """An event keeps its first fault, so the order of these checks is part of the contract."""
        check, size = Checks(events), len(events)
        accruals = check.guids("AccrualId", _accrual_ids(events))
        # Where there is a currency, the CommissionAmount is an object.
        check.each(_money, events["CommissionAmount"], gaps(events["CurrencyId"]))
        agents = check.guids("AgentUserId", events["AgentUserId"])
        tenants = self._tenants(check.guids("TenantId", events["TenantId"]))
        currencies = check.labels(self._currency, events["CurrencyId"])

        topics, given = Labels.of(list(carries)), Labels.of(events["ToStatus"])
        is_change = topics.are("status-changes") | (topics.are("either") & ~given.are(None))
        kinds = check.labels(self._status, given, where=is_change).otherwise(CREATED, is_change)
        check.labels(partial(values.name, "FromStatus"), events["FromStatus"], where=is_change)
        unknown = is_change & ~kinds.are(*STATUSES)
        reasons = check.labels(self._reason, events["CancelReason"], where=is_change)
        completions = check.times("DealCompletedAt", events["DealCompletedAt"], where=~is_change)
        amounts = check.amounts(events["Value"])

        source = source or Source.of_file([0] * size)
        message_ids = check.texts(events["MessageId"])
        columns: dict[str, Any] = {
            "accrual_id": accruals,
            "kind": kinds.column(),
            "agent_user_id": agents,
            "tenant_id": tenants,
            "currency_id": currencies.column(),
            "amount": amounts,
            "cancel_reason": reasons.otherwise(None, kinds.are(CANCELLED) | unknown).column(),
            "completed_at": completions,
            "voided": np.zeros(size, np.bool_),
            "message_id": message_ids,
            "occurred_at": _event_times(
                check.optional_times(events["OccurredAt"]), message_ids, source
            ),
            "topic_number": np.full(size, source.topic_number, np.int32),
            "kafka_partition": source.partitions.astype(np.int32),
            "kafka_offset": source.offsets.astype(np.int64),
        }
        statements = pa.RecordBatch.from_pydict(columns, batch.SCHEMA)
        if self._limits and (beyond := self._limits.faults(statements)):
            waivers = events[WAIVER]  # only we write to the corrected topic
            for place, fault in beyond.items():
                if not (waivers[place] is True and carries[place] == "either"):
                    events.invalid.setdefault(place, fault)
        sound = np.ones(size, np.bool_)
        sound[list(events.invalid)] = False
        return Reading(statements, sound & ~unknown, sound & unknown)

    def read(
        self, carries: Sequence[Carries], events: Events, source: Source | None = None
    ) -> list[Outcome]:
        """What each event states, or its first fault."""
        if not carries:
            return []
        reading = self.read_batch(carries, events, source)
        stated = zip(batch.objects(reading.statements), reading.unknown.tolist(), strict=True)
        return [
            events.invalid.get(place) or (UnknownStatus(fact) if unknown else fact)
            for place, (fact, unknown) in enumerate(stated)
        ]

    def read_one(self, carries: Carries, event: Events) -> Fact:
        """The fact in a batch of one. Raises Invalid or UnknownStatus."""
        (outcome,) = self.read([carries], event)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _tenants(self, given: "pa.Array[Any]") -> "pa.Array[Any]":
        if not len(self._old_tenants):
            return given
        moved = self._new_tenants.take(pc.index_in(given, self._old_tenants))
        return moved.fill_null(given)

    def _currency(self, given: Any) -> str:
        currency = values.currency(given)
        currency = self._meanings.get(("CommissionAmount.CurrencyId", currency), currency)
        if self._currencies and currency not in self._currencies:
            raise Invalid("CommissionAmount.CurrencyId", "not-allowed")
        if self._guid_currencies and not values.is_stored_guid(currency):
            raise Invalid("CommissionAmount.CurrencyId", "not-a-guid")
        return currency

    def _status(self, given: Any) -> str:
        status = values.name("ToStatus", given)
        if status is None:
            raise Invalid("ToStatus", "missing")
        known = _STATUSES.get(fold_name(status)) or self._meant("ToStatus", status)
        return known if known in STATUSES else values.loggable(status)

    def _reason(self, given: Any) -> str | None:
        reason = values.cancel_reason(given)
        return reason and self._meant("CancelReason", reason)

    def _meant(self, field: str, name: str) -> str:
        return self._meanings.get((field, fold_name(name)), name)


def _accrual_ids(events: Events) -> list[Any]:
    ids, aggregates, own_ids = events["AccrualId"].copy(), events["AggregateId"], events["Id"]
    for place in gaps(ids):
        given = aggregates[place]
        ids[place] = own_ids[place] if given is None else text(given) or given
    return ids


def _money(given: Any) -> None:
    if not is_object(type(given)):
        raise unusable("CommissionAmount", given)


def _event_times(
    stated: "pa.Array[Any]", message_ids: "pa.Array[Any]", source: Source
) -> "pa.Array[Any]":
    """OccurredAt, else Kafka's time. Of our own events, that would only say when we sent them."""
    if not stated.null_count:
        return stated
    times, ids = stated.view(pa.int64()).to_pylist(), message_ids.to_pylist()
    for place, time in enumerate(times):
        if time is None and not (ids[place] or "").startswith((REPAIR_PREFIX, IMPORT_PREFIX)):
            milliseconds = source.timestamp(place)
            times[place] = 1000 * milliseconds if values.is_kafka_time(milliseconds) else None
    return pa.array(times, batch.TIME)


def of_other_versions(events: Events) -> Array:
    """Whether each event declares a contract version, and not 1."""
    versions = events["ContractVersion"]
    labels = Labels.of(either(versions, events["Version"]) if "Version" in events else versions)
    return labels.test(lambda given: given is not None and not _is_first_version(text(given) or ""))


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
        **correlation(get("CorrelationId")),
        **{field: values.respell_guid(text(value) or "") for field, value in ids.items()},
        "ToStatus": _STATUSES.get(fold_name(text(get("ToStatus")) or "")),
    }


def correlation(given: Any) -> dict[str, str]:
    """An event's CorrelationId, if it has one, as a field of a log line or a span."""
    return {"CorrelationId": found} if (found := text(given)) else {}


def event_for(fact: Fact, *, waived: bool = False) -> bytes:
    """The event that states a fact, for the corrected topic. It has the contract's fields only.

    It is `waived` if a person has let it through, although it is out of range.
    """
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
        WAIVER: waived or None,
    }
    return json.encode({name: value for name, value in event.items() if value is not None})

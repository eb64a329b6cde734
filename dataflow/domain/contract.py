"""The event contract: which messages are facts, and what fact each one states."""

import re
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from dataflow.domain import values
from dataflow.domain.envelope import Values
from dataflow.domain.facts import CANCELLED, CREATED, STATUSES, Fact
from dataflow.domain.spelling import fold_name, picker
from dataflow.domain.values import Invalid, amount, guid, instant, text, unusable

# What a topic carries. Where it is "either", an event with a ToStatus is a status change.
Carries = Literal["creations", "status-changes", "either"]

_REMEMBERED_ACCOUNTS = 65_536

_STATUSES = {fold_name(status): status for status in STATUSES}
_pick_money = picker("Value", "CurrencyId")
_is_first_version = re.compile(r"v?1(\.0+)*", re.IGNORECASE).fullmatch
_is_word = re.compile(r"[^\W\d][\w -]{0,30}").fullmatch


class UnknownStatus(Exception):
    """A well-formed change to a status that we don't know. It is skipped, not dead-lettered."""

    def __init__(self, fact: Fact) -> None:
        self.fact = fact


class Contract:
    """Reads events. `currencies` is an allow-list; `guid_currencies` allows only GUIDs."""

    def __init__(self, currencies: Collection[str] = (), *, guid_currencies: bool = False) -> None:
        self._currencies = currencies
        self._guid_currencies = guid_currencies
        # These few combinations come again and again: checking each once saves 1 µs an event.
        self._accounts: dict[Values, tuple[str, str, str]] = {}
        self._known_change = lru_cache(maxsize=256)(_change)

    def read(self, carries: Carries, payload: Values, metadata: Values) -> Fact:
        """The fact in an unwrapped message, without its origin. Raises Invalid or UnknownStatus."""
        money, accrual, own_id, agent, tenant, completed, before, after, reason = payload
        message_id, occurred, _, _, aggregate, _ = metadata

        if accrual is None:
            accrual = own_id if aggregate is None else text(aggregate) or aggregate
        accrual = guid("AccrualId", accrual)

        if type(money) is not dict:
            raise unusable("CommissionAmount", money)
        value, currency = _pick_money(money)
        try:
            # With its type, or `true` and `1.0` would pass for the currency 1.
            agent, tenant, currency = self._accounts[agent, tenant, currency, type(currency)]
        except (KeyError, TypeError):  # an array or object can't be looked up, only refused
            agent, tenant, currency = self._account(agent, tenant, currency)

        if carries == "creations" or (carries == "either" and after is None):
            kind, known, reason = CREATED, True, None
            completed = instant("DealCompletedAt", completed)
        else:
            completed = None
            try:
                kind, known, reason = self._known_change(before, after, reason)
            except TypeError:
                kind, known, reason = _change(before, after, reason)

        fact = Fact(
            accrual,
            kind,
            agent,
            tenant,
            currency,
            amount(value),
            reason,
            completed,
            False,
            text(message_id),
            None if occurred is None else _event_time(occurred),
        )
        if not known:
            raise UnknownStatus(fact)
        return fact

    def _account(self, agent: Any, tenant: Any, currency: Any) -> tuple[str, str, str]:
        given = (agent, tenant, currency, type(currency))
        agent, tenant = guid("AgentUserId", agent), guid("TenantId", tenant)
        currency = values.currency(currency)
        if self._currencies and currency not in self._currencies:
            raise Invalid("CommissionAmount.CurrencyId", "not-allowed")
        if self._guid_currencies and not values.is_stored_guid(currency):
            raise Invalid("CommissionAmount.CurrencyId", "not-a-guid")
        if len(self._accounts) >= _REMEMBERED_ACCOUNTS:
            self._accounts.clear()
        account = self._accounts[given] = (agent, tenant, currency)
        return account


def _change(before: Any, after: Any, reason: Any) -> tuple[str, bool, str | None]:
    """The kind of fact, whether we know that kind, and its cancel reason."""
    status = values.name("ToStatus", after)
    if status is None:
        raise Invalid("ToStatus", "missing")
    values.name("FromStatus", before)
    reason = values.cancel_reason(reason)
    kind = _STATUSES.get(fold_name(status))
    if kind is None:
        # It will be logged, and text that isn't a plain word could hold anything.
        return status if _is_word(status) else "(not a word)", False, None
    return kind, True, reason if kind == CANCELLED else None


def _event_time(value: Any) -> datetime | None:
    try:
        return instant("OccurredAt", value.decode() if type(value) is bytes else value)
    except (Invalid, UnicodeError):
        return None  # metadata is optional, so it is never a reason to refuse money


def has_other_version(metadata: Values) -> bool:
    """Whether the message declares a contract version, and it isn't 1."""
    version = metadata[3] if metadata[2] is None else metadata[2]
    if version is None or version == b"1" or version == 1:
        return False
    return not _is_first_version(text(version) or "")


def identify(payload: Values, metadata: Values) -> dict[str, str | None]:
    """Those ids of an invalid message that are well-formed, and so safe to log."""
    _, accrual, own_id, agent, tenant, _, _, status, _ = payload
    message_id, _, _, _, aggregate, _ = metadata
    ids = {"AccrualId": accrual or aggregate or own_id, "AgentUserId": agent, "TenantId": tenant}
    return {
        "MessageId": text(message_id),
        **{field: values.respell_guid(text(value) or "") for field, value in ids.items()},
        "ToStatus": _STATUSES.get(fold_name(text(status) or "")),
    }

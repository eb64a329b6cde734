"""A third of the kinds of fault. These were written after the rules and the model were frozen.

A change that is made for the sake of one of these must move it to `faults`, and add a new one.
"""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC

from bench.correction.faults import Event, Spoilt, World, creation, encode
from dataflow.domain.facts import CANCELLED, CREATED, PAID

_RUSSIAN = {
    "Confirmed": "Подтверждено",
    "MoneyReceived": "Получено",
    PAID: "Выплачено",
    CANCELLED: "Отменено",
}


def _host_in_utc(world: World) -> Spoilt:
    event = creation(world)
    at = event.fact.completed_at.astimezone(UTC)
    return event.but(DealCompletedAt=at.strftime("%Y-%m-%d %H:%M:%S"))


def _minor_units(world: World) -> Spoilt:
    event = Event(world)
    return event.but(Value=None, AmountMinor=int(event.fact.amount * 100))


def _both_renamed(world: World) -> Spoilt:
    event = Event(world)
    own = {"BrokerId": event.fact.agent_user_id, "AgencyId": event.fact.tenant_id}
    return event.but(AgentUserId=None, TenantId=None, **own)


def _status_in_russian(world: World) -> Spoilt:
    event = Event(world, lambda fact: fact.kind != CREATED)
    return event.but(ToStatus=_RUSSIAN[event.fact.kind])


def _milliseconds(world: World) -> Spoilt:
    event = creation(world)
    return event.but(DealCompletedAt=int(event.fact.completed_at.timestamp() * 1000))


def _day_only(world: World) -> Spoilt:
    event = creation(world)
    return event.but(DealCompletedAt=event.local_time("%Y-%m-%d"))


def _amount_with_currency(world: World) -> Spoilt:
    event = Event(world)
    return event.but(Value=f"{event.fact.amount} {event.fact.currency_id}")


def _currency_as_object(world: World) -> Spoilt:
    event = Event(world)
    return event.but(CurrencyId={"Code": event.fact.currency_id})


def _legacy_tenant(world: World) -> Spoilt:
    event = Event(world)
    return event.but(TenantId=1000 + world.tenants.index(event.fact.tenant_id))


def _prefixed_agent(world: World) -> Spoilt:
    event = Event(world)
    return event.but(AgentUserId=f"user:{event.fact.agent_user_id}")


def _another_service(world: World) -> Spoilt:
    body = {"ListingId": world.guid(), "TenantId": world.random.choice(world.tenants), "Rooms": 2}
    return Spoilt(None, [], encode(body))


def _clawback(world: World) -> Spoilt:
    """Money that is taken back is no payment, so it must be dropped."""
    event = Event(world, lambda fact: fact.kind == PAID)
    return replace(event.but(Value=-event.fact.amount), truth=None, of=event.fact)


LATER_KINDS: dict[str, Callable[[World], Spoilt]] = {
    "date with no offset, from a host in UTC": _host_in_utc,
    "amount in kopecks, under another name": _minor_units,
    "agent's and tenant's fields renamed": _both_renamed,
    "status in Russian": _status_in_russian,
    "date in milliseconds": _milliseconds,
    "date with no time": _day_only,
    "amount like 1500.50 RUB": _amount_with_currency,
    "currency as an object": _currency_as_object,
    "tenant as a legacy number": _legacy_tenant,
    "agent's id with a prefix": _prefixed_agent,
    "another service's event": _another_service,
    "clawback as a negative payment": _clawback,
}

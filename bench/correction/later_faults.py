"""A third of the kinds of fault. These were written after the rules and the model were frozen.

A change that is made for the sake of one of these must move it to `faults`, and add a new one.
"""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import UUID

from bench.correction.faults import Event, Spoilt, creation, encode, payload
from bench.correction.world import World
from dataflow.domain.facts import CANCELLED, CREATED, PAID, Fact

Fault = Callable[[World], Spoilt]

_SIGNS = {"RUB": "₽", "USD": "$", "KZT": "₸"}
_VERBS = {"Confirmed": "Confirm", "MoneyReceived": "Receive", PAID: "Pay", CANCELLED: "Cancel"}
_TICKS_FROM = datetime(1, 1, 1, tzinfo=UTC)


def _any(**fields: Callable[[Fact], object]) -> Fault:
    return _of(Event, **fields)


def _of(pick: Callable[[World], Event], **fields: Callable[[Fact], object]) -> Fault:
    """An event whose fields are these functions of its fact. One that gives None is left out."""

    def spoil(world: World) -> Spoilt:
        event = pick(world)
        return event.but(**{name: make(event.fact) for name, make in fields.items()})

    return spoil


def _change(world: World) -> Event:
    return Event(world, lambda fact: fact.kind != CREATED)


def _gone(_: Fact) -> None:
    return None


def _local(form: str) -> Fault:
    def spoil(world: World) -> Spoilt:
        event = creation(world)
        return event.but(DealCompletedAt=event.local_time(form))

    return spoil


def _from_two_zones(world: World) -> Spoilt:
    """One host in four is two hours further east, and the date doesn't say which."""
    event, hours = creation(world), world.random.choice((3, 3, 3, 5))
    at = event.fact.completed_at + timedelta(hours=hours)
    return event.but(DealCompletedAt=at.strftime("%Y/%m/%d %H:%M:%S"))


def _beside_the_payout(world: World) -> Spoilt:
    """The accrued sum stands beside the event's own, which is less for a partial payment."""
    event = Event(world)
    accrued = next((f.amount for f in event.siblings if f.kind == CREATED), event.fact.amount)
    return event.but(Value=None, AccruedSum=accrued, Sum=event.fact.amount)


def _beside_the_manager(world: World) -> Spoilt:
    """Most agents manage their own deals, so the wrong field is usually right too."""
    event = Event(world)
    agent, other = event.fact.agent_user_id, world.random.choice(world.agents)[0]
    manager = other if world.random.random() < 0.1 else agent
    return event.but(AgentUserId=None, ManagerId=manager, RealtorId=agent)


def _in_an_array(world: World) -> Spoilt:
    event = Event(world)
    return replace(event.but(), value=encode([payload(event.fact)]))


def _probe(world: World) -> Spoilt:
    return Spoilt(None, [], encode({"Probe": "canary", "Sequence": world.random.randrange(10**6)}))


LATER_KINDS: dict[str, Fault] = {
    "tenant as a URN": _any(TenantId=lambda f: f"urn:uuid:{f.tenant_id}"),
    "accrual's id as a path": _any(AccrualId=lambda f: f"/accruals/{f.accrual_id}/events"),
    "agent's id in base64": _any(
        AgentUserId=lambda f: b64encode(UUID(f.agent_user_id).bytes_le).decode()
    ),
    "agent's id in an array": _any(AgentUserId=lambda f: [f.agent_user_id]),
    "tenant inside an agency": _any(
        TenantId=_gone, Agency=lambda f: {"Key": f.tenant_id, "Region": 77}
    ),
    "agent renamed, beside the manager": _beside_the_manager,
    "currency as a sign": _any(CurrencyId=lambda f: _SIGNS[f.currency_id]),
    "amount like $1,500.50": _any(Value=lambda f: f"{_SIGNS[f.currency_id]}{f.amount:,}"),
    "amount as units and nanos": _any(
        Value=lambda f: {"units": int(f.amount), "nanos": int(f.amount % 1 * 10**9)}
    ),
    "amount renamed, beside the accrued sum": _beside_the_payout,
    "status as a verb": _of(_change, ToStatus=lambda f: _VERBS[f.kind]),
    "status's field renamed": _of(_change, ToStatus=_gone, NewState=lambda f: f.kind),
    "date as .NET ticks": _of(
        creation,
        DealCompletedAt=lambda f: (f.completed_at - _TICKS_FROM) // timedelta(microseconds=1) * 10,
    ),
    "date as in e-mail": _local("%a, %d %b %Y %H:%M:%S %z"),
    "date like 20260131120000": _local("%Y%m%d%H%M%S"),
    "date with no offset, from two zones": _from_two_zones,
    "event in an array": _in_an_array,
    "a monitor's probe": _probe,
}

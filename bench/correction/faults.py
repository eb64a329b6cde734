"""Dead letters whose right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import msgspec
from msgspec import structs

from bench.correction.world import World
from dataflow.domain.facts import CANCELLED, CREATED, DEAL_CANCELLED, PAID, Fact

MAPPINGS = {("CommissionAmount.CurrencyId", "643"): "RUB"}

_MOSCOW = timezone(timedelta(hours=3))
_STATUS_CODES = {"Confirmed": 1, "MoneyReceived": 2, "Paid": 3, CANCELLED: 4}
_RUSSIAN = {
    "Confirmed": "Подтверждено",
    "MoneyReceived": "Получено",
    PAID: "Выплачено",
    CANCELLED: "Отменено",
}

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass
class Spoilt:
    truth: Fact | None  # None if the message should be dropped
    siblings: list[Fact]  # what reaches the ledger, before the dead letter or after it
    value: bytes
    kind: str = ""
    of: Fact | None = None  # what a message that should be dropped passes for

    @property
    def sent(self) -> Fact | None:
        return self.truth or self.of


def payload(fact: Fact) -> dict:
    own = {
        "AccrualId": fact.accrual_id,
        "AgentUserId": fact.agent_user_id,
        "TenantId": fact.tenant_id,
        "DealId": str(UUID(int=UUID(fact.accrual_id).int // 3)),
        "InvestorUserId": str(UUID(int=UUID(fact.accrual_id).int // 7)),
        "CommissionAmount": {"Value": fact.amount, "CurrencyId": fact.currency_id},
    }
    if fact.completed_at:
        return own | {"DealCompletedAt": fact.completed_at.astimezone(_MOSCOW).isoformat()}
    return own | {"ToStatus": fact.kind, "CancelReason": fact.cancel_reason}


class Event:
    """A valid event, and the facts of its accrual that the ledger will come to have."""

    def __init__(self, world: World, fits: Callable[[Fact], bool] = lambda fact: True) -> None:
        self.world, self.random = world, world.random
        facts = world.accrual()
        while not any(map(fits, facts)):
            facts = world.accrual()
        self.fact = self.random.choice(list(filter(fits, facts)))
        self.siblings = [fact for fact in facts if fact is not self.fact]

    def alone(self, **truth: object) -> "Event":
        self.fact, self.siblings = structs.replace(self.fact, **truth), []
        return self

    def but(self, **fields: object) -> Spoilt:
        """Fields set to None are left out."""
        body = payload(self.fact)
        money = {name: fields.pop(name) for name in ("Value", "CurrencyId") if name in fields}
        body["CommissionAmount"] |= money
        body = {name: v for name, v in (body | fields).items() if v is not None}
        return Spoilt(self.fact, self.siblings, encode(body))

    def local_time(self, form: str) -> str:
        return self.fact.completed_at.astimezone(_MOSCOW).strftime(form)

    def typo(self, text: str) -> str:
        at = self.random.choice([n for n, digit in enumerate(text) if digit != "-"])
        wrong = (text[:-1], text[:-2], text[:at] + text[at + 1 :], f"{text[:at]}O{text[at + 1 :]}")
        return self.random.choice(wrong)


def creation(world: World) -> Event:
    return Event(world, lambda fact: fact.kind == CREATED)


def _in_roubles(world: World) -> Event:
    return Event(world, lambda fact: fact.currency_id == "RUB")


def _lost(**fields: object) -> Callable[[World], Spoilt]:
    return lambda world: Event(world).but(**fields)


def _negative(world: World) -> Spoilt:
    event = Event(world)
    return event.but(Value=-event.fact.amount)


def _two_readings(world: World) -> Spoilt:
    event, text = Event(world), f"{world.random.randrange(1, 999)},{world.random.randrange(999):03}"
    for fact in (event.fact, *event.siblings):
        fact.amount = Decimal(text.replace(",", "." if int(text[-1]) < 3 else ""))
    return event.but(Value=text)


def _decimal_comma(world: World) -> Spoilt:
    event = Event(world)
    return event.but(Value=f"{event.fact.amount:,}".replace(",", "\xa0").replace(".", ","))


def _slashed_date(world: World) -> Spoilt:
    event = creation(world)
    order = world.random.choice(("%d/%m", "%m/%d"))
    text = event.local_time(f"{order}/%Y %H:%M:%S +03:00")
    return event.but(DealCompletedAt=text)


def _dotnet_date(world: World) -> Spoilt:
    event = creation(world)
    return event.but(DealCompletedAt=f"/Date({event.fact.completed_at.timestamp():.0f}000+0300)/")


def _cut_and_resent(world: World) -> Spoilt:
    spoilt = Event(world).but()
    cut = spoilt.value[: world.random.randrange(60, len(spoilt.value))]
    return replace(spoilt, value=cut, siblings=[*spoilt.siblings, spoilt.truth])


def _typo(world: World) -> Spoilt:
    event = creation(world).alone()
    return event.but(AgentUserId=event.typo(event.fact.agent_user_id))


def _typo_of_newcomer(world: World) -> Spoilt:
    event = creation(world).alone(agent_user_id=world.new_id())
    return event.but(AgentUserId=event.typo(event.fact.agent_user_id))


def _changed_agency(world: World) -> Spoilt:
    return creation(world).alone(tenant_id=world.random.choice(world.tenants)).but(TenantId=None)


def _status_code(world: World) -> Spoilt:
    event = Event(world, lambda fact: fact.kind != CREATED)
    return event.but(ToStatus=_STATUS_CODES[event.fact.kind])


def _reason_code(world: World) -> Spoilt:
    event = Event(world, lambda fact: fact.kind == CANCELLED)
    return event.but(CancelReason=1 if event.fact.cancel_reason == DEAL_CANCELLED else 2)


def _no_offset(world: World) -> Spoilt:
    event = creation(world)
    return event.but(DealCompletedAt=event.local_time("%Y-%m-%dT%H:%M:%S"))


def _renamed_agent(world: World) -> Spoilt:
    event = creation(world).alone()
    return event.but(AgentUserId=None, RealtorId=event.fact.agent_user_id)


def _renamed_date(world: World) -> Spoilt:
    event = creation(world)
    return event.but(DealCompletedAt=None, ClosedOn=event.fact.completed_at.isoformat())


def _retired_currency(world: World) -> Spoilt:
    return _in_roubles(world).but(CurrencyId="RUR")


def _heartbeat(world: World) -> Spoilt:
    return Spoilt(None, [], encode({"Ping": world.random.randrange(10**6), "Host": "api"}))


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


KINDS: dict[str, Callable[[World], Spoilt]] = {
    "agent missing": _lost(AgentUserId=None),
    "tenant all zeros": _lost(TenantId=str(UUID(int=0))),
    "currency missing": _lost(CurrencyId=None),
    "amount missing": _lost(Value=None),
    "amount negative": _negative,
    "amount like 1,234": _two_readings,
    "amount like 1 500,50": _decimal_comma,
    "id only in the key": lambda world: Event(world).but(AccrualId=None),
    "date with slashes": _slashed_date,
    "date like /Date(…)/": _dotnet_date,
    "empty": lambda world: Spoilt(None, [], b""),
    "cut short, then sent again": _cut_and_resent,
    "currency id that the operator maps": lambda world: _in_roubles(world).but(CurrencyId=643),
    "typo in an agent's id": _typo,
    "status as a number": _status_code,
    "date with no offset": _no_offset,
    "agent's field renamed": _renamed_agent,
    "date's field renamed": _renamed_date,
    "cancel reason as a number": _reason_code,
    "retired currency id": _retired_currency,
    "heartbeat": _heartbeat,
    "typo in a new agent's id": _typo_of_newcomer,
    "tenant missing, agent has just moved": _changed_agency,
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

"""A synthetic deployment, and dead letters whose right answer is known."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from random import Random
from uuid import UUID

import msgspec
from msgspec import structs

from dataflow.domain.facts import CANCELLED, CREATED, DEAL_CANCELLED, Fact

AGENTS, TENANTS, HISTORY = 2_000, 80, 12_000
CURRENCIES = {"RUB": 15, "USD": 11.5, "KZT": 17}  # the logarithm of a usual amount, in cents
MAPPINGS = {("CommissionAmount.CurrencyId", "643"): "RUB"}

_MOSCOW = timezone(timedelta(hours=3))
_LIVES = {
    (CREATED, "Confirmed", "MoneyReceived", "Paid"): 55,
    (CREATED, "Confirmed"): 20,
    (CREATED,): 10,
    (CREATED, CANCELLED): 15,
}
_STATUS_CODES = {"Confirmed": 1, "MoneyReceived": 2, "Paid": 3, CANCELLED: 4}

encode = msgspec.json.Encoder(decimal_format="number").encode


class World:
    """Agencies differ in size, currency and level of pay. Amounts are log-normal around that."""

    def __init__(self, seed: int, spread: float = 0.7) -> None:
        self.random = random = Random(seed)
        self._counter, self._clock = random.getrandbits(127), 1_767_225_600_000
        self.tenants = [self.new_id() for _ in range(TENANTS)]
        self.currencies = {t: random.choices(list(CURRENCIES), (6, 2, 1))[0] for t in self.tenants}
        self.levels = {t: random.gauss(CURRENCIES[c], 0.6) for t, c in self.currencies.items()}
        sizes = [1 / rank for rank in range(1, TENANTS + 1)]
        self.agents = [
            (self.new_id(), random.choices(self.tenants, sizes, k=1 + (number % 5 == 0)))
            for number in range(AGENTS)
        ]
        self.spread = spread
        self.history = [self.accrual() for _ in range(HISTORY)]

    def new_id(self) -> str:
        """A third each are random, sequential and ordered by time."""
        self._counter += (style := self.random.randrange(3)) == 1
        self._clock += self.random.randrange(1, 60_000)
        by_time = self._clock << 80 | 7 << 76 | 2 << 62 | self.random.getrandbits(62)
        return str(UUID(int=(self._counter, by_time)[style - 1])) if style else self.guid()

    def guid(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def accrual(self) -> list[Fact]:
        random = self.random
        agent, tenants = self.agents[int(AGENTS * random.random() ** 2)]
        tenant = random.choice(tenants)
        amount = Decimal(int(random.lognormvariate(self.levels[tenant], self.spread))).scaleb(-2)
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=random.randrange(300 * 86_400))
        first = Fact(
            self.new_id(), CREATED, agent, tenant, self.currencies[tenant], amount, None, at
        )
        (life,) = random.choices(list(_LIVES), list(_LIVES.values()))
        facts = [first, *(structs.replace(first, kind=k, completed_at=None) for k in life[1:])]
        if facts[-1].kind == CANCELLED:
            facts[-1].cancel_reason = random.choice((DEAL_CANCELLED,) * 3 + ("Recalculated",))
            if facts[-1].cancel_reason != DEAL_CANCELLED and random.random() < 0.5:
                facts[-1].amount = (amount * Decimal("0.4")).quantize(Decimal("0.01"))
        elif facts[-1].kind == "Paid" and random.random() < 0.2:
            facts[-1].amount = (amount * random.randint(10, 90) / 100).quantize(Decimal("0.01"))
        for fact in facts:
            fact.message_id, fact.occurred_at = self.guid(), at + timedelta(minutes=1)
        return facts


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
}

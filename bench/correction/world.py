"""A synthetic deployment: its agencies, agents and accruals."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

from msgspec import structs

from dataflow.domain.facts import CANCELLED, CREATED, DEAL_CANCELLED, Fact

AGENTS, TENANTS, HISTORY = 2_000, 80, 12_000
CURRENCIES = {"RUB": 15, "USD": 11.5, "KZT": 17}  # the logarithm of a usual amount, in cents

_LIVES = {
    (CREATED, "Confirmed", "MoneyReceived", "Paid"): 55,
    (CREATED, "Confirmed"): 20,
    (CREATED,): 10,
    (CREATED, CANCELLED): 15,
}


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

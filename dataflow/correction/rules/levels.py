"""What amounts are usual in each currency and agency, and how far one is from that. Pure.

Everything here is a natural logarithm of an amount, so a difference is a factor.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from decimal import Decimal
from math import exp, log, log10, sqrt
from statistics import fmean, median_low
from typing import Final, NamedTuple

from dataflow.domain.facts import CREATED, Fact

MIN_HISTORY: Final = 100  # deals in a currency, before which nothing in it is suspect
WINDOW: Final = 200  # an agency's latest deals, which say what is usual there

_DEVIATIONS = 4  # a normal value is further out 6 times in 100,000
_LEAST = log(10)  # however little amounts vary, nothing nearer is suspect
_NEW_LEVEL = 3  # deals that people have confirmed, or agencies where they have
_OVER_CREATION, _UNDER_CREATION = log(5), -log(50)
_SMALL_PART = log(10)  # a payment or a cancellation may well be for a tenth
# A variance of 1 is assumed with the weight of so many deals, and an agency's own variance is
# drawn toward its currency's with the weight of so many.
_PRIOR_DEALS, _POOLED_DEALS = 10, 30


class Suspicion(NamedTuple):
    distance: float
    compared_with: str

    def __str__(self) -> str:
        return f"its amount is {about(self.distance)} {self.compared_with}"


def about(distance: float) -> str:
    """`about 100 times`, or `about 1/30 of`. It gives away no amount."""
    factor = exp(abs(distance))
    power = 10 ** round(log10(factor))
    times = power if 0.6 < factor / power < 1.6 else int(float(f"{factor:.0e}"))
    return f"about {times:,} times" if distance > 0 else f"about 1/{times:,} of"


class _Agency(NamedTuple):
    deals: int
    mean: float
    squares: float
    other_levels: list[float]
    latest_distance: float  # of its latest deal if that is far out, else 0

    @classmethod
    def of(cls, window: deque[float], far: float) -> "_Agency":
        middle = median_low(window)
        usual = [each for each in window if abs(each - middle) <= far]
        mean = fmean(usual)
        # A far amount gets into a window by being confirmed, or by being like those that were.
        sides = [[e for e in window if sign * (e - middle) > far] for sign in (1, -1)]
        others = [median_low(side) for side in sides if len(side) >= _NEW_LEVEL]
        latest = window[-1] - mean if abs(window[-1] - middle) > far else 0
        return cls(len(usual), mean, sum((each - mean) ** 2 for each in usual), others, latest)


class Currency:
    def __init__(self) -> None:
        self.windows: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=WINDOW))
        self.deals = 0  # in the windows, as of the last summary
        self._agencies: dict[str, _Agency] = {}
        self._changed: set[str] = set()
        self._news = 0
        self._within, self._between, self._mean = 1.0, 1.0, 0.0
        self._shifts: list[float] = []  # that many agencies have made at once

    def add(self, tenant: str, values: Iterable[float]) -> None:
        self.windows[tenant].extend(values)
        self._changed.add(tenant)
        self._news += 1
        if 10 * self._news > self.deals:  # so that the work for each deal is bounded
            self.summarise()

    def forget(self, tenant: str, value: float) -> None:
        """A confirmation was undone, so what has been learnt of that level goes."""
        window = self.windows[tenant]
        middle = median_low(window) if window else value
        kept = [e for e in window if e != value and abs(e - value) >= abs(e - middle)]
        window.clear()
        self.add(tenant, kept)

    def summarise(self) -> None:
        if not self._changed:
            return
        far = max(_DEVIATIONS * sqrt(self._within), _LEAST)
        for tenant in self._changed:
            self._agencies.pop(tenant, None)
            if window := self.windows[tenant]:
                self._agencies[tenant] = _Agency.of(window, far)
        self._changed, self._news = set(), 0
        self.deals, agencies = sum(map(len, self.windows.values())), self._agencies.values()
        if not agencies:
            return
        freedom = sum(each.deals - 1 for each in agencies)
        self._within = (sum(e.squares for e in agencies) + _PRIOR_DEALS) / (freedom + _PRIOR_DEALS)
        self._mean = fmean(each.mean for each in agencies)
        self._between = (sum((e.mean - self._mean) ** 2 for e in agencies) + 1) / len(agencies)
        latest = [each.latest_distance for each in agencies]
        sides = [[each for each in latest if sign * each > 0] for sign in (1, -1)]
        many = max(_NEW_LEVEL, len(agencies) / 10)
        self._shifts = [median_low(side) for side in sides if len(side) >= many]

    def distance(self, tenant: str, value: float, slack_below: float = 0) -> float | None:
        """From the usual, if it is far from every level. A small agency leans on the others."""
        own = self._agencies.get(tenant) or _Agency(0, 0, 0, [], 0)
        weight = own.deals / self._within + 1 / self._between
        usual = (own.deals * own.mean / self._within + self._mean / self._between) / weight
        freedom = max(own.deals - 1, 0) + _POOLED_DEALS
        variance = (own.squares + _POOLED_DEALS * self._within) / freedom + 1 / weight
        far = max(_DEVIATIONS * sqrt(variance), _LEAST)
        for level in (usual, *own.other_levels, *(usual + each for each in self._shifts)):
            if -far - slack_below <= value - level <= far:
                return None
        return value - usual


class Levels:
    def __init__(self) -> None:
        self.currencies: defaultdict[str, Currency] = defaultdict(Currency)
        self.unsaved: set[tuple[str, str]] = set()  # each currency and tenant

    def judge(self, fact: Fact, created: Decimal | None) -> Suspicion | None:
        """`created` is the amount of its accrual's creation. A usual deal is learnt from."""
        if not fact.amount:
            return None
        currency, value = self.currencies[fact.currency_id], log(fact.amount)
        suspicion = None
        if currency.deals >= MIN_HISTORY:
            suspicion = _suspicion(currency, fact, value, None if fact.kind == CREATED else created)
        if fact.kind == CREATED and suspicion is None:
            self.learn(fact.currency_id, fact.tenant_id, value)
        return suspicion

    def learn(self, currency: str, tenant: str, value: float) -> None:
        self.currencies[currency].add(tenant, [value])
        self.unsaved.add((currency, tenant))

    def forget(self, currency: str, tenant: str, value: float) -> None:
        self.currencies[currency].forget(tenant, value)
        self.unsaved.add((currency, tenant))

    def summarise(self) -> None:
        for each in self.currencies.values():
            each.summarise()


def _suspicion(
    currency: Currency, fact: Fact, value: float, created: Decimal | None
) -> Suspicion | None:
    if created and currency.distance(fact.tenant_id, log(created)) is None:
        step = value - log(created)
        is_usual = _UNDER_CREATION < step < _OVER_CREATION
        return None if is_usual else Suspicion(step, "that of its accrual's creation")
    slack = _SMALL_PART if fact.kind != CREATED and not created else 0
    distance = currency.distance(fact.tenant_id, value, slack)
    return None if distance is None else Suspicion(distance, "the usual at its agency")

"""Seeded, realistic traffic of any length, in bounded memory."""

import heapq
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from random import Random
from typing import Any, NamedTuple

import msgspec

from dataflow.admin.backfill.message import Message
from dataflow.domain.facts import KINDS

Payload = dict[str, Any]

_START = datetime(2026, 1, 1, tzinfo=UTC)
_SPAN = timedelta(days=365)
_MOSCOW = timezone(timedelta(hours=3))
_ROWS_PER_TENANT = 25
# How far apart, in events, an accrual's steps and a message's copies can be. Bounds the memory.
_REACH = 2_000

# The statuses that an accrual goes through after it is created, and how often.
_LIFE_CYCLES = {
    ("Confirmed", "MoneyReceived", "Paid"): 55,
    ("Confirmed", "MoneyReceived"): 8,
    ("Confirmed",): 12,
    (): 10,
    ("Cancelled",): 7,
    ("Confirmed", "Cancelled"): 8,
}
_CANCEL_REASONS = ("DealCancelled", "DealCancelled", "DealCancelled", "Recalculated")

_encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class Traffic:
    """Iterates over `events` messages, the same ones each time. Shares are of all messages."""

    events: int
    seed: int = 0
    rows: int = 20_000
    skew: float = 2.0  # The busiest row gets rows ** (-1 / skew) of the accruals; 1 is even.
    disorder: float = 0.05  # Held back, so that later steps of the accrual can overtake it.
    duplicates: float = 0.03
    conflicts: float = 0.0  # Duplicates with another amount.
    invalid: float = 0.0
    unknown_statuses: float = 0.0

    def __post_init__(self) -> None:
        if min(self._faults) < 0 or sum(self._faults) >= 1:
            raise ValueError("The shares of faulty messages must be 0 or more, and under 1 in all.")

    @property
    def _faults(self) -> tuple[float, ...]:
        return self.duplicates, self.conflicts, self.invalid, self.unknown_statuses

    def __iter__(self) -> Iterator[Message]:
        random = Random(self.seed)
        events = self._events(random)
        recent: deque[_Event] = deque(maxlen=_REACH)
        duplicate, conflict, invalid, unknown = itertools.accumulate(self._faults)
        for _ in range(self.events):
            draw = random.random()
            if draw >= unknown or not recent:
                recent.append(next(events))
                yield recent[-1].message()
            elif draw < duplicate:
                yield random.choice(recent).message()
            elif draw < conflict:
                event = random.choice(recent)
                raised = _with_amount(event.payload, Value=event.amount + 1000)
                yield event.changed(raised, random).message()
            elif draw < invalid:
                yield _spoiled(next(events), random)
            else:
                event = random.choice(recent)
                yield event.changed(event.payload | {"ToStatus": "OnHold"}, random).message()

    def _events(self, random: Random) -> Iterator["_Event"]:
        """The steps of many accruals, interleaved without end, in the order they are delivered."""
        tick = _SPAN / max(self.events, _REACH)
        waiting: list[tuple[int, _Event]] = []
        for now in itertools.count():
            while not waiting or waiting[0][0] > now:
                due = now
                for payload in self._accrual(random, _START + now * tick):
                    late = random.randrange(_REACH) if random.random() < self.disorder else 0
                    event = _Event(_guid(random), _START + due * tick, payload)
                    heapq.heappush(waiting, (due + late, event))
                    due += random.randrange(1, _REACH // 2)
            yield heapq.heappop(waiting)[1]

    def _accrual(self, random: Random, now: datetime) -> Iterator[Payload]:
        row = int(self.rows * random.random() ** self.skew)
        # Every fifth row is the agent of the row before it, at a second agency.
        agent = row - 1 if row % 5 == 4 else row
        tenant = row % max(2, self.rows // _ROWS_PER_TENANT)
        kopecks = int(random.lognormvariate(15, 0.7))
        common = {
            "AccrualId": _guid(random),
            "AgentUserId": _known_guid(self.seed, "agent", agent),
            "TenantId": _known_guid(self.seed, "tenant", tenant),
            "DealId": _guid(random),
            "InvestorUserId": _guid(random),
            "CommissionAmount": {"Value": Decimal(f"{kopecks}e-2"), "CurrencyId": "RUB"},
            "CurrencySnapshot": {"Code": "RUB", "Rate": 1},
        }
        yield common | {"DealCompletedAt": _dotnet_time(now.astimezone(_MOSCOW))}

        (statuses,) = random.choices(list(_LIFE_CYCLES), list(_LIFE_CYCLES.values()))
        for before, after in itertools.pairwise(("Accrued", *statuses)):
            reason = random.choice(_CANCEL_REASONS) if after == "Cancelled" else None
            yield common | {"FromStatus": before, "ToStatus": after, "CancelReason": reason}


class _Event(NamedTuple):
    message_id: str
    occurred_at: datetime
    payload: Payload

    @property
    def amount(self) -> Decimal:
        return Decimal(self.payload["CommissionAmount"]["Value"])

    def changed(self, payload: Payload, random: Random) -> "_Event":
        return _Event(_guid(random), self.occurred_at, payload)

    def message(self, value: bytes | None = None) -> Message:
        accrual_id = self.payload["AccrualId"].encode()
        return Message(
            role="status" if "ToStatus" in self.payload else "created",
            key=accrual_id,
            value=value or _encode(self.payload),
            headers=[
                ("MessageId", self.message_id.encode()),
                ("OccurredAt", _dotnet_time(self.occurred_at).encode()),
                ("ContractVersion", b"1"),
                ("AggregateId", accrual_id),
                ("AggregateType", b"CommissionAccrual"),
            ],
        )


def _with_amount(payload: Payload, **fields: object) -> Payload:
    return payload | {"CommissionAmount": payload["CommissionAmount"] | fields}


def _without_offset_or_status_name(event: _Event) -> Payload:
    if "ToStatus" in event.payload:
        return event.payload | {"ToStatus": KINDS.index(event.payload["ToStatus"])}
    return event.payload | {"DealCompletedAt": event.payload["DealCompletedAt"][:19]}


_MISTAKES: tuple[Callable[[_Event], Payload], ...] = (
    lambda event: {name: value for name, value in event.payload.items() if name != "AgentUserId"},
    lambda event: event.payload | {"TenantId": "00000000-0000-0000-0000-000000000000"},
    lambda event: _with_amount(event.payload, Value=-event.amount),
    lambda event: _with_amount(event.payload, Value=str(event.amount).replace(".", ",")),
    lambda event: _with_amount(event.payload, CurrencyId=None),
    _without_offset_or_status_name,
)


def _spoiled(event: _Event, random: Random) -> Message:
    if mistake := random.choice((*_MISTAKES, None)):
        return event.message(_encode(mistake(event)))
    return event.message(_encode(event.payload)[: random.randrange(20, 300)])  # Cut short.


def _guid(random: Random) -> str:
    digits = random.randbytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


@lru_cache(maxsize=2**16)
def _known_guid(seed: int, kind: str, number: int) -> str:
    return _guid(Random(f"{seed} {kind} {number}"))


def _dotnet_time(moment: datetime) -> str:
    """The round-trip format, which has seven decimal places."""
    text = moment.isoformat(timespec="microseconds")
    return f"{text[:26]}0{text[26:]}"

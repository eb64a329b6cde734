"""From producing an event to seeing its fact, which is committed together with its row."""

import gc
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from time import monotonic, sleep

from msgspec import json

from bench.check import Failed
from bench.datasets import Dataset, Sender
from bench.ledgers import Accrual
from bench.reference import Expected, Reference
from bench.results import Figures
from bench.servers import Servers
from bench.shapes import renamed
from dataflow.admin.backfill.message import Message
from dataflow.demo.traffic import Traffic

RATE = 2_000

_OLD_ONE_IN = 7
# Looking for every fact, or without a pause, would take the processor from the product.
_WATCHED_ONE_IN, _PAUSE = 10, 0.002
_PATIENCE = 300
_VISIBLE = """
    SELECT awaited.accrual, awaited.kind
    FROM unnest(%s::text[], %s::text[]) AS awaited (accrual, kind), LATERAL (
        SELECT FROM rewards.agent_performance_facts
        WHERE accrual_id = awaited.accrual::uuid AND kind = awaited.kind
        LIMIT 1
    ) AS found
"""

Fact = tuple[str, str]

_encode = json.Encoder(decimal_format="number").encode


class LiveTraffic:
    """New accruals, and among them payments and cancellations of the `old` ones."""

    def __init__(self, servers: Servers, dataset: Dataset, old: Iterable[Accrual]) -> None:
        self.expected = Expected()  # of all that has been sent
        self._servers, self._dataset, self._old = servers, dataset, iter(old)
        self._reference = Reference(self.expected)
        self._sender = Sender(servers.kafka.brokers, dataset, {"linger.ms": 0})
        self._periods = 0

    def close(self) -> None:
        self._sender.close()

    def measure(self, seconds: float, alongside: Callable[[], object] | None = None) -> Figures:
        """Sends for `seconds`, or until `alongside`, which starts with it, has returned."""
        messages = list(self._messages(int(RATE * seconds)))
        watched = _watched(messages)
        awaited: dict[Fact, float] = {}
        origins = []
        gc.freeze()  # or our own collector's walks through the messages would count as delays

        def produce() -> float:
            began = monotonic()
            for place, message in enumerate(messages):
                if other and other.done():
                    break
                if (early := began + place / RATE - monotonic()) > 0:
                    sleep(early)
                if place in watched:
                    awaited[watched[place]] = monotonic()
                origins.append(self._sender.send(message))
            return len(origins) / (monotonic() - began)

        delays, deadline = [], monotonic() + seconds + _PATIENCE
        with self._servers.connect() as connection, ThreadPoolExecutor(2) as threads:
            other = alongside and threads.submit(alongside)
            producing = threads.submit(produce)
            while not producing.done() or awaited:
                if monotonic() > deadline:
                    raise Failed(f"{len(awaited)} facts never became visible")
                if facts := list(awaited):
                    columns = [list(column) for column in zip(*facts, strict=True)]
                    visible = connection.execute(_VISIBLE, columns).fetchall()
                    now = monotonic()
                    delays += [1000 * (now - awaited.pop(fact)) for fact in visible]
                # A long list is slow to look up, so it is looked up less often.
                sleep(_PAUSE + len(facts) * 2e-5)
        if other:
            other.result()
            if len(origins) == len(messages):
                raise Failed(f"it outlasted {seconds:g} s of traffic")

        for message, origin in zip(messages, origins, strict=False):
            self._reference.add(message.value, message.headers[0][1], *origin)
        percentiles = quantiles(delays, n=100, method="inclusive")
        return {
            "p50_ms": percentiles[49],
            "p99_ms": percentiles[98],
            "max_ms": max(delays),
            "events_per_second": producing.result(),
        }

    def _messages(self, events: int) -> Iterator[Message]:
        self._periods += 1
        new = renamed(Traffic(events, self._dataset.seed), f"live {self._periods}")
        for place, message in enumerate(new):
            old = next(self._old, None) if place % _OLD_ONE_IN == 0 else None
            yield self._ending(old, message, cancelled=place % 4 == 0) if old else message

    def _ending(self, old: Accrual, like: Message, *, cancelled: bool) -> Message:
        self._reference.created_earlier(old.id, old.amount)
        payload = {
            "AccrualId": old.id,
            "AgentUserId": old.agent,
            "TenantId": old.tenant,
            "CommissionAmount": {"Value": old.amount, "CurrencyId": "RUB"},
            "FromStatus": "Confirmed",
            "ToStatus": "Cancelled" if cancelled else "Paid",
            "CancelReason": "DealCancelled" if cancelled else None,
        }
        headers = dict(like.headers) | {"AggregateId": old.id.encode()}
        return Message("status", old.id.encode(), _encode(payload), list(headers.items()))


def _watched(messages: list[Message]) -> dict[int, Fact]:
    """Some of the messages that are the first to state their fact, by place."""
    first: dict[Fact, int] = {}
    for place, message in enumerate(messages):
        kind = json.decode(message.value).get("ToStatus", "Created")
        first.setdefault((message.key.decode(), kind), place)
    return {place: fact for fact, place in first.items() if place % _WATCHED_ONE_IN == 0}

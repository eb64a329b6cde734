"""From producing an event to seeing its fact, which is committed together with its row."""

from concurrent.futures import ThreadPoolExecutor
from statistics import quantiles
from time import monotonic, sleep
from uuid import uuid4

from msgspec import json

from bench.check import Failed
from bench.datasets import Dataset, Sender
from bench.results import Figures
from bench.servers import Servers
from bench.shapes import renamed
from dataflow.admin.backfill.message import Message
from dataflow.demo.traffic import Traffic

RATE = 2_000

# Looking for every fact, or without a pause, would take the processor from the product.
_ONE_IN, _PAUSE = 10, 0.002
_PATIENCE = 60
_VISIBLE = """
    SELECT awaited.accrual, awaited.kind
    FROM unnest(%s::text[], %s::text[]) AS awaited (accrual, kind), LATERAL (
        SELECT FROM rewards.agent_performance_facts
        WHERE accrual_id = awaited.accrual::uuid AND kind = awaited.kind
        LIMIT 1
    ) AS found
"""

Fact = tuple[str, str]


def measure(servers: Servers, dataset: Dataset, seconds: float) -> Figures:
    messages = list(renamed(Traffic(int(RATE * seconds), dataset.seed), uuid4().hex))
    watched = _watched(messages)
    sender = Sender(servers.kafka.brokers, dataset, linger_ms=0)
    awaited: dict[Fact, float] = {}

    def produce() -> float:
        began = monotonic()
        for place, message in enumerate(messages):
            if (early := began + place / RATE - monotonic()) > 0:
                sleep(early)
            if place in watched:
                awaited[watched[place]] = monotonic()
            sender.send(message)
        sender.close()
        return len(messages) / (monotonic() - began)

    delays, deadline = [], monotonic() + seconds + _PATIENCE
    with servers.connect() as connection, ThreadPoolExecutor(1) as thread:
        producing = thread.submit(produce)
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

    percentiles = quantiles(delays, n=100, method="inclusive")
    return {
        "p50_ms": percentiles[49],
        "p99_ms": percentiles[98],
        "max_ms": max(delays),
        "events_per_second": producing.result(),
    }


def _watched(messages: list[Message]) -> dict[int, Fact]:
    """Some of the messages that are the first to state their fact, by place."""
    first: dict[Fact, int] = {}
    for place, message in enumerate(messages):
        kind = json.decode(message.value).get("ToStatus", "Created")
        first.setdefault((message.key.decode(), kind), place)
    return {place: fact for fact, place in first.items() if place % _ONE_IN == 0}

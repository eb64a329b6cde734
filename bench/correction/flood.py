"""A flood of dead letters, cleared by the real corrector beside a live worker."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from time import monotonic, sleep

import psycopg
from confluent_kafka import Producer

from bench.correction.faults import KINDS, World, encode, payload
from dataflow.admin.backfill.message import DEFAULT_TOPICS
from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.child import Child
from dataflow.demo.postgres import Postgres
from dataflow.demo.sandbox import forget_own_settings
from dataflow.domain.facts import CREATED, Fact
from dataflow.errors import Fatal

_FAULTS = ("agent missing", "tenant all zeros", "amount like 1 500,50")
_PATIENCE_SECONDS = 900

_FACTS = "SELECT count(*) FROM rewards.agent_performance_facts"
_CASES = "SELECT count(*) FROM rewards.agent_performance_cases WHERE state = ANY(%s)"


def run(letters: int) -> dict[str, float]:
    """Seconds until every letter is decided, and until the ledger shows every repair."""
    forget_own_settings()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flood-")))
        folder.chmod(0o755)  # under root, PostgreSQL runs as another user
        for name in ("postgres", "kafka"):
            (folder / name).mkdir()
        url = stack.enter_context(Postgres(folder / "postgres")).url
        kafka = stack.enter_context(ApacheKafka(folder / "kafka"))
        kafka.create_topics(DEFAULT_TOPICS.created_topic, DEFAULT_TOPICS.status_topic)
        facts = _send(kafka.brokers, letters)
        database = stack.enter_context(psycopg.connect(url, autocommit=True))
        settings = {
            "REWARDS_KAFKA_BROKERS": kafka.brokers,
            "REWARDS_DATABASE_URL": url,
            "REWARDS_METRICS_ADDRESS": "off",
        }

        def launch(module: str, *options: str) -> Child:
            command = [sys.executable, "-m", "bytewax.run", module, *options]
            child = Child(command, folder / module, cwd=folder, env=os.environ | settings)
            stack.callback(child.end)
            return child

        def count(query: str, *parameters: object) -> int:
            return database.execute(query, parameters or None).fetchone()[0]

        worker = launch("dataflow.flow", "-r", "recovery", "-s", "10", "-b", "0")
        _until(worker, lambda: '"caught-up"' in worker.log.read_text())
        began, corrector = monotonic(), launch("dataflow.correction.flow")
        _until(corrector, lambda: count(_CASES, ["repaired", "applied"]) == letters)
        seconds = {"decided": monotonic() - began}
        _until(corrector, lambda: count(_CASES, ["applied"]) == letters)
        seconds["applied"] = monotonic() - began
        if count(_FACTS) != facts:
            raise Fatal("The ledger doesn't have one fact for each event.")
        return seconds


def _send(brokers: str, letters: int) -> int:
    """The bad events, and one valid fact as evidence for each. Returns how many facts in all."""
    producer = Producer({"bootstrap.servers": brokers, "queue.buffering.max.messages": 0})

    def send(fact: Fact, value: bytes) -> None:
        is_creation = fact.kind == CREATED
        topic = DEFAULT_TOPICS.created_topic if is_creation else DEFAULT_TOPICS.status_topic
        producer.produce(topic, value, fact.accrual_id.encode())

    world = World(0)
    cases = (KINDS[kind](world) for kind in cycle(_FAULTS))
    for case in islice((each for each in cases if each.siblings), letters):
        send(case.truth, case.value)
        send(case.siblings[0], encode(payload(case.siblings[0])))
    producer.flush()
    return 2 * letters


def _until(child: Child, condition: Callable[[], bool]) -> None:
    deadline = monotonic() + _PATIENCE_SECONDS
    while True:
        began = monotonic()
        if condition():
            return
        if child.poll() is not None or monotonic() > deadline:
            raise Fatal(f"The flood didn't clear: {child.log.read_text()[-500:]}")
        sleep(max(0.25, 10 * (monotonic() - began)))  # looking takes CPU from the product

"""The whole system on loopback, in a temporary folder: Kafka, PostgreSQL and the real worker."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Self
from urllib.request import ProxyHandler, build_opener

import msgspec
from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka import Message as Received

from dataflow.admin.backfill.message import DEFAULT_TOPICS, Message
from dataflow.demo.child import Child, bare_environment
from dataflow.demo.embedded_kafka import PARTITIONS, EmbeddedKafka
from dataflow.demo.ports import HOST, free_port
from dataflow.demo.postgres import Postgres
from dataflow.demo.rounds import MAX_MESSAGE_BYTES
from dataflow.errors import Fatal

# Carries a message's line in its file through to its dead letter.
LINE_HEADER = "demo.line"

_KAFKA_SECONDS = 60


def forget_own_settings() -> None:
    for name in os.environ.keys() - bare_environment().keys():
        del os.environ[name]


class Sandbox:
    """Everything that it starts ends with the `with` block.

    Entering removes the user's own settings from this process's environment, where libpq and
    the worker would find them and might reach a real deployment.
    """

    def __enter__(self) -> Self:
        forget_own_settings()
        with ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="agent-performance-demo-")
            self._folder = Path(stack.enter_context(scratch))
            self.database_url = stack.enter_context(Postgres(self._folder, fsync=False)).url
            kafka = stack.enter_context(EmbeddedKafka())
            kafka.create_topics(*DEFAULT_TOPICS.inputs, DEFAULT_TOPICS.dlq_topic)
            self._brokers = kafka.brokers
            self._stack = stack.pop_all()
        self.log = self._folder / "worker.log"
        self.corrector_log = self._folder / "corrector.log"
        self._dlq_positions = dict.fromkeys(range(PARTITIONS), 0)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def settings(self) -> dict[str, str]:
        return {"REWARDS_KAFKA_BROKERS": self._brokers, "REWARDS_DATABASE_URL": self.database_url}

    def send(self, messages: Iterable[tuple[str, int, Message]]) -> None:
        """Blocks until Kafka has every message, each on its given topic and partition."""
        refusals: list[KafkaError] = []
        producer = Producer(
            {
                "bootstrap.servers": self._brokers,
                "enable.idempotence": True,
                "message.max.bytes": 2 * MAX_MESSAGE_BYTES,
                "message.timeout.ms": _KAFKA_SECONDS * 1000,
                "queue.buffering.max.messages": 0,  # No limit.
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: refusals.append(error),
            }
        )
        with closing(producer):
            for topic, partition, message in messages:
                line = [(LINE_HEADER, b"%d" % message.line)] if message.line else []
                producer.produce(
                    topic,
                    message.value,
                    message.key,
                    partition=partition,
                    timestamp=message.timestamp_ms,
                    headers=[*message.headers, *line],
                )
            producer.flush()
        if refusals:
            raise Fatal(f"The embedded Kafka refused a message: {refusals[0].str()}")

    def catch_up(self) -> None:
        """Runs the worker until it has read the topics to their end."""
        worker = self._start_worker(REWARDS_STOP_AT_END="true", REWARDS_METRICS_ADDRESS="off")
        self.wait_for(worker)

    def go_live(self) -> tuple[Child, str]:
        """Starts a worker that keeps running. Returns it and its metrics' URL once it is live."""
        address = f"{HOST}:{free_port()}"
        url = f"http://{address}/metrics"
        worker = self._start_worker(REWARDS_METRICS_ADDRESS=address)
        worker.wait_until_ready("The worker", lambda: _is_live(url))
        return worker, url

    def start_corrector(self, *, stop_at_end: bool) -> Child:
        settings = {"REWARDS_STOP_AT_END": str(stop_at_end), "REWARDS_METRICS_ADDRESS": "off"}
        return self._start(
            ["bytewax.run", "dataflow.correction.flow"], self.corrector_log, settings
        )

    def start_console(self) -> list[str]:
        """Returns the lines that give its address and its token."""
        log = self._folder / "console.log"
        console = self._start(["dataflow.cli", "console", "--port", "0"], log, {})
        console.wait_until_ready("The console", lambda: "Token: " in log.read_text())
        lines = log.read_text().splitlines()
        return [line for line in lines if line.startswith(("Console: ", "Token: "))]

    def wait_for(self, worker: Child, name: str = "The worker") -> None:
        """Blocks until the worker exits. Raises Fatal, with its last words, if it failed."""
        worker.process.wait()
        if code := worker.poll():
            raise Fatal(f"{name} stopped with code {code}: {_last_words(worker.log)}")

    def new_dead_letters(self) -> Iterator[Received]:
        """Those written since the last call."""
        topic, positions = DEFAULT_TOPICS.dlq_topic, self._dlq_positions
        config = {"bootstrap.servers": self._brokers, "group.id": "demo", "fetch.wait.max.ms": 10}
        with closing(Consumer(config | {"auto.offset.reset": "error"})) as consumer:
            places = [TopicPartition(topic, *position) for position in positions.items()]
            ends = [consumer.get_watermark_offsets(place, _KAFKA_SECONDS)[1] for place in places]
            consumer.assign(places)
            for _ in range(sum(ends) - sum(positions.values())):
                letter = consumer.poll(_KAFKA_SECONDS)
                if letter is None or letter.error():
                    raise Fatal("The embedded Kafka has lost dead letters.")
                yield letter
        self._dlq_positions = dict(enumerate(ends))

    def _start_worker(self, **settings: str) -> Child:
        flow = ["bytewax.run", "dataflow.flow", "-r", "recovery", "-s", "10", "-b", "0"]
        return self._start(flow, self.log, settings)

    def _start(self, module: list[str], log: Path, settings: dict[str, str]) -> Child:
        command = [sys.executable, "-m", *module]
        child = Child(
            command, log, cwd=self._folder, env={**os.environ, **self.settings, **settings}
        )
        self._stack.callback(child.end)
        return child


def _last_words(log: Path) -> str:
    last = log.read_text(errors="replace").strip().rpartition("\n")[2]
    with suppress(ValueError, KeyError):
        return str(msgspec.json.decode(last, type=dict)["message"])
    return last


def _is_live(metrics_url: str) -> bool:
    direct = build_opener(ProxyHandler({}))
    with suppress(OSError), direct.open(metrics_url, timeout=5) as response:
        return b"\nrewards_perf_live 1" in response.read()
    return False

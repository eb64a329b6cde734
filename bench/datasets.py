"""Loaded topics with their expected result. Each is made once and kept in the work directory."""

import gc
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from zlib import crc32

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition
from msgspec import Struct, msgpack

from bench.reference import Expected, Reference
from bench.servers import PARTITIONS, Servers
from bench.shapes import SHAPES
from dataflow.admin.backfill.message import Message
from dataflow.errors import Fatal

INPUTS = ("created", "status")
ROLES = (*INPUTS, "corrected", "dlq")


class Loaded(Struct):
    expected: Expected


@dataclass(frozen=True)
class Dataset:
    shape: str
    events: int
    seed: int
    own_name: str = ""  # for topics that last only one run

    @property
    def name(self) -> str:
        return self.own_name or f"{self.shape}-{self.events}-seed{self.seed}"

    def topic(self, role: str) -> str:
        return f"bench.{self.name}.{role}"

    def file(self, work: Path) -> Path:
        return work / "datasets" / f"{self.name}.msgpack"

    def expected(self, work: Path) -> Expected:
        return msgpack.decode(self.file(work).read_bytes(), type=Loaded).expected

    def create_topics(self, servers: Servers) -> None:
        servers.kafka.create_topics(*map(self.topic, ROLES), partitions=PARTITIONS)


class Sender:
    """The only producer of a dataset's topics, which must be empty."""

    def __init__(self, brokers: str, dataset: Dataset, settings: Mapping[str, str | int]) -> None:
        self._ends = {role: [0] * PARTITIONS for role in INPUTS}
        self._topics = {role: dataset.topic(role) for role in INPUTS}
        self._refusals: list[KafkaError] = []
        self._producer = Producer(
            {
                "bootstrap.servers": brokers,
                "enable.idempotence": True,
                "queue.buffering.max.messages": 200_000,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._refusals.append(error),
                "log_level": 3,
                **settings,
            }
        )
        for topic in self._topics.values():
            self._producer.list_topics(topic, timeout=60)  # connects, before anything is timed

    def send(self, message: Message) -> tuple[int, int]:
        """Returns the partition and the offset that it will have."""
        topic, partition = self._topics[message.role], crc32(message.key) % PARTITIONS
        while True:
            try:
                self._producer.produce(
                    topic, message.value, message.key, partition, headers=message.headers
                )
            except BufferError:
                self._producer.poll(0.05)
            else:
                ends = self._ends[message.role]
                ends[partition] += 1
                return partition, ends[partition] - 1

    def close(self) -> None:
        """Blocks until Kafka has every message."""
        self._producer.flush()
        self._producer.close()
        if self._refusals:
            raise Fatal(f"Kafka refused a message: {self._refusals[0].str()}")


def prepare(servers: Servers, datasets: Iterable[Dataset]) -> None:
    """Loads those that aren't there yet, several at once and the longest first."""
    missing = {each for each in datasets if not each.file(servers.work).exists()}
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        loads = []
        for dataset in sorted(missing, key=lambda each: -each.events):
            servers.delete_topics(dataset.topic(""))  # of a load that was interrupted
            dataset.create_topics(servers)
            loads.append(pool.submit(_load, servers.kafka.brokers, servers.work, dataset))
        for load in loads:
            load.result()


def warm(servers: Servers, dataset: Dataset) -> None:
    """Reads it through, so that the first contestant doesn't meet a cold broker or a cold disk."""
    settings = {"group.id": "bench", "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
    with closing(Consumer({"bootstrap.servers": servers.kafka.brokers, **settings})) as consumer:
        topics = map(dataset.topic, INPUTS)
        consumer.assign([TopicPartition(name, n, 0) for name in topics for n in range(PARTITIONS)])
        left = dataset.events
        while left:
            if not (messages := consumer.consume(min(left, 200), 60)):
                raise Fatal(f"The topics of {dataset.name} lack events. Delete {servers.work}.")
            left -= len(messages)


def _load(brokers: str, work: Path, dataset: Dataset) -> None:
    print(f"Loading {dataset.name}", flush=True)
    gc.disable()  # millions of objects, and no cycles
    shape = SHAPES[dataset.shape]
    loaded = Loaded(Expected())
    reference = Reference(loaded.expected)
    sender = Sender(brokers, dataset, {"linger.ms": 100, **shape.producer})
    for message in shape.messages(dataset.events, dataset.seed):
        origin = sender.send(shape.respell(message) if shape.respell else message)
        reference.add(message.value, message.headers[0][1], *origin)
    sender.close()

    unfinished = dataset.file(work).with_suffix(".unfinished")
    unfinished.parent.mkdir(exist_ok=True)
    unfinished.write_bytes(msgpack.encode(loaded))
    unfinished.rename(dataset.file(work))

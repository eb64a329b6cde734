"""Loaded topics with their expected result. Each is made once and kept in the work directory."""

import gc
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from zlib import crc32

from confluent_kafka import KafkaError, Producer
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
    ends: dict[str, list[int]]  # of each input's partitions


@dataclass(frozen=True)
class Dataset:
    shape: str
    events: int
    seed: int
    grows: bool = False  # live traffic is appended to it, so no other scenario may use it

    @property
    def name(self) -> str:
        return f"{'live' if self.grows else self.shape}-{self.events}-seed{self.seed}"

    def topic(self, role: str) -> str:
        return f"bench.{self.name}.{role}"

    def file(self, work: Path) -> Path:
        return work / "datasets" / f"{self.name}.msgpack"

    def loaded(self, work: Path) -> Loaded:
        return msgpack.decode(self.file(work).read_bytes(), type=Loaded)


class Sender:
    def __init__(self, brokers: str, dataset: Dataset, linger_ms: int) -> None:
        self._topics = {role: dataset.topic(role) for role in INPUTS}
        self._refusals: list[KafkaError] = []
        self._producer = Producer(
            {
                "bootstrap.servers": brokers,
                "enable.idempotence": True,
                "linger.ms": linger_ms,
                "queue.buffering.max.messages": 200_000,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: self._refusals.append(error),
                "log_level": 3,
            }
        )
        for topic in self._topics.values():
            self._producer.list_topics(topic, timeout=60)  # connects, before anything is timed

    def send(self, message: Message) -> int:
        """Returns its partition."""
        topic, partition = self._topics[message.role], crc32(message.key) % PARTITIONS
        while True:
            try:
                self._producer.produce(
                    topic, message.value, message.key, partition, headers=message.headers
                )
            except BufferError:
                self._producer.poll(0.05)
            else:
                return partition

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
            servers.kafka.create_topics(*map(dataset.topic, ROLES), partitions=PARTITIONS)
            loads.append(pool.submit(_load, servers.kafka.brokers, servers.work, dataset))
        for load in loads:
            load.result()


def _load(brokers: str, work: Path, dataset: Dataset) -> None:
    print(f"Loading {dataset.name}", flush=True)
    gc.disable()  # millions of objects, and no cycles
    shape = SHAPES[dataset.shape]
    loaded = Loaded(Expected(), {role: [0] * PARTITIONS for role in INPUTS})
    reference, sender = Reference(loaded.expected), Sender(brokers, dataset, linger_ms=100)
    for message in shape.messages(dataset.events, dataset.seed):
        partition = sender.send(shape.respell(message) if shape.respell else message)
        ends = loaded.ends[message.role]
        reference.add(message.value, message.headers[0][1], partition, ends[partition])
        ends[partition] += 1
    sender.close()

    unfinished = dataset.file(work).with_suffix(".unfinished")
    unfinished.parent.mkdir(exist_ok=True)
    unfinished.write_bytes(msgpack.encode(loaded))
    unfinished.rename(dataset.file(work))

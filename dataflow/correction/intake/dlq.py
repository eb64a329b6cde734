"""Reading the DLQ: onward from stored positions, or the letters of given cases again."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from time import monotonic
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from dataflow.correction.intake.letters import Letter
from dataflow.errors import Unavailable
from dataflow.kafka import clients
from dataflow.kafka.cluster import TIMEOUT, Cluster
from dataflow.kafka.headers import headers_of
from dataflow.settings import KafkaSettings

Place = tuple[int, int]  # partition, offset

BATCH = 2_000

_TUNING = {"fetch.queue.backoff.ms": 5, "queued.max.messages.kbytes": 8_192}
_GONE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)


class Extent(NamedTuple):
    kafka_id: str  # empty where the cluster has no topic ids
    offsets: dict[int, range]  # that each partition holds


class Dlq(Cluster):
    """Its methods raise Unavailable or Fatal."""

    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self.topic = settings.dlq_topic
        self._consumer: Consumer | None = None
        self._reading: dict[int, int] = {}

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()
        self._consumer, self._reading = None, {}

    def extent(self) -> Extent:
        metadata = self._metadata()
        if self.topic not in metadata.topics:
            return Extent("", {})
        has_ids = metadata.controller_id in metadata.brokers
        kafka_id = str(self._describe([self.topic])[self.topic].topic_id) if has_ids else ""
        keys = [(self.topic, partition) for partition in metadata.topics[self.topic].partitions]
        starts, ends = self.starts(keys), self.ends(keys)
        return Extent(kafka_id, {key[1]: range(starts[key], ends[key]) for key in keys})

    def read(self, positions: dict[int, int], wait: float) -> tuple[list[Letter], dict[int, int]]:
        """Some letters from `positions` on, and the positions after them."""
        self._consumer = self._consumer or clients.consumer(self.settings, _TUNING)
        if positions != self._reading:
            self._consumer.assign([TopicPartition(self.topic, *at) for at in positions.items()])
        letters, after, self._reading = [], positions.copy(), {}
        for event in self._consumer.consume(BATCH, wait):
            partition, offset = event.partition() or 0, event.offset() or 0
            if self._is_letter(event):
                letters.append(_letter(event))
                offset += 1
            after[partition] = max(after[partition], offset)
        self._reading = after.copy()
        return letters, after

    def fetch(self, places: Iterable[Place]) -> dict[Place, Letter]:
        """The letters at those places, unless they have expired."""
        places = set(places)
        held = self.extent().offsets if places else {}
        wanted: defaultdict[int, list[int]] = defaultdict(list)
        for partition, offset in sorted(places, reverse=True):
            if offset in held.get(partition, ()):
                wanted[partition].append(offset)
        found: dict[Place, Letter] = {}
        with closing(Dlq(self.settings)) as reader:
            positions: dict[int, int] = {}
            moved_at = monotonic()
            while wanted:
                # Reading through a short gap is quicker than asking the broker anew.
                if any(left[-1] - positions.get(p, -BATCH) >= BATCH for p, left in wanted.items()):
                    positions = {partition: left[-1] for partition, left in wanted.items()}
                letters, after = reader.read(positions, 0.02)
                if after != positions:
                    positions, moved_at = after, monotonic()
                elif monotonic() - moved_at > 2 * TIMEOUT:
                    raise Unavailable("kafka", f"topic {self.topic}: no answer")
                found |= {at: e for e in letters if (at := (e.partition, e.offset)) in places}
                for partition, left in list(wanted.items()):
                    while left and left[-1] < positions[partition]:
                        left.pop()
                    if not left:
                        del wanted[partition]
        return found

    def _is_letter(self, event: Message) -> bool:
        """Otherwise it is the end of a partition, which says where that is."""
        error = event.error()
        if error is None or error.code() == KafkaError._PARTITION_EOF:
            return error is None
        if error.code() in _GONE:
            raise Unavailable("kafka", f"topic {self.topic} no longer has the offset being read")
        raise clients.translate(error, f"topic {self.topic}")


def _letter(message: Message) -> Letter:
    place = message.partition() or 0, message.offset() or 0
    headers = dict(headers_of([message])[0] or ())
    return Letter(*place, message.timestamp()[1], message.key(), message.value(), headers)

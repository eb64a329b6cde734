"""Reading the DLQ: onward from stored positions, or the letters of given cases again."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from time import monotonic
from typing import NamedTuple

from confluent_kafka import Message

from dataflow.correction.intake.letters import Letter
from dataflow.errors import Unavailable
from dataflow.kafka import reader
from dataflow.kafka.cluster import TIMEOUT, Cluster
from dataflow.kafka.headers import headers_of
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import queries
from dataflow.telemetry.logs import log

Place = tuple[int, int]  # partition, offset

BATCH = 2_000


class Extent(NamedTuple):
    kafka_id: str  # empty where the cluster has no topic ids
    offsets: dict[int, range]  # that each partition holds


class Dlq(Cluster):
    """Its methods raise Unavailable or Fatal."""

    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self.topic = settings.dlq_topic
        self._reader: reader.Reader | None = None
        self._stored: dict[int, reader.Place] = {}

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def extent(self) -> Extent:
        topic = self.topics([self.topic]).get(self.topic)
        return Extent(topic.kafka_id, self.held(self.topic, topic)) if topic else Extent("", {})

    def load_positions(self, connection: Connection, kafka_id: str) -> dict[int, int]:
        """How far each partition has been filed. `read` checks the letter before each position."""
        rows = queries.dlq_places(connection, topic=self.topic, kafka_id=kafka_id)
        self._stored = {partition: reader.Place(at, tuple(last)) for partition, at, last in rows}
        return {partition: place.offset for partition, place in self._stored.items()}

    def store_positions(self, connection: Connection, kafka_id: str) -> None:
        """Those after the last `read`, in one transaction with the cases that they cover."""
        assert self._reader is not None
        log_id = {"topic": self.topic, "kafka_id": kafka_id}
        moved = [
            log_id | {"partition": partition, "position": at.offset, "last_read": [*at.last_read]}
            for partition, at in self._reader.places.items()
            if at != self._stored.get(partition)
        ]
        queries.set_dlq_place(connection, moved)

    def read(self, positions: dict[int, int], wait: float) -> tuple[list[Letter], dict[int, int]]:
        """Some letters from `positions` on, and the positions after them.

        A partition that has diverged goes back to its start. No letter gets a second case.
        """
        self._reader = self._reader or reader.Reader(self, self.topic, refuse_holes=False)
        if positions != self._positions():
            known = {
                (p, at.offset): at
                for p, at in (*self._reader.places.items(), *self._stored.items())
                if at.last_read
            }
            self._reader.assign(
                {p: known.get((p, at), reader.Place(at)) for p, at in positions.items()}
            )
        try:
            messages, _ = self._reader.read(BATCH, wait)
        except reader.LogChanged as change:
            partition, key = change.partition, (self.topic, change.partition)
            start = self.starts([key])[key]
            if (expired := start - positions[partition]) > 0:
                log.warning("dlq-gap", partition=partition, expired_unread=expired)
            else:
                log.warning("log-diverged", topic=self.topic, partitions=[partition])
            self._reader.assign(self._reader.places | {partition: reader.Place(start)})
            messages = []
        return list(map(_letter, messages)), self._positions()

    def fetch(self, places: Iterable[Place]) -> dict[Place, Letter]:
        """The letters at those places, unless they have expired."""
        places = set(places)
        held = self.extent().offsets if places else {}
        wanted: defaultdict[int, list[int]] = defaultdict(list)
        for partition, offset in sorted(places, reverse=True):
            if offset in held.get(partition, ()):
                wanted[partition].append(offset)
        found: dict[Place, Letter] = {}
        with closing(Dlq(self.settings)) as dlq:
            positions: dict[int, int] = {}
            moved_at = monotonic()
            while wanted:
                # Reading through a short gap is quicker than asking the broker anew.
                if any(left[-1] - positions.get(p, -BATCH) >= BATCH for p, left in wanted.items()):
                    positions = {partition: left[-1] for partition, left in wanted.items()}
                letters, after = dlq.read(positions, 0.02)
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

    def _positions(self) -> dict[int, int]:
        places = self._reader.places if self._reader else {}
        return {partition: place.offset for partition, place in places.items()}


def _letter(message: Message) -> Letter:
    place = message.partition() or 0, message.offset() or 0
    headers = dict(headers_of([message])[0] or ())
    return Letter(*place, message.timestamp()[1], message.key(), message.value(), headers)

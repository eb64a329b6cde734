"""Reading one topic onward, without ever passing over a message unnoticed."""

from collections.abc import Iterator, Mapping
from time import monotonic
from typing import NamedTuple

from confluent_kafka import KafkaError, Message, TopicPartition

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.kafka import clients
from dataflow.kafka.cluster import TIMEOUT, Cluster
from dataflow.kafka.probe import Fingerprint, Probe, fingerprint
from dataflow.telemetry import logs

_TUNING = {
    # The default, a second's pause whenever the queue is full, nearly halves our rate.
    "fetch.queue.backoff.ms": 5,
    "queued.max.messages.kbytes": 8_192,
}
_GONE = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)
_POLICY_SECONDS = 60


class Place(NamedTuple):
    offset: int  # the next to read
    last_read: Fingerprint = ()
    settled_to: int = 0  # what is missing before this was read earlier, or has been given up


class LogChanged(Stale):
    """The offset that was being read has expired, or the log isn't the one that was read."""

    def __init__(self, topic: str, partition: int) -> None:
        super().__init__(f"{topic} partition {partition} no longer has what we were reading")
        self.partition = partition


class Compacted(Fatal):
    def __init__(self, topic: str, partition: int, hole: range) -> None:
        super().__init__(
            f"Compaction removed events from Kafka before they were read: {topic} partition "
            f"{partition}, among offsets {hole[0]} to {hole[-1]}. Set the topic's cleanup.policy "
            "to delete. To go on without them, run `agent-performance accept-gap`."
        )


class Reader:
    """A log can be replaced only while we aren't connected to its broker. So after `assign`, and
    after each lost connection, it reads the last message again and compares it before it goes on.
    """

    def __init__(self, cluster: Cluster, topic: str, *, refuse_holes: bool = True) -> None:
        self.places: dict[int, Place] = {}
        self._cluster, self._topic = cluster, topic
        self._probe = Probe(cluster)
        self._consumer = clients.consumer(cluster.settings, _TUNING, on_error=self._interrupt)
        self._interrupted = False
        self._unchecked: set[int] = set()
        self._gone: int | None = None
        self._holes_harmless_until = 0.0 if refuse_holes else float("inf")

    def close(self) -> None:
        self._consumer.close()
        self._probe.close()

    def assign(self, places: Mapping[int, Place]) -> None:
        self.places, self._interrupted, self._gone = {}, False, None
        self._consumer.unassign()
        wanted = []
        for partition, place in places.items():
            is_behind = bool(place.last_read) and place.last_read[0] < place.offset
            self.places[partition] = place if is_behind else place._replace(last_read=())
            offset = place.last_read[0] if is_behind else place.offset
            wanted.append(TopicPartition(self._topic, partition, offset))
        self._unchecked = {partition for partition, at in self.places.items() if at.last_read}
        self._consumer.assign(wanted)

    def read(self, most: int, wait: float = 0) -> tuple[list[Message], dict[int, bool]]:
        """Some messages; and each partition that was heard from, with whether it is at its end.

        `places` is then past them. Raises LogChanged, Compacted or Fatal, and sits out an outage.
        """
        try:
            if self._gone is not None:
                self._judge_refusal(self._gone)
            if self._interrupted:
                self.assign(self.places)
            return self._advance(self._consumer.consume(most, wait))
        except Unavailable as problem:
            _report(problem)
            self._interrupt()
            return [], {}

    def read_to(self, ends: Mapping[int, int]) -> Iterator[list[Message]]:
        """Batches, until each partition has been read that far. Raises Unavailable too."""
        heard_at = monotonic()
        while any(place.offset < ends[partition] for partition, place in self.places.items()):
            messages, heard = self.read(2_000, 0.02)
            if heard:
                yield messages
                heard_at = monotonic()
            elif monotonic() - heard_at > 2 * TIMEOUT:
                raise Unavailable("kafka", f"topic {self._topic}: no answer")

    def holes(
        self, messages: list[Message], before: Mapping[int, Place]
    ) -> list[tuple[int, range]]:
        """The unsettled offsets, between `before` and `places`, that gave us no message."""
        if len(messages) == sum(at.offset - before[p].offset for p, at in self.places.items()):
            return []
        expected = {p: max(place.offset, place.settled_to) for p, place in before.items()}
        seen = [(message.partition() or 0, message.offset() or 0) for message in messages]
        holes = []
        for partition, offset in [*seen, *((p, at.offset) for p, at in self.places.items())]:
            if offset > expected[partition]:
                holes.append((partition, range(expected[partition], offset)))
            expected[partition] = max(expected[partition], offset + 1)
        return holes

    def _interrupt(self, _: KafkaError | None = None) -> None:
        self._interrupted = True

    def _judge_refusal(self, partition: int) -> None:
        """Kafka has refused an offset. That may be one of an earlier assignment."""
        key, place = (self._topic, partition), self.places[partition]
        is_held = self._cluster.starts([key])[key] <= place.offset <= self._cluster.tips([key])[key]
        if not is_held or self._probe.diverged({key: place.last_read}):
            raise LogChanged(self._topic, partition)
        self._interrupt()

    def _advance(self, events: list[Message]) -> tuple[list[Message], dict[int, bool]]:
        if self._unchecked and not self._interrupted:
            events = [event for event in events if not self._is_check(event)]
        if self._interrupted or not events:
            return [], {}
        messages = events
        if any(map(Message.error, events)):
            events = [event for event in events if self._marks_position(event)]
            messages = [event for event in events if event.error() is None]
        last_events = _last_of_each(events)
        last_messages = last_events if messages is events else _last_of_each(messages)

        before, self.places = self.places, self.places.copy()
        for partition, event in last_events.items():
            place, last = before[partition], last_messages.get(partition)
            # The end of a partition says where it is: markers and aborted batches may come before.
            offset = max(place.offset, (event.offset() or 0) + (event.error() is None))
            last_read = place.last_read if last is None else fingerprint(last)
            self.places[partition] = Place(offset, last_read, place.settled_to)
        try:
            self._refuse_holes(messages, before)
        except Unavailable:
            self.places = before
            raise
        return messages, {p: event.error() is not None for p, event in last_events.items()}

    def _is_check(self, event: Message) -> bool:
        """Whether this is the message that was asked for only to be compared."""
        partition, error = event.partition() or 0, event.error()
        if partition not in self._unchecked or (error and not _is_about_offset(error)):
            return False
        self._unchecked.remove(partition)
        place = self.places[partition]
        if error or fingerprint(event) != place.last_read:
            if self._probe.diverged({(self._topic, partition): place.last_read}):
                raise LogChanged(self._topic, partition)
            self.places[partition] = place._replace(last_read=())  # it has been removed
            self._interrupt()
        return True

    def _marks_position(self, event: Message) -> bool:
        """Whether this is a message or the end of a partition. Deals with it if it is neither."""
        error = event.error()
        if error is None or error.code() == KafkaError._PARTITION_EOF:
            return True
        if error.code() in _GONE:
            self._gone = event.partition() or 0  # the messages before it are still good
        elif isinstance(problem := clients.translate(error, f"topic {self._topic}"), Fatal):
            raise problem
        else:
            _report(problem)  # librdkafka tries again
        return False

    def _refuse_holes(self, messages: list[Message], before: Mapping[int, Place]) -> None:
        """Whatever the policy says: it may be hidden from us, or have been changed since."""
        if monotonic() < self._holes_harmless_until or not (holes := self.holes(messages, before)):
            return
        compacted = self._cluster.is_compacted(self._topic)
        for partition, hole in holes if compacted else holes[:1]:
            if not self._probe.is_filled((self._topic, partition), hole):
                raise Compacted(self._topic, partition, hole)
        if not compacted:  # its producer uses transactions, and each look costs a round trip
            self._holes_harmless_until = monotonic() + _POLICY_SECONDS


def _last_of_each(events: list[Message]) -> dict[int, Message]:
    return dict(zip(map(Message.partition, events), events, strict=True))  # type: ignore[arg-type]


def _is_about_offset(error: KafkaError) -> bool:
    return error.code() in (KafkaError._PARTITION_EOF, *_GONE)


def _report(problem: Unavailable) -> None:
    if logs.allows("fetch-failed"):
        logs.log.warning("fetch-failed", cause=problem.cause)

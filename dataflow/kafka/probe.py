"""Looking at single offsets: is the message that we read still there, and is anything there?"""

from collections.abc import Mapping
from hashlib import blake2b
from time import monotonic, sleep

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from dataflow.errors import Unavailable
from dataflow.kafka import clients
from dataflow.kafka.cluster import TIMEOUT, Cluster, PartitionKey

# A message's offset, leader epoch and digest. Empty where there is no message to remember.
Fingerprint = tuple[int, ...]

_ONE_BATCH_AT_A_TIME = {
    "isolation.level": "read_uncommitted",
    "max.partition.fetch.bytes": 1,
    "queued.min.messages": 1,
    "fetch.queue.backoff.ms": 1,
    "fetch.wait.max.ms": 10,
}
_NOTHING_THERE = (KafkaError._PARTITION_EOF, KafkaError._AUTO_OFFSET_RESET)


def fingerprint(message: Message) -> Fingerprint:
    """The epoch alone won't do: a broker restored from an older disk uses it a second time."""
    content = b"%d %b %b" % (message.timestamp()[1], message.key() or b"", message.value() or b"")
    digest = int.from_bytes(blake2b(content, digest_size=7).digest(), "big")
    return message.offset() or 0, message.leader_epoch() or 0, digest


def key_of(message: Message) -> PartitionKey:
    return message.topic() or "", message.partition() or 0


class Probe:
    """For one thread. Its methods block for some seconds, and raise Unavailable or Fatal."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._consumer: Consumer | None = None

    def close(self) -> None:
        if self._consumer is not None:
            self._consumer.close()
        self._consumer = None

    def first_messages(self, offsets: Mapping[PartitionKey, int]) -> dict[PartitionKey, Message]:
        """The first at or after each offset, where there is one."""
        if not offsets:
            return {}
        consumer, found, unanswered = self._assigned(offsets), {}, set(offsets)
        try:
            while unanswered:
                message = consumer.poll(TIMEOUT)
                if message is None:
                    raise Unavailable("kafka", "no answer to a fetch")
                is_message, key = _is_message(message), key_of(message)
                if key in unanswered:
                    unanswered.remove(key)
                    # A reply holds one partition's batch, so this one must make way for the others.
                    consumer.incremental_unassign([TopicPartition(*key)])
                    if is_message:
                        found[key] = message
        finally:
            consumer.unassign()
        return found

    def diverged(self, read: Mapping[PartitionKey, Fingerprint]) -> set[PartitionKey]:
        """The partitions that end before the message that was read, or have another in its place.

        A message that retention or compaction has removed proves nothing.
        """
        offsets = {key: last[0] for key, last in read.items() if last}
        if not offsets:
            return set()
        starts, tips = self._cluster.starts(offsets), self._cluster.tips(offsets)
        diverged = {key for key, offset in offsets.items() if offset >= tips[key]}
        held = {key: at for key, at in offsets.items() if starts[key] <= at < tips[key]}
        found = self.first_messages(held)
        for key, offset in held.items():
            if key in found and found[key].offset() == offset:
                if fingerprint(found[key]) != read[key]:
                    diverged.add(key)
            elif self.is_filled(key, range(offset, offset + 1)):
                diverged.add(key)
        return diverged

    def is_filled(self, key: PartitionKey, offsets: range) -> bool:
        """Whether each offset holds something, if only a marker or an aborted message."""
        # One poll may pass two markers if the thread is paused in it, so a "no" is asked again.
        for _ in range(3):
            if self._walk(key, offsets):
                return True
            self.close()
        return False

    def _walk(self, key: PartitionKey, offsets: range) -> bool:
        """The client never hands a marker over, but its position moves as it passes one."""
        consumer = self._assigned({key: offsets.start})
        try:
            for expected in offsets:
                at, deadline = -1, monotonic() + TIMEOUT
                while at < expected:
                    if (message := consumer.poll(0)) is not None:
                        at = (message.offset() or 0) if _is_message(message) else offsets.stop
                    elif (at := consumer.position([TopicPartition(*key)])[0].offset - 1) < expected:
                        if monotonic() > deadline:
                            raise Unavailable("kafka", "no answer to a fetch")
                        sleep(0.001)
                if at > expected:
                    return False
        finally:
            consumer.unassign()
        return True

    def _assigned(self, offsets: Mapping[PartitionKey, int]) -> Consumer:
        if self._consumer is None:
            self._consumer = clients.consumer(self._cluster.settings, {}, _ONE_BATCH_AT_A_TIME)
        self._consumer.assign([TopicPartition(*key, offset) for key, offset in offsets.items()])
        return self._consumer


def _is_message(event: Message) -> bool:
    if (error := event.error()) and error.code() not in _NOTHING_THERE:
        raise clients.translate(error, f"topic {event.topic()}")
    return error is None

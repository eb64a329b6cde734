"""A test's own topics and consumer group, used as the producer and an operator would use them."""

import secrets
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from tests.support.waiting import PATIENCE_SECONDS, wait_for

# A broker that has just come back, or a topic just made, has no leaders for a moment.
_patient = retry(
    retry=retry_if_exception_type(KafkaException),
    stop=stop_after_delay(PATIENCE_SECONDS),
    wait=wait_fixed(0.1),
    reraise=True,
)


class Message(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    headers: list | None = None
    partition: int = -1  # Chosen by the key.


class Origin(NamedTuple):
    topic: str
    partition: int
    offset: int


class DeadLetter(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: list

    def note(self, name):
        """The text of the header `dlq.<name>`, or None."""
        value = dict(self.headers).get(f"dlq.{name}")
        return None if value is None else value.decode()

    @property
    def original_headers(self):
        return [(name, value) for name, value in self.headers if not name.startswith("dlq.")]

    @property
    def origin(self):
        return Origin(self.note("topic"), int(self.note("partition")), int(self.note("offset")))


class Topics:
    """Makes the producer's two topics. The other two are the product's to make."""

    def __init__(self, kafka):
        self.kafka = kafka
        prefix = f"test-{secrets.token_hex(6)}"
        self.created, self.status, self.corrected, self.dlq, self.group = (
            f"{prefix}.{role}" for role in ("created", "status", "corrected", "dlq", "group")
        )

    def __enter__(self):
        self.kafka.create_topics(self.created, self.status)
        self._producer = self.producer()
        # It never subscribes, so it reads and sets the group's offsets without joining it.
        self._observer = self._consumer()
        return self

    def __exit__(self, *_):
        self._observer.close()
        self._producer.purge()
        self._producer.close()

    @property
    def settings(self):
        return {
            "REWARDS_KAFKA_BROKERS": self.kafka.brokers,
            "REWARDS_CREATED_TOPIC": self.created,
            "REWARDS_STATUS_TOPIC": self.status,
            "REWARDS_CORRECTED_TOPIC": self.corrected,
            "REWARDS_DLQ_TOPIC": self.dlq,
            "REWARDS_CONSUMER_GROUP": self.group,
        }

    def producer(self, config=None):
        own = {"enable.idempotence": True, "message.max.bytes": 10_000_000, "linger.ms": 1}
        own["max.in.flight"] = 1  # or a first batch, refused by a new leader, may be overtaken
        return Producer(self._client_config | own | (config or {}))

    def reconnect(self):
        """Send through a new producer. The old one remembers a log that has been replaced."""
        self._producer.close()
        self._producer = self.producer()

    def message(self, event, *, topic=None, headers=None, partition=-1, **fields):
        """The event on the topic for its kind, keyed by accrual. `fields` change its payload."""
        topic = topic or (self.created if event.kind == "Created" else self.status)
        return Message(
            topic, event.value(**fields), str(event.accrual).encode(), headers, partition
        )

    def send(self, *items, timestamp=0):
        """Sends `Event`s and `Message`s, and returns their `Origin`s once all are acknowledged."""
        reports = {}
        for number, item in enumerate(items):
            message = item if isinstance(item, Message) else self.message(item)
            self._producer.produce(
                **message._asdict(),
                timestamp=timestamp,
                on_delivery=lambda *report, number=number: reports.update({number: report}),
            )
        assert self._producer.flush(PATIENCE_SECONDS) == 0
        assert [error for error, _ in reports.values() if error] == []
        sent = [reports[number][1] for number in range(len(items))]
        return [Origin(each.topic(), each.partition(), each.offset()) for each in sent]

    @_patient
    def names(self):
        """Every topic on the broker."""
        return set(self._observer.list_topics(timeout=PATIENCE_SECONDS).topics)

    @_patient
    def ends(self, *topics):
        """`{(topic, partition): end offset}` of the partitions in use; by default, the inputs'."""
        ends = {
            (each.topic, each.partition): self._observer.get_watermark_offsets(
                each, timeout=PATIENCE_SECONDS
            )[1]
            for each in self._partitions(*topics)
        }
        return {partition: end for partition, end in ends.items() if end}

    @_patient
    def group_offsets(self):
        """`{(topic, partition): offset}` as a lag tool sees the group, where above 0."""
        found = self._observer.committed(self._partitions(), timeout=PATIENCE_SECONDS)
        return {(each.topic, each.partition): each.offset for each in found if each.offset > 0}

    @_patient
    def set_group_offsets(self, offsets):
        partitions = [TopicPartition(*partition, offset) for partition, offset in offsets.items()]
        self._observer.commit(offsets=partitions, asynchronous=False)

    def dead_letters(self):
        """All that the DLQ holds now."""
        ends, letters = self.ends(self.dlq), []
        if not ends:
            return []

        def read_them_all():
            while (message := consumer.poll(0)) is not None:  # An empty one is false.
                assert message.error() is None
                letters.append(DeadLetter(message.key(), message.value(), message.headers()))
            return len(letters) >= sum(ends.values())

        with closing(self._consumer()) as consumer:
            consumer.assign([TopicPartition(*partition, 0) for partition in ends])
            wait_for(read_them_all, "the DLQ's messages")
        return letters

    def dead_letter(self, origin):
        [letter] = [letter for letter in self.dead_letters() if letter.origin == origin]
        return letter

    def _partitions(self, *topics):
        known = self._observer.list_topics(timeout=PATIENCE_SECONDS).topics
        return [
            TopicPartition(topic, partition)
            for topic in topics or (self.created, self.status, self.corrected)
            if topic in known
            for partition in known[topic].partitions
        ]

    @property
    def _client_config(self):
        return {"bootstrap.servers": self.kafka.brokers, "log_level": 2}

    def _consumer(self):
        own = {
            "group.id": self.group,
            "enable.auto.commit": False,
            "isolation.level": "read_uncommitted",  # So that an end is the log's real end.
            "fetch.wait.max.ms": 10,
        }
        return Consumer(self._client_config | own)

"""A plain confluent-kafka consumer of the job's topics."""

import gc
from collections.abc import Iterator

from confluent_kafka import Consumer, TopicPartition

from bench.peers import job
from bench.peers.facts import Line, decode, line


class Reader:
    def __init__(self) -> None:
        gc.disable()  # nothing here makes a cycle
        self._consumer = Consumer(
            {
                "bootstrap.servers": job.BROKERS,
                "group.id": job.GROUP,
                "auto.offset.reset": "earliest",
                "enable.auto.offset.store": False,
                **job.CONSUMER_TUNING,
            }
        )
        self._topics = {number: name for name, number in job.TOPIC_NUMBERS.items()}
        self._consumer.subscribe(list(job.TOPIC_NUMBERS))

    def batches(self) -> Iterator[list[Line]]:
        left, numbers = job.EVENTS, job.TOPIC_NUMBERS
        while left:
            messages = self._consumer.consume(min(left, 5_000), 0.1)
            left -= len(messages)
            yield [
                line(decode(m.value()), m.headers(), numbers[m.topic()], m.partition(), m.offset())
                for m in messages
            ]

    def committed(self, lines: list[Line]) -> None:
        """Lets the group's offsets move past these lines, which are in the order of reading."""
        last = {each[10:12]: each[12] for each in lines}
        self._consumer.store_offsets(
            offsets=[
                TopicPartition(self._topics[number], partition, offset + 1)
                for (number, partition), offset in last.items()
            ]
        )

    def close(self) -> None:
        self._consumer.close()

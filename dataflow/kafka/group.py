"""The consumer group's offsets. We never join the group."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from dataflow.kafka import clients
from dataflow.kafka.cluster import TIMEOUT, PartitionKey
from dataflow.settings import KafkaSettings


class Group:
    """Every method blocks for a few seconds at most, and raises Unavailable or Fatal."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._subject = f"group {settings.consumer_group}"
        self._settings = settings

    @cached_property
    def _consumer(self) -> Consumer:
        """Not the admin client, which can abort the process if a coordinator goes down."""
        return clients.consumer(self._settings, {"session.timeout.ms": TIMEOUT * 1000})

    def offsets(self, partitions: Iterable[PartitionKey]) -> dict[PartitionKey, int]:
        """Of those partitions where the group has committed one."""
        asked = [TopicPartition(*key) for key in partitions]
        found = self._ask(self._consumer.committed, asked, timeout=2 * TIMEOUT)
        return {(each.topic, each.partition): each.offset for each in found if each.offset >= 0}

    def set_offsets(self, offsets: dict[PartitionKey, int]) -> None:
        wanted = [TopicPartition(*key, offset) for key, offset in offsets.items()]
        self._ask(self._consumer.commit, offsets=wanted, asynchronous=False)

    def _ask(self, request: Any, *args: Any, **kwargs: Any) -> list[TopicPartition]:
        try:
            found: list[TopicPartition] = clients.ask(self._subject, request, *args, **kwargs)
        finally:
            refusal = self._consumer.poll(0)  # the coordinator's refusal comes this way
            if refusal and (error := refusal.error()):
                raise clients.translate(error, self._subject)
        for partition in found:
            if partition.error:
                raise clients.translate(partition.error, self._subject)
        return found

"""librdkafka's built-in cluster: the real Kafka protocol on loopback, with nothing to install."""

from typing import Self

from confluent_kafka import Producer

# What the cluster gives every topic, and keeps of each partition. Neither can be changed.
PARTITIONS = 4
PARTITION_BYTES = 5 * 1024 * 1024


class EmbeddedKafka:
    """`with EmbeddedKafka() as kafka:` serves at `kafka.brokers`, from a thread of this process.

    Past `PARTITION_BYTES` it silently drops a partition's oldest messages. It has no controller,
    so admin requests only time out, and it makes a topic when a client first asks about it.
    """

    def __enter__(self) -> Self:
        # The cluster lives as long as the client that asked for it. Level 4 hides its greeting.
        self._host = Producer({"test.mock.num.brokers": 1, "log_level": 4})
        (broker,) = self._host.list_topics(timeout=30).brokers.values()
        self.brokers = f"{broker.host}:{broker.port}"
        return self

    def __exit__(self, *_: object) -> None:
        self._host.close()

    def create_topics(self, *names: str) -> None:
        for name in names:
            self._host.list_topics(name, timeout=30)

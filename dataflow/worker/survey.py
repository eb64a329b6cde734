"""Comparing the positions in PostgreSQL with what Kafka holds now."""

from typing import NamedTuple

from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster
from dataflow.store import positions
from dataflow.store.connection import Connection
from dataflow.store.positions import Position
from dataflow.store.sql import queries


class Partition(NamedTuple):
    stored: Position
    start: int  # the first offset that Kafka still has

    @property
    def gap(self) -> range:
        """The offsets that expired before we had read them."""
        return range(self.stored.position, self.start)

    def opening(self, *, replay: bool) -> Position:
        offset = max(self.start, 0 if replay else self.stored.replay_position)
        return self.stored._replace(
            position=max(self.stored.position, offset), replay_position=offset
        )

    def describe_gap(self) -> str:
        topic, partition = self.stored.key
        return f"{topic} partition {partition}, offsets {self.gap[0]} to {self.gap[-1]}"


def survey(connection: Connection, cluster: Cluster) -> list[Partition]:
    """Every partition of the input topics. Topics that are new to us get their numbers.

    The caller holds the writer's lock, in a transaction that goes on to store the positions.
    """
    stored = positions.current(connection, cluster.settings.inputs)
    topics = cluster.inputs(identified=any(position.kafka_id for position in stored))
    keys = [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]
    starts, ends = cluster.starts(keys), cluster.ends(keys)

    found = []
    for name, topic in topics.items():
        known = {p.partition: p for p in stored if (p.topic, p.kafka_id) == (name, topic.kafka_id)}
        shrunk = [p for p in known.values() if p.position > ends.get(p.key, -1)]
        if known and not shrunk:
            number = known[0].topic_number
        else:
            # Offsets will be used a second time, so origins need a number of their own.
            number = queries.add_topic(connection, name=name, kafka_id=topic.kafka_id)
        if shrunk and not topic.kafka_id:
            known = {}  # made again, for all that we can tell
        for partition in range(topic.partitions):
            start, before = starts[name, partition], known.get(partition)
            offsets = (0, 0, 0) if before is None else before[-3:]
            if before in shrunk:
                offsets = (start, start, start)  # the broker lost the end of this log
            position = Position(name, topic.kafka_id, number, partition, *offsets)
            found.append(Partition(position, start))
    return found


def accept_gaps(connection: Connection, partitions: list[Partition], accepted_by: str) -> None:
    for partition in partitions:
        if partition.gap:
            queries.add_gap(
                connection,
                topic_number=partition.stored.topic_number,
                partition=partition.stored.partition,
                first_offset=partition.gap[0],
                last_offset=partition.gap[-1],
                accepted_by=accepted_by,
            )


def refuse_gaps(partitions: list[Partition]) -> None:
    if gaps := [partition.describe_gap() for partition in partitions if partition.gap]:
        raise Fatal(
            f"Events expired in Kafka before they were read: {'; '.join(gaps)}. No row was "
            "touched. To go on without them, run `agent-performance accept-gap`."
        )

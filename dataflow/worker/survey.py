"""Comparing the positions in PostgreSQL with what Kafka holds now."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster, PartitionKey, Topic
from dataflow.kafka.probe import Probe, fingerprint
from dataflow.kafka.reader import Place, Reader
from dataflow.store import positions
from dataflow.store.connection import Connection
from dataflow.store.positions import Position
from dataflow.store.sql import queries
from dataflow.telemetry.logs import log


class Partition(NamedTuple):
    stored: Position
    start: int  # the first offset that Kafka still has
    compacted_to: int = 0  # past the last unread offset that compaction has removed

    @property
    def gap(self) -> range:
        """The unread offsets that have expired, or among which compaction has removed some."""
        return range(self.stored.position, max(self.start, self.compacted_to))

    def opening(self, *, replay: bool) -> Position:
        offset = max(self.start, 0 if replay else self.stored.replay_position)
        return self.stored._replace(
            position=max(self.stored.position, offset),
            replay_position=offset,
            accepted_to=max(self.stored.accepted_to, self.compacted_to),
        )

    def describe_gap(self) -> str:
        topic, partition = self.stored.key
        among = "among " if self.compacted_to else ""
        return f"{topic} partition {partition}, {among}offsets {self.gap[0]} to {self.gap[-1]}"


def place(position: Position) -> Place:
    """What to assign to a reader."""
    settled_to = max(position.position, position.accepted_to)
    return Place(position.replay_position, position.last_read, settled_to)


def survey(connection: Connection, cluster: Cluster) -> list[Partition]:
    """Every partition of the input topics. Topics that are new to us get their numbers.

    The caller holds the lease, in a transaction that goes on to store the positions.
    """
    stored = positions.current(connection, cluster.settings.inputs)
    topics = cluster.inputs(identified=any(position.kafka_id for position in stored))
    starts, tips = cluster.starts(_keys(topics)), cluster.tips(_keys(topics))
    held = {key: range(start, tips[key]) for key, start in starts.items()}
    kept = {each.key for each in intact(cluster, topics, stored)}
    found = []
    for name, topic in topics.items():
        before = [position for position in stored if position.topic == name]
        found += _carry_over(connection, name, topic, before, kept, held)

    # A position that an earlier release stored has no message to be checked by.
    unmarked = {
        p.key: p.position - 1 for p in found if p.position > starts[p.key] if not p.last_read
    }
    with closing(Probe(cluster)) as probe:
        messages = probe.first_messages(unmarked)
    last = {key: fingerprint(m) for key, m in messages.items() if m.offset() == unmarked[key]}
    return [
        Partition(each._replace(last_read=last.get(each.key, each.last_read)), starts[each.key])
        for each in found
    ]


def intact(
    cluster: Cluster, topics: dict[str, Topic], stored: Iterable[Position]
) -> list[Position]:
    """Those positions that are in the logs that Kafka has now, and not in earlier ones."""
    tips = cluster.tips(_keys(topics))
    held = [
        each
        for each in stored
        if topics[each.topic].may_be(each.kafka_id) and each.position <= tips.get(each.key, -1)
    ]
    with closing(Probe(cluster)) as probe:
        diverged = probe.diverged({each.key: each.last_read for each in held})
    return [each for each in held if each.key not in diverged]


def with_compaction(cluster: Cluster, partition: Partition) -> Partition:
    """Reads all that is unread, to find what compaction has removed from it."""
    key, opening = partition.stored.key, partition.opening(replay=False)
    before = {key[1]: Place(max(opening.position, opening.accepted_to))}
    holes = []
    with closing(Reader(cluster, key[0], refuse_holes=False)) as reader:
        reader.assign(before)
        for messages in reader.read_to({key[1]: cluster.ends([key])[key]}):
            holes += reader.holes(messages, before)
            before = reader.places
    with closing(Probe(cluster)) as probe:
        removed = (hole.stop for _, hole in reversed(holes) if not probe.is_filled(key, hole))
        return partition._replace(compacted_to=next(removed, 0))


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


def _carry_over(
    connection: Connection,
    name: str,
    topic: Topic,
    before: list[Position],
    kept: set[PartitionKey],
    held: dict[PartitionKey, range],
) -> list[Position]:
    """One topic's positions, from those that were stored and those of them that are intact."""
    same = [each for each in before if topic.may_be(each.kafka_id)]
    diverged = [each.partition for each in same if each.key not in kept]
    kafka_id = topic.kafka_id or (same[0].kafka_id if same else "")
    if same and not diverged:
        number, origin_id = same[0].topic_number, same[0].origin_id
        if kafka_id != same[0].kafka_id:
            queries.set_topic_id(connection, number=number, kafka_id=kafka_id)
    else:
        # Offsets will be used a second time, so origins need a number and an id of their own.
        number = queries.add_topic(connection, name=name, kafka_id=kafka_id)
        origin_id = f"{kafka_id}/{number}" if diverged else kafka_id
    if diverged:
        log.warning("log-diverged", topic=name, partitions=diverged)

    found = {n: Position(name, "", 0, n, origin_id=origin_id) for n in range(topic.partitions)}
    for old in same:
        if old.key in kept:
            found[old.partition] = old
        elif old.partition in found:
            # Without an id it may have been made again, and then what has expired is a gap.
            start, tip = held[old.key].start if old.kafka_id else 0, held[old.key].stop
            found[old.partition] = found[old.partition].at(start)._replace(reread_to=tip)
    return [each._replace(kafka_id=kafka_id, topic_number=number) for each in found.values()]


def _keys(topics: dict[str, Topic]) -> list[PartitionKey]:
    return [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]

"""The worker's status: its mode, from PostgreSQL, and how far it is from the end of Kafka."""

from datetime import datetime
from time import monotonic, sleep
from typing import Literal

from msgspec import Struct

from dataflow.admin.progress import Advance, silent
from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.kafka.cluster import Cluster, NoSuchTopic, PartitionKey, Topic
from dataflow.settings import DatabaseSettings
from dataflow.store import explanations, leases, positions, runs
from dataflow.store.connection import Connection, session, snapshot
from dataflow.store.positions import Position
from dataflow.worker.survey import intact

Mode = Literal["syncing", "catching up", "live", "unresponsive", "stopped"]


class Worker(Struct):
    mode: Mode
    shadow: bool = False
    rebuilding: bool = False
    waiting_for: str | None = None  # a dependency that holds it up
    facts_synced: int = 0
    facts_to_sync: int | None = None
    last_commit_number: int | None = None
    last_commit_at: datetime | None = None
    conflicts: int = 0
    withheld_dead_letters: int = 0  # in shadow


class Partition(Struct):
    topic: str
    partition: int
    position: int | None  # where this pass has read to; None if it was never read
    end: int
    lag: int  # in offsets
    behind: bool


def worker(connection: Connection) -> Worker:
    """A few index probes, whatever the size of the ledger."""
    with snapshot(connection):
        run = runs.latest(connection)
        if run is None:
            return Worker("stopped")
        backlog = explanations.backlog(connection)
        mode: Mode = "live" if run.caught_up else "catching up"
        lease = leases.read(connection)
        if not lease.is_held:
            mode = "unresponsive" if lease.expires_at else "stopped"
        elif not (run.has_lease and run.live) or run.ending == "restart":
            mode = "syncing"
    return Worker(
        mode,
        run.shadow,
        run.start_over or (run.rebuild and not run.caught_up),
        run.waiting_for,
        run.facts_synced,
        run.facts_to_sync,
        run.commit_number,
        backlog.last_commit_at,
        backlog.conflicts,
        backlog.withheld if run.shadow else 0,
    )


def partitions(connection: Connection, cluster: Cluster) -> list[Partition]:
    """Every partition that Kafka has."""
    topics = cluster.inputs()
    stored = _positions(connection, cluster, topics)  # before the ends, which they could overtake
    starts, ends = cluster.starts(_keys(topics)), cluster.ends(_keys(topics))
    found = []
    for key, end in sorted(ends.items()):
        known = stored.get(key)
        # Past the end, it is a position in a log that has since been replaced.
        at = known.replay_position if known and known.position <= end else None
        lag = end - (starts[key] if at is None else at)
        found.append(Partition(*key, at, end, lag, behind=at is None or lag > 0))
    return found


def wait(
    settings: DatabaseSettings,
    cluster: Cluster,
    seconds: float,
    advance: Advance = silent,
) -> dict[PartitionKey, int]:
    """Blocks until all that Kafka holds now is in PostgreSQL, or time is up.

    Returns the offsets still unread in each partition: none, on success. It sits out an outage
    or a first start, and raises Fatal if that is how time ran out.
    """
    deadline = monotonic() + seconds
    target: _Target | None = None
    total = None
    while True:
        try:
            target = target or _Target(cluster)
            with session(settings) as connection:
                while (unread := target.unread(connection)) and monotonic() < deadline:
                    left = sum(unread.values())
                    total = total or left
                    advance(total - left, total)
                    sleep(0.1)
                return unread
        except (Unavailable, NoSuchTopic, Stale) as error:
            if monotonic() >= deadline:
                raise Fatal(f"Gave up after {seconds:g} s: {error}") from None
            sleep(0.3)


class _Target:
    """The ends of the topics at one moment."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._topics = cluster.inputs()
        self._tips = cluster.tips(_keys(self._topics))
        self._starts = cluster.starts(self._tips)

    def unread(self, connection: Connection) -> dict[PartitionKey, int]:
        stored = _positions(connection, self._cluster, self._topics)
        reached = self._starts | {key: each.position for key, each in stored.items()}
        return {key: tip - reached[key] for key, tip in self._tips.items() if reached[key] < tip}


def _keys(topics: dict[str, Topic]) -> list[PartitionKey]:
    return [(name, number) for name, topic in topics.items() for number in range(topic.partitions)]


def _positions(
    connection: Connection, cluster: Cluster, topics: dict[str, Topic]
) -> dict[PartitionKey, Position]:
    """Those in the logs as they are now, and not in earlier ones of the same name."""
    stored = positions.current(connection, topics)
    try:
        kept = intact(cluster, topics, stored)
    except Fatal:  # without READ on the topics, only their ids and ends can be compared
        kept = intact(cluster, topics, [each._replace(last_read=()) for each in stored])
    return {each.key: each for each in kept}

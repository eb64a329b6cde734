"""Positions: how far each partition has been read. These, not the group's offsets, are binding."""

from collections.abc import Iterable
from typing import NamedTuple

from psycopg.rows import dict_row

from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries


class Position(NamedTuple):
    topic: str
    kafka_id: str
    topic_number: int
    partition: int
    position: int = 0  # everything before it has been counted, skipped or dead-lettered
    replay_position: int = 0  # where reading resumes
    dead_lettered_to: int = 0
    last_read: tuple[int, ...] = ()  # the furthest message's offset, leader epoch and digest
    origin_id: str = ""  # its dead letters' dlq.topic-id
    reread_to: int = 0  # after a divergence, a message before this may be in the DLQ already
    accepted_to: int = 0  # what compaction removed before this has been given up

    @property
    def key(self) -> tuple[str, int]:
        return self.topic, self.partition

    def at(
        self, offset: int, last_read: tuple[int, ...] = (), *, shadow: bool = False
    ) -> "Position":
        """This position once reading has come to `offset`."""
        return self._replace(
            position=max(self.position, offset),
            replay_position=offset,
            dead_lettered_to=max(self.dead_lettered_to, 0 if shadow else offset),
            last_read=last_read if last_read[:1] > self.last_read[:1] else self.last_read,
        )


def current(connection: Connection, topics: Iterable[str]) -> list[Position]:
    with connection.cursor(row_factory=dict_row) as cursor:
        rows = cursor.execute(queries.current_positions.sql, {"topics": list(topics)}).fetchall()
    return [Position(**row)._replace(last_read=tuple(row["last_read"])) for row in rows]


def store(connection: Connection, positions: Iterable[Position]) -> None:
    queries.set_positions(connection, positions=as_json([each._asdict() for each in positions]))


def read_again(connection: Connection, checkpoint: int) -> None:
    """Only inside `runs.amending`. The worker goes back to where it was at that checkpoint."""
    queries.read_again(connection, checkpoint=checkpoint)

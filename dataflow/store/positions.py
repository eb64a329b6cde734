"""Positions: how far each partition has been read. These, not the group's offsets, are binding."""

from collections.abc import Iterable
from typing import NamedTuple

from dataflow.store.connection import Connection
from dataflow.store.sql import queries


class Position(NamedTuple):
    topic: str
    kafka_id: str
    topic_number: int
    partition: int
    position: int  # everything before it has been counted, skipped or dead-lettered
    replay_position: int  # where reading resumes
    dead_lettered_to: int

    @property
    def key(self) -> tuple[str, int]:
        return self.topic, self.partition

    def at(self, offset: int, *, shadow: bool = False) -> "Position":
        """This position once reading has come to `offset`."""
        return self._replace(
            position=max(self.position, offset),
            replay_position=offset,
            dead_lettered_to=max(self.dead_lettered_to, 0 if shadow else offset),
        )


def current(connection: Connection, topics: Iterable[str]) -> list[Position]:
    return [Position(*row) for row in queries.current_positions(connection, topics=list(topics))]


def store(connection: Connection, positions: Iterable[Position]) -> None:
    queries.set_position(connection, [position._asdict() for position in positions])


def store_dead_lettered(connection: Connection, positions: Iterable[Position]) -> None:
    """Store only how far dead letters have been sent, which doesn't wait for any fact."""
    queries.note_dead_lettered(connection, [position._asdict() for position in positions])

"""What an adoption saves, so that it can be undone."""

from collections.abc import Collection

from msgspec import Struct

from dataflow.domain.totals import Counters, RowKey
from dataflow.store import runs, table
from dataflow.store.amendments import Offsets
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, from_json, queries


class GroupOffset(Struct, frozen=True):
    topic: str
    partition: int
    offset: int

    @property
    def key(self) -> tuple[str, int]:
        return self.topic, self.partition


class Saved(Struct):
    amendment: int
    consumer_group: str
    offsets: list[GroupOffset]
    undone_by: int | None
    offsets_restored: bool


def counters_digest(connection: Connection) -> int:
    """It changes if anyone changes a counter."""
    [(digest,)] = connection.execute(table.with_columns(queries.counters_digest))
    return int(digest)


def expired_in_shadow(connection: Connection) -> list[Offsets]:
    return [Offsets(**gap) for (gap,) in queries.gaps_met_in_shadow(connection)]


def begin(connection: Connection, amendment: int, group: str, offsets: list[GroupOffset]) -> None:
    """Saves the table and the offsets, and ends the shadow."""
    saved = {"amendment": amendment, "consumer_group": group, "offsets": as_json(offsets)}
    connection.execute(table.with_columns(queries.save_adoption), saved)
    queries.set_shadow(connection, shadow=False)
    runs.ask_to_start_over(connection)  # the replay sends the withheld dead letters


def latest(connection: Connection) -> Saved | None:
    return next(iter(from_json(queries.last_adoption(connection), Saved)), None)


def saved_rows(
    connection: Connection, amendment: int, agents: Collection[str]
) -> dict[RowKey, Counters]:
    found = table.keyed(connection, queries.adopted_rows, amendment=amendment, agents=list(agents))
    return dict(found)


def mark_undone(connection: Connection, amendment: int, undone_by: int) -> None:
    """And returns to shadow."""
    queries.set_shadow(connection, shadow=True)
    runs.ask_to_end(connection, "restart")
    queries.mark_undone(connection, amendment=amendment, undone_by=undone_by)


def mark_offsets_restored(connection: Connection, amendment: int) -> None:
    queries.mark_offsets_restored(connection, amendment=amendment)

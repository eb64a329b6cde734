"""The writer's lease, which goes by the database's clock."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from dataflow.store.connection import Connection
from dataflow.store.sql import queries, select


class LeaseRow(Struct, frozen=True):
    holder: str | None
    holder_name: str | None
    expires_at: datetime | None  # None once it has been given back
    is_held: bool


def read(connection: Connection) -> LeaseRow:
    [row] = select(connection, queries.read_lease, LeaseRow)
    return row


def exists(connection: Connection) -> bool:
    return bool(queries.has_lease_table(connection))


def take(
    connection: Connection, holder: str, name: str, seconds: float, earlier: Sequence[str]
) -> bool:
    """It succeeds if the lease is free, has expired, or is held by one of `earlier`."""
    terms = {"holder": holder, "name": name, "seconds": seconds, "earlier": [holder, *earlier]}
    return bool(queries.take_lease(connection, **terms))


def renew(connection: Connection, holder: str, seconds: float) -> None:
    """Even if it has expired, unless somebody else has taken it."""
    queries.renew_lease(connection, holder=holder, seconds=seconds)


def release(connection: Connection, holder: str) -> None:
    queries.release_lease(connection, holder=holder)


def mark_as_writer(connection: Connection) -> None:
    """Whoever takes the lease later may end this connection's transaction."""
    connection.preamble += queries.mark_as_writer.sql


def end_other_writers(connection: Connection, holder: str) -> None:
    """Those of earlier holders, and of connections that we gave up on. Only the holder can."""
    queries.end_other_writers(connection, holder=holder)


def lock_out_old_release(connection: Connection) -> str | None:
    """For this transaction. Returns who is in the way, if anybody is."""
    queries.limit_idling(connection)
    if queries.try_session_lock(connection):
        return None
    return str(queries.session_lock_holder(connection) or "another process")

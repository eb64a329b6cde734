"""Runs: which one may write, and what its processes have to tell each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

from dataflow.store.connection import Connection
from dataflow.store.sql import queries


class RunRow(NamedTuple):
    id: str
    commit_number: int
    rebuild: bool
    live: bool
    caught_up: bool
    facts_to_sync: int | None
    facts_synced: int
    rows_mended: int
    waiting_for: str | None
    ending: Literal["stop", "restart"] | None
    start_over: bool
    amended: bool
    shadow: bool


def latest(connection: Connection) -> RunRow | None:
    row = queries.latest_run(connection)
    return RunRow(*row) if row else None


@contextmanager
def amending(connection: Connection) -> Iterator[None]:
    """A transaction that may change the ledger and the rows while a worker is running.

    It sees all that the worker has committed. If it commits, the worker commits nothing more
    from what it has in memory, and restarts from the ledger.
    """
    with connection.transaction():
        queries.lock_ledger(connection)
        yield
        queries.mark_amended(connection)


def writer(connection: Connection) -> str | None:
    """A description of the session that holds the writer's lock, or None if it is free."""
    holder = queries.lock_holder(connection)
    if holder is None:
        return None
    pid, name, address = holder
    return f"{name} (backend {pid}, from {address or 'an address that we may not see'})"

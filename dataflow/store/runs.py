"""Runs: which one may write, and what its processes have to tell each other."""

from typing import Literal, NamedTuple

from dataflow.store.connection import Connection, queries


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


def latest(connection: Connection) -> RunRow | None:
    row = queries.latest_run(connection)
    return RunRow(*row) if row else None


def writer(connection: Connection) -> str | None:
    """A description of the session that holds the writer's lock, or None if it is free."""
    holder = queries.lock_holder(connection)
    if holder is None:
        return None
    pid, name, address = holder
    return f"{name} (backend {pid}, from {address or 'an address that we may not see'})"

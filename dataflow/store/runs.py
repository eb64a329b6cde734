"""Runs: which one may write, and what its processes have to tell each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from msgspec import Struct

from dataflow.store import leases
from dataflow.store.connection import Connection
from dataflow.store.sql import by_name, queries, select

Ending = Literal["stop", "restart"]


class RunRow(Struct, frozen=True):
    id: str
    commit_number: int
    generation: int
    rebuild: bool
    live: bool
    caught_up: bool
    facts_to_sync: int | None
    facts_synced: int
    rows_mended: int
    waiting_for: str | None
    ending: Ending | None
    start_over: bool
    amended: bool  # since the worker last looked, so what it holds in memory is out of date
    shadow: bool
    has_lease: bool  # nobody else has taken it since the run began


def latest(connection: Connection) -> RunRow | None:
    """The run that may write."""
    return next(iter(select(connection, queries.latest_run, RunRow)), None)


def lock_ledger(connection: Connection) -> None:
    """Taken first by every transaction that changes the ledger or begins a run."""
    queries.lock_ledger(connection)


def fence(connection: Connection) -> RunRow | None:
    """The writer's `lock_ledger` and then `latest`, in one round trip."""
    statements = queries.limit_idling, queries.lock_ledger, queries.latest_run
    with connection.cursor(row_factory=by_name(RunRow)) as cursor:
        return cursor.execute("".join(each.sql for each in statements)).set_result(-1).fetchone()


@contextmanager
def amending(connection: Connection) -> Iterator[None]:
    """A transaction that may change the ledger, the totals and the rows while a worker runs.

    It sees all that the worker has committed. If it commits, the worker drops what it has in
    flight, and reads that again.
    """
    with connection.transaction():
        lock_ledger(connection)
        yield
        queries.mark_amended(connection)


def begin(connection: Connection, holder: str, *, rebuild: bool, shadow: bool) -> str:
    """From here on, no earlier run can commit. Returns the new run's id."""
    return str(queries.begin_run(connection, holder=holder, rebuild=rebuild, shadow=shadow))


def begin_generation(connection: Connection, *, same_as: int | None = None) -> None:
    queries.begin_generation(connection, same_as=same_as)


def advance(connection: Connection, *, caught_up: bool = False, mended: int = 0) -> None:
    """Count a commit of the latest run's."""
    queries.advance_commit(connection, caught_up=caught_up, mended=mended)


def ask_to_end(connection: Connection, ending: Ending, run_id: str | None = None) -> None:
    """Tell every process of a run, by default the latest. A stop outranks a restart."""
    queries.ask_to_end(connection, ending=ending, run_id=run_id)


def ask_to_start_over(connection: Connection) -> None:
    """The latest run restarts, and the next one is a rebuild."""
    queries.ask_to_start_over(connection)


def note_waiting(connection: Connection, run_id: str, dependency: str) -> None:
    """So that the run's other processes don't take the standstill for a fault of their own."""
    queries.note_waiting(connection, run_id=run_id, dependency=dependency)


def note_sync(connection: Connection, run_id: str, done: int, total: int) -> None:
    queries.note_sync(connection, run_id=run_id, done=done, total=total)


def writer(connection: Connection) -> str | None:
    """The name of the process that holds the lease, or None if it is free or has expired."""
    lease = leases.read(connection)
    return lease.holder_name if lease.is_held else None

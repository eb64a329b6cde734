"""This package's queries, and the snapshot that they run in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiosql
from psycopg.pq import TransactionStatus

from dataflow.store.connection import Connection

queries: Any = aiosql.from_path(Path(__file__).parent / "queries", "psycopg")

# Long work reports how much is done, and of what total, if that is known.
Advance = Callable[[int, int | None], None]


@contextmanager
def snapshot(connection: Connection) -> Iterator[None]:
    """One read-only view of the database, which holds up no writer.

    Inside a transaction it does nothing: the caller has made its own arrangements.
    """
    if connection.info.transaction_status != TransactionStatus.IDLE:
        yield
        return
    with connection.transaction():
        queries.begin_snapshot(connection)
        yield

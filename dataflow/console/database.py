"""The connections that requests share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import BoundedSemaphore

import psycopg
from psycopg.pq import TransactionStatus

from dataflow.correction.intake.drafts import AGENT, TENANT, Fields
from dataflow.errors import Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store import table
from dataflow.store.connection import Connection, connect, diagnosed

_CONNECTIONS = 8
_PATIENCE_SECONDS = 10


class Database:
    """A request connects for itself if no connection is idle.

    psycopg_pool reconnects in the background, after pauses, and so fails requests for some
    seconds after an outage is over.
    """

    def __init__(self, settings: DatabaseSettings) -> None:
        self._settings = settings
        self._idle: list[Connection] = []
        self._free = BoundedSemaphore(_CONNECTIONS)

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Raises Unavailable, Stale or Fatal."""
        if not self._free.acquire(timeout=_PATIENCE_SECONDS):
            raise Unavailable("postgres", "all the console's connections are busy")
        try:
            connection = self._take()
            try:
                with diagnosed(connection):
                    yield connection
            finally:
                if connection.info.transaction_status == TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    connection.close()
        finally:
            self._free.release()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take(self) -> Connection:
        with suppress(IndexError):
            connection = self._idle.pop()
            with suppress(psycopg.Error, Unavailable):
                connection.execute("")
                return connection
            connection.close()
            self.close()  # the others are as old
        return connect(self._settings, "agent-performance console", _PATIENCE_SECONDS)


def rows_named(connection: Connection, terms: Fields) -> list[table.AgentRow]:
    """The row that an event names, if there is one."""
    rows = table.of_agent(connection, terms[AGENT]) if AGENT in terms else []
    return [row for row in rows if row.tenant_id == terms.get(TENANT)]

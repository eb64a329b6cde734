"""The connections that requests share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from psycopg_pool import ConnectionPool

from dataflow.correction.intake.drafts import AGENT, TENANT, Fields
from dataflow.settings import DatabaseSettings
from dataflow.store import table
from dataflow.store.connection import Connection, connect, translated

_PATIENCE_SECONDS = 10


class Database:
    def __init__(self, settings: DatabaseSettings) -> None:
        class Pooled(Connection):
            @classmethod
            def connect(cls, *_: Any, **__: Any) -> Any:
                return connect(settings, "agent-performance console", _PATIENCE_SECONDS)

        self._pool = ConnectionPool(
            connection_class=Pooled,
            min_size=2,
            max_size=8,
            timeout=3,
            reconnect_timeout=3,  # or its pauses would grow, and outlast the outage
            check=ConnectionPool.check_connection,
            open=True,
        )

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """Raises Unavailable, Stale or Fatal."""
        with translated(), self._pool.connection() as connection:
            yield connection

    def close(self) -> None:
        self._pool.close()


def rows_named(connection: Connection, terms: Fields) -> list[table.AgentRow]:
    """The row that an event names, if there is one."""
    rows = table.of_agent(connection, terms[AGENT]) if AGENT in terms else []
    return [row for row in rows if row.tenant_id == terms.get(TENANT)]

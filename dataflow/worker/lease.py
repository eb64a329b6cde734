"""Being the one writer. Whoever holds the lease may begin a run, and only that run commits.

Exactness never rests on the lease's clock: each commit checks whose the lease is. The clock only
decides when another process may take it.
"""

import os
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Lock, Thread
from time import sleep
from uuid import uuid4

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store import leases, schema
from dataflow.store.connection import Connection, connect, translated

LOOK_SECONDS = 0.25
_RENEWALS = 5  # in the time that a lease lasts
_RELEASE_SECONDS = 2


class Lease:
    """Once taken, it is renewed by a thread of its own for as long as `is_working()`."""

    def __init__(
        self,
        settings: DatabaseSettings,
        role: str = "worker",
        is_working: Callable[[], bool] = lambda: True,
    ) -> None:
        self.holder = str(uuid4())
        self.earlier: Sequence[str] = ()  # holders that are known to have ended
        self.saw_a_live_writer = False
        self._name = f"{role} on {socket.gethostname()} (process {os.getpid()})"
        self._settings, self._seconds = settings, settings.lease_seconds
        self._is_working = is_working
        self._seen: leases.LeaseRow | None = None
        self._renewals: Connection | None = None
        self._session: Connection | None = None
        self._thread = Thread(target=self._keep, name="lease", daemon=True)
        self._closing = Event()
        self._asking = Lock()

    def try_to_take(self) -> str | None:
        """Returns None once the lease is ours, and until then who is writing."""
        with self._asking:
            connection = self._connection()
            if not leases.exists(connection) and (writer := self._make_table()):
                return writer
            before, seen = self._seen, leases.read(connection)
            self._seen = seen
            if before and before.expires_at != seen.expires_at and seen.holder != self.holder:
                self.saw_a_live_writer = True
            if not leases.take(connection, self.holder, self._name, self._seconds, self.earlier):
                return leases.read(connection).holder_name
        if self._thread.ident is None:
            self._thread.start()
        return None

    def take_unless_in_use(self) -> str | None:
        """As `try_to_take`, but it waits to see whether the holder is still alive."""
        while (writer := self.try_to_take()) and self._seen and not self.saw_a_live_writer:
            sleep(LOOK_SECONDS)
        return writer

    def session(self) -> Connection:
        """The connection to write on. After a failure, ask again."""
        if self._session is None or self._session.closed:
            self._session = connect(self._settings)
            leases.mark_as_writer(self._session)
        leases.end_other_writers(self._session, self.holder)
        return self._session

    def close(self) -> None:
        """Give it back, so that a standby needn't wait. If PostgreSQL is away, it just expires."""
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(_RELEASE_SECONDS)

    def _make_table(self) -> str | None:
        with connect(self._settings) as connection, connection.transaction():
            if (writer := leases.lock_out_old_release(connection)) is None:
                schema.migrate(connection)
        return writer

    def _keep(self) -> None:
        """Failures are left to the process's other threads, which meet them too."""
        while not self._closing.wait(self._seconds / _RENEWALS):
            if self._is_working():
                self._attempt(lambda on: leases.renew(on, self.holder, self._seconds))
        self._attempt(lambda on: leases.release(on, self.holder))

    def _attempt(self, work: Callable[[Connection], object]) -> None:
        for _ in range(2):  # the first may only find that the connection has gone
            with self._asking, suppress(Unavailable, Stale, Fatal), translated():
                work(self._connection())
                return

    def _connection(self) -> Connection:
        if self._renewals is None or self._renewals.closed:
            patience = max(2, self._seconds / _RENEWALS)
            self._renewals = connect(self._settings, patience=patience, brief=True)
        return self._renewals

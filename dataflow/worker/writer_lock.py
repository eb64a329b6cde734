"""Being the one writer. Whoever holds the lock may begin a run, and only the latest run commits."""

from time import sleep
from uuid import uuid4

from dataflow.errors import Stale, Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store import runs
from dataflow.store.connection import Connection, connect
from dataflow.telemetry.logs import log
from dataflow.worker.state import Phase, state


class WriterLock:
    """It lasts as long as its session, on which the writer therefore does all its work."""

    def __init__(self, settings: DatabaseSettings) -> None:
        self._settings = settings
        self._name = f"agent-performance writer {uuid4().hex[:12]}"
        self._session: Connection | None = None

    def acquire(self) -> Connection:
        """Blocks, on standby, for as long as another deployment has it."""
        while not runs.try_writer_lock(session := self._connect()):
            if (holder := runs.writer(session)) and state.enter(Phase.STANDBY):
                log.warning(
                    "standby",
                    message=f"Not writing: {holder} holds the writer's lock. Will take over.",
                )
            sleep(0.5)
        state.enter(Phase.STARTING)
        return session

    def regain(self, run_id: str | None) -> Connection:
        """After a failure. Raises Stale if another run has begun meanwhile."""
        if runs.try_writer_lock(session := self._connect()):
            return session
        if (latest := runs.latest(session)) is None or latest.id != run_id:
            raise Stale("another deployment has taken over")
        raise Unavailable("postgres", f"{runs.writer(session)} has the writer's lock")

    def _connect(self) -> Connection:
        if self._session is None or self._session.closed:
            self._session = connect(self._settings, self._name)
            runs.end_own_earlier_sessions(self._session)
        return self._session

"""All that is too slow for a request, or needs Kafka, kept fresh in the background."""

from collections.abc import Callable, Iterator
from threading import Event, Thread
from time import monotonic
from typing import Generic, TypeVar

from dataflow.admin.reports import table, worker_status
from dataflow.console import errors
from dataflow.console.settings import ConsoleSettings
from dataflow.correction.cases.service import CaseService
from dataflow.domain.totals import COUNTERS
from dataflow.kafka.cluster import Cluster
from dataflow.store import entries, ledger, periods, search
from dataflow.store.connection import Connection, session, snapshot
from dataflow.store.table import Lifetime

T = TypeVar("T")

LEADERS = 10  # on a page

_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 30
_GRACE_SECONDS = 5
_MESSAGES_AT_ONCE = 500_000


class Watch(Generic[T]):
    """The latest of a series of readings. After a failure it has none, and starts a new series."""

    def __init__(
        self,
        settings: ConsoleSettings,
        stopping: Event,
        readings: Callable[[Connection], Iterator[T]],
    ) -> None:
        self.value: T | None = None
        self.error: str | None = None
        self._settings, self._stopping, self._readings = settings, stopping, readings
        self._due_at = monotonic()
        Thread(target=self._run, daemon=True).start()

    @property
    def is_overdue(self) -> bool:
        return monotonic() > self._due_at + _GRACE_SECONDS

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                with session(self._settings) as connection:
                    self._follow(self._readings(connection))
            except Exception as error:
                self.value, self.error = None, errors.told(error, already=self.error)
                self._stopping.wait(_PAUSE_SECONDS)

    def _follow(self, readings: Iterator[T]) -> None:
        began = monotonic()
        for reading in readings:
            self.value, self.error = reading, None
            # A costly reading is taken less often, so that the worker keeps the database.
            pause = min(max(_PAUSE_SECONDS, 10 * (monotonic() - began)), _LONGEST_PAUSE_SECONDS)
            self._due_at = monotonic() + pause
            if self._stopping.wait(pause):
                return
            began = monotonic()


class Background:
    def __init__(self, settings: ConsoleSettings) -> None:
        self._settings, self._stopping = settings, Event()
        self.partitions = Watch(settings, self._stopping, self._partitions)
        self.leaders = Watch(settings, self._stopping, self._leaders)
        self.days = Watch(settings, self._stopping, self._days)
        self.intake = Watch(settings, self._stopping, self._intake)
        self.message_ids = Watch(settings, self._stopping, self._message_ids)

    @property
    def lag(self) -> int | None:
        """None while Kafka doesn't answer, even before the question has timed out."""
        partitions = None if self.partitions.is_overdue else self.partitions.value
        return None if partitions is None else sum(each.lag for each in partitions)

    def close(self) -> None:
        self._stopping.set()

    def _partitions(self, connection: Connection) -> Iterator[list[worker_status.Partition]]:
        cluster = Cluster(self._settings)
        while True:
            yield worker_status.partitions(connection, cluster)

    def _leaders(self, connection: Connection) -> Iterator[dict[str, list[Lifetime]]]:
        while True:
            yield {
                counter: table.top(connection, counter, limit=LEADERS + 1) for counter in COUNTERS
            }

    def _days(self, connection: Connection) -> Iterator[list[periods.Day] | None]:
        """None during a first load, which needs all that PostgreSQL can give."""
        seen, days = None, None
        while True:
            with snapshot(connection):
                version = entries.latest(connection)
                if version != seen and ledger.has_indexes(connection):
                    seen, days = version, periods.days(connection, self._settings.time_zone.key)
            yield days

    def _message_ids(self, connection: Connection) -> Iterator[None]:
        """Indexes them for the search, but leaves the database to a worker that is catching up."""
        commits = 1
        while True:
            is_busy = worker_status.worker(connection).mode in ("syncing", "catching up")
            indexed = None if is_busy else search.index_messages(connection, commits)
            if indexed is not None:  # a commit may hold one fact or a great many
                fitting = commits * _MESSAGES_AT_ONCE // max(indexed, 1)
                commits = max(1, min(fitting, 8 * commits, _MESSAGES_AT_ONCE))
            yield

    def _intake(self, connection: Connection) -> Iterator[None]:
        """Advances the cases, so the corrector needn't be running."""
        with CaseService(connection, self._settings) as service:
            while True:
                service.advance()
                if not service.filing.dlq.unread:
                    yield

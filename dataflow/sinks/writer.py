"""The one writer: a thread that commits, so that PostgreSQL and the flow work side by side.

`_commit` is the whole commit protocol. Whatever goes wrong in it, `_begin_generation` mends.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from queue import Empty, Queue
from threading import Event
from time import monotonic

from dataflow.domain.batch import Facts
from dataflow.domain.rows import Rows
from dataflow.errors import Stale
from dataflow.sinks.announcements import Announcements, drifted
from dataflow.sinks.progress import Arrivals
from dataflow.sinks.transaction import Transaction
from dataflow.store import ledger, ledger_columns, runs, whole_ledger
from dataflow.store.connection import Connection, snapshot, translated
from dataflow.telemetry.logs import log
from dataflow.worker.items import SinkItem
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.run import Generation, Run, Start
from dataflow.worker.snapshots import SinkSnapshot
from dataflow.worker.state import Phase, state

_MOST_WAITING = 60  # items; a batch makes about three
# In a backlog the same rows change again and again, so it pays to gather more before committing.
# Nobody waits for the rows of a first load, but a command waits only 10 s for the ledger's lock.
_GATHER_SECONDS, _FIRST_LOAD_GATHER_SECONDS = 2, 7
_MOST_LINES = 100_000  # the flow can fill the queue while that many are written
# Only by looking does an idle writer learn of an amendment, or that it has been replaced.
_IDLE_SECONDS = 5
_OVERTAKEN = "the database has gone back in time, or another deployment has taken over"


class Writer:
    def __init__(self, run: Run, start: Start) -> None:
        self._run, self._start = run, start
        self._queue: Queue[SinkItem | Event] = Queue(_MOST_WAITING)
        self._flushes: list[Event] = []
        self._announcements = Announcements()
        self._resumed: SinkSnapshot | None = None
        self._commit_number = start.commit_number
        self._session: Connection | None = None  # None while memory may disagree with PostgreSQL
        self._arrivals = Arrivals([])
        self._last: Transaction | None = None  # until we have heard that it is committed
        self._drift_check_at = 0.0

    def start(self) -> None:
        lifecycle.spawn("writer", self._keep_writing)

    def resume_from(self, snapshot: SinkSnapshot) -> None:
        self._resumed = snapshot

    @property
    def in_backlog(self) -> bool:
        return self._arrivals.in_backlog

    def add(self, items: Iterable[SinkItem | Event]) -> None:
        with state.waiting("postgres"):
            for item in items:
                self._queue.put(item)

    def flush(self) -> SinkSnapshot:
        """Blocks until all that was added is committed, or belongs to a past generation."""
        done, run = Event(), self._run
        self.add([done])
        with state.waiting("postgres"):
            done.wait()
        assert run.id is not None
        assert run.generation is not None
        return SinkSnapshot(run.id, self._commit_number, run.generation.number, run.options.workers)

    def _keep_writing(self) -> None:
        state.flowing.wait()
        while True:
            patiently(self.take_a_turn)

    def take_a_turn(self) -> None:
        """One commit, or else a new generation. Raises Unavailable, Stale or Fatal."""
        session, self._session = self._session, None
        with translated():
            if session is None or not self._commit(session, self._next(self._idle_seconds())):
                session = self._start.lease.session()
                self._begin_generation(session)
        self._session = session
        while self._flushes:
            self._flushes.pop().set()

    def _commit(self, connection: Connection, first: SinkItem | None) -> bool:
        """Returns False, having written nothing, if the ledger has been amended."""
        run = self._run
        assert run.generation is not None
        table, number = run.generation.table, self._commit_number + 1
        work = self._last = Transaction(self._arrivals)
        with connection.transaction():
            # 1. Take the ledger's lock, and make sure that nobody has changed anything under us.
            row = self._fence(connection)
            if row.amended:
                return False
            if row.commit_number != self._commit_number:
                raise Stale(_OVERTAKEN)

            # 2. Stream new facts into the ledger, for as long as they keep coming.
            facts = self._gather(first, work)
            if some := next(facts, None):
                ledger_columns.append(connection, chain([some], facts), number)
            work.catches_up = not (run.caught_up or self.in_backlog)
            if work.catches_up:
                ledger.build_indexes(connection)

            # 3. Write their rows, and the positions of the batches that are complete.
            work.write(connection, table, number)

            # 4. Now and then, mend the rows that somebody else has edited.
            if monotonic() >= self._drift_check_at:
                work.mended = table.mend(connection)
                self._drift_check_at = monotonic() + run.settings.drift_check_seconds

            # 5. Count the commit, unless it is empty: an idle worker leaves no trace.
            if work.changes_something:
                runs.advance(connection, caught_up=work.catches_up, mended=work.mended)

        # 6. Only now tell anybody.
        self._commit_number, self._last = self._commit_number + work.changes_something, None
        run.committed = run.committed | work.positions
        run.caught_up |= work.catches_up
        self._announcements.committed(work)
        return True

    def _begin_generation(self, connection: Connection) -> None:
        """Go on from whatever PostgreSQL has, so it doesn't matter whether a commit was made."""
        run, is_first = self._run, self._run.generation is None
        folded = self._fold_ledger(connection) if is_first and self._start.must_recompute else None
        with connection.transaction():
            before = self._fence(connection)
            if before.commit_number < self._commit_number:
                raise Stale(_OVERTAKEN)
            if run.generation and run.generation.table.shadow != before.shadow:
                raise Stale("the table has been adopted, or given back")
            if not ledger.is_empty(connection):
                ledger.build_indexes(connection)  # pages are about to need them
            saved = self._resumed if is_first and not (before.amended or before.live) else None
            resumed = self._start.generation_to_resume(saved, run.options.workers)
            runs.begin_generation(connection, same_as=resumed)
            generation = Generation.read(connection, run.settings, self._fence(connection))

            mended = 0
            if folded is not None:
                folded = whole_ledger.fold(connection) if before.amended else folded
                mended = whole_ledger.replace_totals(connection, generation.table, folded)
                facts = int(folded.records["facts"].sum())
                runs.note_sync(connection, before.id, facts, facts)
            elif is_first:
                mended = generation.table.mend(connection)
            if is_first:
                runs.advance(connection, mended=mended)
                self._drift_check_at = monotonic() + run.settings.drift_check_seconds

        if self._last and before.commit_number > self._commit_number:
            self._announcements.committed(self._last)  # only its reply was lost
        self._announcements.rolled_back()
        self._commit_number, self._last = before.commit_number + is_first, None
        self._arrivals = Arrivals([position.key for position in generation.positions])
        run.committed = {position.key: position for position in generation.positions}
        run.caught_up, run.generation = before.caught_up, generation
        drifted(mended)
        if not is_first:
            log.info("rewound", reason="an amendment" if before.amended else "a failed commit")
        elif state.enter(Phase.LIVE):
            log.info("live", run=run.id)

    def _fold_ledger(self, connection: Connection) -> Rows:
        """It takes no lock, so the caller must see whether an amendment came meanwhile."""

        def advance(done: int, total: int) -> None:
            self._run.synced = done, total

        with snapshot(connection):
            return whole_ledger.fold(connection, advance)

    def _fence(self, connection: Connection) -> runs.RunRow:
        row = runs.fence(connection)
        if row is None or row.id != self._run.id or not row.has_lease:
            raise Stale(_OVERTAKEN)
        return row

    def _gather(self, item: SinkItem | None, work: Transaction) -> Iterator[Facts]:
        seconds = _GATHER_SECONDS if self._run.caught_up else _FIRST_LOAD_GATHER_SECONDS
        deadline = monotonic() + seconds
        while item is not None:
            self._announcements.note(item)
            if facts := work.add(item):
                yield facts
            left = deadline - monotonic()
            if left <= 0 or len(work.totals) >= _MOST_LINES:
                return
            item = self._next(wait=left if self.in_backlog else 0)

    def _next(self, wait: float) -> SinkItem | None:
        """The next item of this generation. None if none comes in time, or an epoch is closing."""
        assert self._run.generation is not None
        with suppress(Empty):
            while not isinstance(item := self._queue.get(timeout=wait), Event):
                if item.stamp.generation == self._run.generation.number:
                    return item
            self._flushes.append(item)
        return None

    def _idle_seconds(self) -> float:
        return min(_IDLE_SECONDS, max(0, self._drift_check_at - monotonic()))

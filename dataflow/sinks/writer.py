"""The thread that commits, so that PostgreSQL works on one batch while Python makes the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import Condition
from time import monotonic

from dataflow.errors import Stale, Unavailable
from dataflow.sinks.work import Work
from dataflow.store import ledger, runs
from dataflow.store.connection import connect, translated
from dataflow.store.sql import queries
from dataflow.telemetry.health import health
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Lead, Run

_FULL_BYTES = 40 * 2**20
# In a backlog the same rows change again and again, so it pays to gather more before committing.
# Facts go to PostgreSQL meanwhile, which leaves little to wait for when an epoch closes.
_GATHER_SECONDS = 2
_IDLE_SECONDS = 5

_OVERTAKEN = "the ledger was amended or restored, or another deployment has taken over"


class Writer:
    def __init__(self, run: Run, lead: Lead) -> None:
        self._run = run
        self._lead = lead
        self._changed = Condition()
        self._next: Work | None = None
        self._busy = False
        self._hurry = False
        self._in_doubt = False
        lifecycle.spawn("writer", self._keep_committing)

    @contextmanager
    def work(self) -> Iterator[Work]:
        """The next transaction, to add to. Blocks while that is full."""
        with self._changed:
            if self._is_full():
                with health.waiting("postgres"):
                    self._changed.wait_for(lambda: not self._is_full())
            self._next = self._next or Work()
            yield self._next
            self._changed.notify_all()

    def flush(self) -> None:
        """Blocks until all work is durable."""
        with health.waiting("postgres"), self._changed:
            self._hurry = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._next is None and not self._busy)
            self._hurry = False

    def _is_full(self) -> bool:
        return self._next is not None and self._next.size >= _FULL_BYTES

    def _keep_committing(self) -> None:
        while True:
            work = self._begin()
            if work is None:
                # Only by using the session do we learn that it has gone, and the lock with it.
                patiently(partial(self._commit, Work()))
                continue
            if work.changes_something or work.reported is not None:
                patiently(partial(self._commit, work))
            self._publish(work)

    def _begin(self) -> Work | None:
        """The next work. It stays open to the sink only if it has facts to start on."""
        with self._changed:
            self._busy = False
            self._changed.notify_all()
            work = self._changed.wait_for(lambda: self._next, _IDLE_SECONDS)
            self._busy = work is not None
            if work and not work.facts:
                self._close()
            return work

    def _close(self) -> None:
        self._next = None
        self._changed.notify_all()

    def _facts(self, work: Work) -> Iterator[bytes]:
        """The work's facts, as they come. It is closed to the sink by the time they end."""
        sent, deadline = 0, monotonic() + _GATHER_SECONDS
        while True:
            with self._changed:
                if work is self._next:
                    left = deadline - monotonic()
                    if self._hurry or self._is_full() or not work.in_backlog or left <= 0:
                        self._close()
                    elif sent == len(work.facts):
                        self._changed.wait(left)
                chunks, is_open = work.facts[sent:], work is self._next
            yield from chunks
            sent += len(chunks)
            if not is_open:
                return

    def _commit(self, work: Work) -> None:
        lead = self._lead
        with translated():
            if self._in_doubt and self._last_attempt_committed():
                lead.commit_number += 1
                self._in_doubt = False
                return
            self._in_doubt = True
            with lead.connection.transaction():
                queries.lock_ledger(lead.connection)
                if work.facts:
                    ledger.append(lead.connection, self._facts(work), lead.commit_number + 1)
                work.write(lead.connection, lead.commit_number + 1, shadow=self._run.shadow)
                # A drift check that finds nothing leaves no trace.
                advances = work.changes_something or work.mended > 0
                if advances:
                    self._advance(work)
            lead.commit_number += advances
            self._in_doubt = False

    def _advance(self, work: Work) -> None:
        size = self._lead.ledger_size
        if not queries.advance_commit(
            self._lead.connection,
            run_id=self._run.id,
            previous=self._lead.commit_number,
            live=work.goes_live,
            caught_up=work.catches_up,
            mended=work.mended,
            to_sync=size.recent if size else None,
            synced=work.synced,
        ):
            raise Stale(_OVERTAKEN)

    def _last_attempt_committed(self) -> bool:
        """A reply may be lost after its commit was made. The commit number settles that."""
        lead = self._lead
        if lead.connection.closed:
            lead.connection = connect(self._run.settings, lead.session_name)
            queries.end_other_sessions(lead.connection)
        locked = queries.try_writer_lock(lead.connection)
        row = runs.latest(lead.connection)
        if row is None or row.id != self._run.id:
            raise Stale(_OVERTAKEN)
        if not locked:
            raise Unavailable("postgres", f"{runs.writer(lead.connection)} has the writer's lock")
        if row.commit_number not in (lead.commit_number, lead.commit_number + 1):
            raise Stale(_OVERTAKEN)
        return row.commit_number > lead.commit_number

    def _publish(self, work: Work) -> None:
        lead = self._lead
        for progress in work.progress:
            for position in progress.positions:
                lead.visible[position.key] = position.position
        if work.positions:
            lead.stored |= {position.key: position.position for position in work.positions}
            lead.positions_stored.set()
        work.announce()
        if work.goes_live:
            self._run.go_live()

"""A reader who looks at the table all the time, and remembers each row that was ever wrong."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event, Lock
from time import monotonic

import psycopg

from tests.support import events, reference

_LEDGER = """SELECT kind, accrual_id, agent_user_id, tenant_id, amount, currency_id,
                    to_json(completed_at) #>> '{}', cancel_reason, message_id
             FROM rewards.agent_performance_facts WHERE NOT voided"""
_COUNTERS = """SELECT agent_user_id, tenant_id, deals_won_count, deals_lost_count,
                      commission_accrued_total, commission_paid_total
               FROM rewards.agent_performance"""
_ZERO = (0, 0, 0, 0)


class Reader:
    """In each snapshot the counters must be the fold of the ledger, and no paid total may fall."""

    def __init__(self, database):
        self.snapshots = 0
        self.wrong = {}  # row: the first thing that was wrong with it
        self._database = database
        self._paid, self._amending = {}, False
        self._looking = Lock()
        self._done = Event()

    def __enter__(self):
        self._thread = ThreadPoolExecutor(1)
        self._polling = self._thread.submit(self._poll)
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.shutdown()
        self._polling.result()  # A reader that broke has proved nothing.

    @contextmanager
    def looking_away(self, *, restored=False):
        """For as long as the test itself has the table wrong, or is taking it back in time."""
        with self._looking:
            yield
            if restored:
                self._paid = {}

    @contextmanager
    def amending(self):
        """A paid total may fall meanwhile. The rows must still be the fold of the ledger."""
        self._amending = True
        try:
            yield
        finally:
            with self._looking:
                self._paid, self._amending = {}, False

    def look(self):
        with self._looking, self._database.connect() as connection:
            connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ")
            shown = {row[:2]: row[2:] for row in connection.execute(_COUNTERS)}
            ledger = [events.Event(*fact) for fact in connection.execute(_LEDGER).fetchall()]
            self._judge(shown, ledger)

    def finds_it_right(self):
        self.look()
        return not self.wrong

    def _judge(self, shown, ledger):
        folded = {key: row.counters for key, row in reference.fold(ledger).items()}
        for key in {*shown, *folded, *self._paid}:
            counters, expected = shown.get(key, _ZERO), folded.get(key, _ZERO)
            if counters != expected:
                self.wrong.setdefault(key, f"showed {counters} while the ledger had {expected}")
            if counters[3] < self._paid.get(key, 0) and not self._amending:
                self.wrong.setdefault(key, f"paid fell from {self._paid[key]} to {counters[3]}")
            self._paid[key] = counters[3]
        self.snapshots += 1

    def _poll(self):
        pause = 0
        while not self._done.wait(pause):
            began = monotonic()
            # The server may be down, and at first there are no tables.
            with suppress(psycopg.OperationalError, psycopg.errors.UndefinedTable):
                self.look()
            pause = min(0.5, 0.05 + 2 * (monotonic() - began))  # Leave the workers most of a core.

"""The corrector's metrics. They are read from PostgreSQL, so they count people's decisions too."""

from datetime import UTC, datetime
from itertools import product
from time import monotonic
from typing import get_args

from prometheus_client import REGISTRY, Counter, Gauge
from prometheus_client.metrics import MetricWrapperBase

from dataflow.correction.cases import listing
from dataflow.correction.cases.listing import STATES, UNFINISHED
from dataflow.correction.rules.decisions import Action, Stage
from dataflow.store.connection import Connection
from dataflow.store.sql import queries
from dataflow.telemetry import metrics as worker

open_cases = Gauge("rewards_correction_open_cases", "Cases that wait for evidence or a person.")
repaired_cases = Gauge("rewards_correction_repaired_cases", "Repairs not yet in the ledger.")
oldest_open = Gauge(
    "rewards_correction_oldest_open_seconds", "Age of the oldest case that hasn't ended; else 0."
)
unread = Gauge("rewards_correction_unread_letters", "Dead letters that have no case yet.")
decisions = Counter("rewards_correction_decisions_total", "Decisions made.", ["stage", "action"])
outcomes = Counter("rewards_correction_outcomes_total", "Cases that have ended.", ["outcome"])

_OUTCOMES = [state for state in STATES if state not in UNFINISHED]


class Meter:
    def __init__(self) -> None:
        self._decision: int | None = None
        self._count_at = 0.0
        self._totals: dict[listing.State, int] | None = None
        # A series that first appears at 1 shows no increase, so each starts at 0.
        for labels in product(get_args(Stage), get_args(Action)):
            decisions.labels(*labels)
        for outcome in _OUTCOMES:
            outcomes.labels(outcome)
        # The worker's would stand at 0 here, and pass for a worker that is down, or has no lag.
        for metric in vars(worker).values():
            if isinstance(metric, MetricWrapperBase) and metric is not worker.retries:
                REGISTRY.unregister(metric)

    def read(self, connection: Connection, unread_letters: int) -> None:
        unread.set(unread_letters)
        if self._decision is None:
            self._decision = queries.latest_decision(connection)
        for stage, action, count, last in queries.count_decisions(connection, after=self._decision):
            decisions.labels(stage, action).inc(count)
            self._decision = max(self._decision, last)
        if (began := monotonic()) >= self._count_at:
            self._count_cases(connection)
            # Counting reads every case, so it is given a twentieth of the time at most.
            self._count_at = began + 20 * (monotonic() - began)

    def _count_cases(self, connection: Connection) -> None:
        totals, now, oldest = dict.fromkeys(STATES, 0), datetime.now(UTC), 0.0
        for group in listing.groups(connection, STATES):
            totals[group.state] += group.cases
            if group.state in UNFINISHED:
                oldest = max(oldest, (now - group.oldest).total_seconds())
        open_cases.set(totals["open"])
        repaired_cases.set(totals["repaired"])
        oldest_open.set(oldest)
        before = self._totals or totals
        for outcome in _OUTCOMES:
            outcomes.labels(outcome).inc(max(0, totals[outcome] - before[outcome]))
        self._totals = totals

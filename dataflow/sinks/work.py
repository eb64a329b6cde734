"""The contents of one transaction, and what we say once it has committed."""

import logging
from collections import Counter
from dataclasses import dataclass, field
from operator import attrgetter
from time import time

from dataflow.domain.counters import Row, RowKey
from dataflow.domain.facts import DEAL_CANCELLED, Fact
from dataflow.domain.values import loggable
from dataflow.store import ledger, positions, rows
from dataflow.store.connection import Connection
from dataflow.store.positions import Position
from dataflow.telemetry import logs, metrics, tracing
from dataflow.telemetry.trace_notes import Arrival, SampledFact
from dataflow.worker.items import Progress

_CONFLICT_BYTES = 1_000

_kind = attrgetter("kind")


@dataclass
class Work:
    facts: list[bytes] = field(default_factory=list)  # encoded: a fifth of the objects' memory
    size: int = 0
    rows: dict[RowKey, Row] = field(default_factory=dict)
    reported: dict[RowKey, Row] | None = None  # rows that should be in the table already
    conflicts: list[Fact] = field(default_factory=list)
    withheld: list[ledger.Withheld] = field(default_factory=list)
    unknown: list[Fact] = field(default_factory=list)
    reasons: set[str] = field(default_factory=set)
    new_reasons: list[str] = field(default_factory=list)
    positions: list[Position] = field(default_factory=list)
    synced: int | None = None
    goes_live: bool = False
    catches_up: bool = False
    in_backlog: bool = False  # more is on its way

    # Only for logs, metrics and traces.
    kinds: Counter[str] = field(default_factory=Counter)
    sample: list[Fact] = field(default_factory=list)
    missing: list[Fact] = field(default_factory=list)
    progress: list[Progress] = field(default_factory=list)
    new_conflicts: list[Fact] = field(default_factory=list)
    arrivals: list[Arrival] = field(default_factory=list)
    mended: int = 0

    def add_facts(self, facts: list[Fact]) -> None:
        if facts:
            self.facts.append(ledger.encode(facts))
            self.size += len(self.facts[-1])
            self.reasons.update(fact.cancel_reason for fact in facts if fact.cancel_reason)
            self.kinds.update(map(_kind, facts))
            self.sample += facts[: logs.BURST - len(self.sample)]
            self._note_arrivals(facts, "applied")

    def add_conflicts(self, conflicts: list[Fact]) -> None:
        self.conflicts += conflicts
        self.size += len(conflicts) * _CONFLICT_BYTES
        self._note_arrivals(conflicts, "conflict")

    def _note_arrivals(self, facts: list[Fact], outcome: str) -> None:
        if tracing.tracer:
            now = time()
            self.arrivals += [
                Arrival(fact.origin, outcome, now) for fact in facts if type(fact) is SampledFact
            ]

    def add_reported(self, reported: dict[RowKey, Row]) -> None:
        self.reported = self.reported or {}
        self.reported |= reported

    @property
    def changes_something(self) -> bool:
        milestone = self.goes_live or self.catches_up or self.synced is not None
        return bool(
            self.facts
            or self.conflicts
            or self.withheld
            or self.unknown
            or self.positions
            or milestone
        )

    def write(self, connection: Connection, commit_number: int, *, shadow: bool) -> None:
        """All but its facts, which the caller has appended in the same transaction."""
        if self.conflicts:
            self.new_conflicts = ledger.add_conflicts(connection, self.conflicts, commit_number)
        if self.withheld:
            ledger.add_withheld(connection, self.withheld)
        if self.unknown:
            ledger.add_unknown_statuses(connection, self.unknown, commit_number)
        if reasons := self.reasons - {DEAL_CANCELLED}:
            self.new_reasons = ledger.add_cancel_reasons(connection, reasons)
        if self.positions:
            positions.store(connection, self.positions)
        if self.catches_up:
            ledger.build_indexes(connection)
        if shadow:
            return
        # Rows come last, because other services wait for their locks until we commit.
        rows.write(connection, self.rows)
        if self.reported is not None:
            untouched = {key: row for key, row in self.reported.items() if key not in self.rows}
            self.mended = rows.write(connection, untouched)
            self.mended += rows.zero_those_without_facts(connection)

    def announce(self) -> None:
        if tracing.tracer:
            notes = (note for progress in self.progress for note in progress.notes)
            tracing.tracer.committed(notes, self.arrivals, ends_epoch=bool(self.positions))
        for kind, count in self.kinds.items():
            metrics.applied.labels(kind).inc(count)
        logs.each_fact("perf-applied", self.sample, total=self.kinds.total())
        for progress in self.progress:
            if progress.facts:
                metrics.consume_duration.observe((time() - progress.read_at) * 1000)
        if self.missing:
            metrics.row_missing.inc(len(self.missing))
            logs.each_fact("perf-row-missing", self.missing, logging.WARNING)
        if self.new_conflicts:
            metrics.conflicts.inc(len(self.new_conflicts))
            logs.each_fact("conflict", self.new_conflicts, logging.WARNING)
        for reason in self.new_reasons:
            metrics.unknown_reasons.inc()
            if logs.allows("unknown-reason"):
                logs.line("unknown-reason", {"CancelReason": loggable(reason)}, logging.WARNING)
        if self.mended:
            metrics.drift.inc(self.mended)
            logs.log.warning("drift", rows_mended=self.mended)
        if self.catches_up:
            logs.log.info("caught-up")

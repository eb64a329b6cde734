"""The logs, metrics and traces of what has been committed. Nothing is said before it is true."""

import logging
from collections import Counter, defaultdict
from time import time

import numpy as np
import pyarrow as pa

from dataflow.domain import batch
from dataflow.domain.batch import Facts, Some
from dataflow.domain.facts import COUNTED_KINDS, KINDS, Fact
from dataflow.domain.lines import row_keys, row_keys_of
from dataflow.domain.values import loggable
from dataflow.sinks.transaction import Transaction
from dataflow.telemetry import logs, metrics, tracing
from dataflow.worker.items import Counted, SinkItem, Stamp, Uncounted

_WARNINGS = {
    "unknown-status": metrics.unknown_statuses,
    "contract-mismatch": metrics.contract_mismatches,
}


class Announcements:
    def __init__(self) -> None:
        # In a backlog the topics interleave freely, so a missing row may yet get its creation.
        self._missing: list[Facts] = []
        # For traces: what became of the facts of batches that aren't complete yet, and when.
        self._outcomes: defaultdict[Stamp, dict[tuple[int, int], tuple[str, float]]]
        self._outcomes = defaultdict(dict)
        self._begin()

    def note(self, item: SinkItem) -> None:
        """An item of the open transaction."""
        if isinstance(item, Uncounted):
            self._duplicates += item.duplicates
            self._note_new(item.stamp, item.neutral)
            self._note_outcome(item.stamp, item.conflicts, "conflict")
        elif isinstance(item, Counted):
            facts, folded = item.entries.facts, item.folded
            self._note_new(item.stamp, facts)
            masks = {"clash": folded.clashes, "missing": folded.missing, **item.entries.anomalies}
            for name, mask in masks.items():
                if mask.any():
                    self._odd[name].append(facts.filter(mask))

    def rolled_back(self) -> None:
        self._outcomes.clear()
        self._begin()

    def committed(self, done: Transaction) -> None:
        self._announce_facts(done)
        self._announce_missing(done)
        for anomaly, parts in self._odd.items():
            for facts in parts:
                metrics.anomalies.labels(anomaly).inc(len(facts))
                logs.each_fact("anomaly", Some(facts), logging.WARNING, anomaly=anomaly)
        for progress in done.complete:
            for event, facts in progress.warnings.items():
                _WARNINGS[event].inc(len(facts))
                logs.each_fact(event, Some(facts), logging.WARNING)
            if progress.facts:
                metrics.consume_duration.observe((time() - progress.read_at) * 1000)
            if tracing.tracer:
                tracing.tracer.committed(progress.sampled, self._outcomes.pop(progress.stamp, {}))
        metrics.conflicts.inc(len(done.new_conflicts))
        logs.each_fact("conflict", done.new_conflicts, logging.WARNING)
        for reason in done.new_reasons:
            metrics.unknown_reasons.inc()
            if logs.allows("unknown-reason"):
                logs.line("unknown-reason", {"CancelReason": loggable(reason)}, logging.WARNING)
        drifted(done.mended)
        if done.catches_up:
            logs.log.info("caught-up")
        self._begin()

    def _begin(self) -> None:
        self._kinds = Counter[str]()
        self._duplicates = 0
        self._first: list[Facts] = []  # as many new facts as the log could take
        self._odd: defaultdict[str, list[Facts]] = defaultdict(list)

    def _note_new(self, stamp: Stamp, facts: Facts) -> None:
        if len(facts):
            if self._kinds.total() < logs.BURST:
                self._first.append(facts)
            self._kinds.update(
                dict(zip(KINDS, np.bincount(batch.kinds(facts)).tolist(), strict=False))
            )
            self._note_outcome(stamp, facts, "applied")

    def _note_outcome(self, stamp: Stamp, facts: Facts, outcome: str) -> None:
        if tracing.tracer:
            places = zip(
                *(facts[n].to_pylist() for n in ("kafka_partition", "kafka_offset")), strict=True
            )
            self._outcomes[stamp] |= dict.fromkeys(places, (outcome, time()))

    def _announce_facts(self, done: Transaction) -> None:
        def is_set_aside(fact: Fact) -> bool:
            account = fact.agent_user_id, fact.tenant_id, fact.currency_id
            return fact.kind in COUNTED_KINDS and account in done.set_aside

        metrics.duplicates.inc(self._duplicates)
        for kind, count in self._kinds.items():
            metrics.applied.labels(kind).inc(count)
        unlogged = self._kinds.total()
        for facts in self._first:
            unlogged -= len(facts)
            logs.each_fact("perf-applied", Some(facts), unless=is_set_aside)
        logs.leave_out("perf-applied", unlogged)
        for facts in self._odd.pop("clash", ()):
            metrics.currency_clashes.inc(len(facts))
            logs.each_fact("currency-clash", Some(facts), logging.WARNING)
            logs.each_fact("set-aside", Some(facts), unless=lambda fact: not is_set_aside(fact))

    def _announce_missing(self, done: Transaction) -> None:
        if not (missing := self._missing + self._odd.pop("missing", [])):
            return
        facts, lines = pa.concat_batches(missing), done.totals.lines().records
        created = row_keys(lines["key"][lines["creations"] > 0, :4])
        facts = batch.chosen(facts, ~np.isin(row_keys_of(facts), created))
        self._missing = [facts] if done.arrivals.in_backlog and len(facts) else []
        if not self._missing:
            metrics.row_missing.inc(len(facts))
            logs.each_fact("perf-row-missing", Some(facts), logging.WARNING)


def drifted(rows: int) -> None:
    if rows:
        metrics.drift.inc(rows)
        logs.log.warning("drift", rows_mended=rows)

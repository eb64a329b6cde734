"""Facts in, keyed by AccrualId; out, what each new one changes."""

import logging
from collections import defaultdict

import bytewax.operators as op
from bytewax.dataflow import Stream
from xxhash import xxh3_64_intdigest as digest

from dataflow.domain.accruals import Accruals
from dataflow.domain.facts import Fact
from dataflow.operators.pages import PAGES, Page
from dataflow.telemetry import logs, metrics
from dataflow.worker.items import Changes, Facts, RollCall, Uncounted
from dataflow.worker.lifecycle import guarded

In = Facts | RollCall
Out = Changes | RollCall | Uncounted


def dedup(step: str, facts: Stream[In]) -> tuple[Stream[Changes | RollCall], Stream[Uncounted]]:
    paged = op.flat_map_batch(f"{step}_by_accrual", facts, _by_accrual)
    sifted = op.stateful_batch(step, paged, DedupPage)
    gathered = op.flat_map_batch(f"{step}_gather", sifted, _gather)
    split = op.branch(f"{step}_split", gathered, lambda item: isinstance(item, Uncounted))
    return split.falses, split.trues  # type: ignore[return-value]


@guarded
def _by_accrual(items: list[In]) -> list[tuple[str, In]]:
    """One item for each page. The ledger's facts never come at the same time as Kafka's."""
    pages: defaultdict[int, list[Fact]] = defaultdict(list)
    roll_calls: list[tuple[str, In]] = []
    count, from_ledger = len(PAGES), False
    for item in items:
        if isinstance(item, RollCall):
            roll_calls += [(page, item) for page in PAGES]
            continue
        from_ledger = item.from_ledger
        for fact in item.facts:
            pages[digest(fact.accrual_id.encode()) % count].append(fact)
    return [(PAGES[page], Facts(facts, from_ledger)) for page, facts in pages.items()] + roll_calls


class DedupPage(Page[Accruals, In, Out]):
    holds = Accruals

    @guarded
    def on_batch(self, values: list[In]) -> tuple[list[Out], bool]:
        out: list[Out] = []
        for item in values:
            if isinstance(item, RollCall):
                out.append(RollCall(1, self.state.facts))
                continue
            sifted = self.state.sift(item.facts)
            if sifted.changes:
                out.append(Changes(sifted.changes, item.from_ledger))
            if item.from_ledger:
                out.append(Uncounted(synced=len(item.facts)))
                continue
            out.append(Uncounted(sifted.neutral, sifted.conflicts, len(sifted.duplicates)))
            if sifted.duplicates:
                logs.each_fact("skipped-duplicate", sifted.duplicates)
            for anomaly, fact in sifted.anomalies:
                metrics.anomalies.labels(anomaly).inc()
                logs.each_fact("anomaly", [fact], logging.WARNING, anomaly=anomaly)
        return out, self.RETAIN


@guarded
def _gather(items: list[tuple[str, Out]]) -> list[Out]:
    """One item of each kind out of all the pages' items. A roll call stays behind its changes."""
    synced, changes = Changes([], from_ledger=True), Changes([])
    uncounted, roll_call = Uncounted(), RollCall()
    for _, item in items:
        if isinstance(item, Changes):
            (synced if item.from_ledger else changes).changes += item.changes
        elif isinstance(item, Uncounted):
            uncounted.neutral += item.neutral
            uncounted.conflicts += item.conflicts
            uncounted.duplicates += item.duplicates
            uncounted.synced += item.synced
        else:
            roll_call.dedup_pages += item.dedup_pages
            roll_call.dedup_facts += item.dedup_facts
    out: list[Out] = [uncounted, *(item for item in (synced, changes) if item.changes)]
    return [*out, roll_call] if roll_call.dedup_pages else out

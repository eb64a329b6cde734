"""Changes in, keyed by (agent, tenant); out, whole rows with the facts behind them."""

import logging
from collections import defaultdict

import bytewax.operators as op
from bytewax.dataflow import Stream
from xxhash import xxh3_64_intdigest as digest

from dataflow.domain.accruals import Change
from dataflow.domain.rows import Folded, Rows
from dataflow.operators.pages import PAGES, Page
from dataflow.telemetry import logs, metrics
from dataflow.worker.items import Changes, Report, RollCall
from dataflow.worker.lifecycle import guarded

In = Changes | RollCall
Out = Folded | Report


def fold(step: str, changes: Stream[In]) -> Stream[Out]:
    paged = op.flat_map_batch(f"{step}_by_row", changes, _by_row)
    folded = op.stateful_batch(step, paged, FoldPage)
    return op.flat_map_batch(f"{step}_gather", folded, _gather)


@guarded
def _by_row(items: list[In]) -> list[tuple[str, In]]:
    keyed: list[tuple[str, In]] = []
    for item in items:
        if isinstance(item, RollCall):
            keyed += [(page, item) for page in PAGES]
            continue
        pages: defaultdict[int, list[Change]] = defaultdict(list)
        count = len(PAGES)
        for change in item.changes:
            fact = change[0]
            pages[digest((fact.agent_user_id + fact.tenant_id).encode()) % count].append(change)
        keyed += [(PAGES[page], Changes(part, item.from_ledger)) for page, part in pages.items()]
    return keyed


class FoldPage(Page[Rows, In, Out]):
    holds = Rows

    # A roll call is sent and answered within one epoch, so these are never snapshotted.
    _dedup_pages = 0
    _dedup_facts = 0

    @guarded
    def on_batch(self, values: list[In]) -> tuple[list[Out], bool]:
        out: list[Out] = []
        for item in values:
            if isinstance(item, RollCall):
                out += self._answer(item)
                continue
            folded = self.state.fold(item.changes)
            if item.from_ledger:
                continue
            out.append(folded)
            if folded.clashes:
                metrics.currency_clashes.inc(len(folded.clashes))
                logs.each_fact("currency-clash", folded.clashes, logging.WARNING)
        return out, self.RETAIN

    def _answer(self, roll_call: RollCall) -> list[Report]:
        self._dedup_pages += roll_call.dedup_pages
        self._dedup_facts += roll_call.dedup_facts
        if self._dedup_pages < len(PAGES):
            return []
        report = Report(self.state.report(), self.state.facts, self._dedup_facts)
        self._dedup_pages = self._dedup_facts = 0
        return [report]


@guarded
def _gather(items: list[tuple[str, Out]]) -> list[Out]:
    """Join the pages' rows into one item. Rows and reports must stay in their order."""
    out: list[Out] = []
    for _, item in items:
        if out and isinstance(item, Folded) and isinstance(joined := out[-1], Folded):
            joined.facts += item.facts
            joined.rows |= item.rows
            joined.missing += item.missing
        else:
            out.append(item)
    return out

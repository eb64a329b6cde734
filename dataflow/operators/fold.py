"""Entries in, keyed by (agent, tenant); out, whole rows with the facts behind them."""

from collections.abc import Iterator
from functools import partial

import bytewax.operators as op
from bytewax.dataflow import Stream

from dataflow.domain.rows import Rows
from dataflow.domain.totals import RowKey, Totals
from dataflow.operators.pages import Page, pages_of
from dataflow.store import rows
from dataflow.worker.items import Counted, New
from dataflow.worker.lifecycle import guarded
from dataflow.worker.run import Run
from dataflow.worker.snapshots import PageSnapshot


def fold(step: str, entries: Stream[New], run: Run) -> Stream[Counted]:
    keyed = op.flat_map(f"{step}_by_row", entries, partial(_by_row, run.options.workers))
    return op.key_rm(f"{step}_out", op.stateful_batch(step, keyed, partial(FoldPage, run)))


@guarded
def _by_row(pages: int, item: New) -> list[tuple[str, New]]:
    return [
        (page, New(item.stamp, item.entries.chosen(mask)))
        for page, mask in pages_of(item.entries.facts, ["agent_user_id", "tenant_id"], pages)
    ]


class FoldPage(Page[New, Counted]):
    def __len__(self) -> int:
        return len(self._rows.records)

    def load(self, saved: PageSnapshot) -> None:
        self._rows = Rows(saved.records, saved.currencies)

    def save(self, generation: int) -> PageSnapshot:
        return PageSnapshot(generation, self._rows.records.save(), self._rows.currencies)

    def process(self, item: New) -> Iterator[Counted]:
        folded = self._rows.fold(item.entries, None if self.knows_all else self._look_up)
        yield Counted(item.stamp, item.entries, folded)

    def _look_up(self, keys: list[RowKey]) -> list[Totals]:
        return self.ask(partial(rows.totals_of, keys=keys))

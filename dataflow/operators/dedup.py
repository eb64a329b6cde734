"""Facts in, keyed by AccrualId; out, what each new one adds to its row."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import bytewax.operators as op
import numpy as np
import pyarrow as pa
from bytewax.dataflow import Stream

from dataflow.domain import batch
from dataflow.domain.accruals import Accruals
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.operators.pages import Page, pages_of
from dataflow.store import ledger_columns
from dataflow.telemetry import logs
from dataflow.worker.items import New, Stated, Uncounted
from dataflow.worker.lifecycle import guarded
from dataflow.worker.run import Run
from dataflow.worker.snapshots import PageSnapshot

# The flow stands still during a look-up, so a long one is shared between two connections.
_MANY = 1_000
_beside = ThreadPoolExecutor(1, "look-up")


def dedup(step: str, facts: Stream[Stated], run: Run) -> tuple[Stream[New], Stream[Uncounted]]:
    keyed = op.flat_map(f"{step}_by_accrual", facts, partial(_by_accrual, run.options.workers))
    sifted = op.key_rm(f"{step}_out", op.stateful_batch(step, keyed, partial(DedupPage, run)))
    split = op.branch(f"{step}_split", sifted, lambda item: isinstance(item, New))
    return split.trues, split.falses  # type: ignore[return-value]


@guarded
def _by_accrual(pages: int, item: Stated) -> list[tuple[str, Stated]]:
    return [
        (page, Stated(item.stamp, batch.chosen(item.facts, mask)))
        for page, mask in pages_of(item.facts, ["accrual_id"], pages)
    ]


class DedupPage(Page[Stated, New | Uncounted]):
    def __len__(self) -> int:
        return len(self._accruals.records)

    def load(self, saved: PageSnapshot) -> None:
        self._accruals = Accruals(saved.records)

    def save(self, generation: int) -> PageSnapshot:
        return PageSnapshot(generation, self._accruals.records.save())

    def process(self, item: Stated) -> Iterator[New | Uncounted]:
        sifted = self._accruals.sift(item.facts, None if self.knows_all else self._look_up)
        if len(sifted.entries.facts):
            yield New(item.stamp, sifted.entries)
        duplicates = int(sifted.duplicates.sum())
        if duplicates or len(sifted.neutral):
            logs.each_fact("skipped-duplicate", batch.Some(item.facts, sifted.duplicates))
            conflicts = batch.chosen(item.facts, sifted.conflicts)
            yield Uncounted(item.stamp, sifted.neutral, conflicts, duplicates)

    def _look_up(self, accruals: Array) -> Facts:
        if len(accruals) < _MANY:
            return self.ask(partial(ledger_columns.look_up, accruals=accruals))
        halves = [partial(ledger_columns.look_up, accruals=h) for h in np.array_split(accruals, 2)]
        other = _beside.submit(self.ask, halves[1])
        return pa.concat_batches([self.ask(halves[0]), other.result()])

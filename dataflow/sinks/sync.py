"""The sink's side of sync: counting the pages in, and checking them against the ledger."""

from time import monotonic

from dataflow.domain.counters import Row, RowKey
from dataflow.errors import BadState
from dataflow.operators.pages import PAGES
from dataflow.sinks.work import Work
from dataflow.worker.items import Report
from dataflow.worker.state import Lead


class Sync:
    def __init__(self, lead: Lead) -> None:
        self.done = False
        self._lead = lead
        self._rows: dict[RowKey, Row] = {}
        self._pages = 0
        self._fold_facts = 0
        self._synced = 0
        self._shown_at = monotonic()

    def note(self, synced: int, work: Work) -> None:
        """Keep the run's row roughly up to date, for whoever is watching a rebuild."""
        self._synced += synced
        if monotonic() - self._shown_at >= 1:
            work.synced, self._shown_at = self._synced, monotonic()

    def hear(self, report: Report, work: Work) -> None:
        """With the last page, `work` mends every row and goes live, in one transaction."""
        self._rows |= report.rows
        self._pages += 1
        self._fold_facts += report.fold_facts
        if self._pages < len(PAGES):
            return
        size = self._lead.ledger_size
        assert size is not None
        if (report.dedup_facts, self._fold_facts) != (size.facts, size.counted):
            raise BadState(
                f"the recovery state holds {report.dedup_facts} facts, {self._fold_facts} of them "
                f"in rows, and the ledger {size.facts} and {size.counted}"
            )
        work.reported, self._rows = self._rows, {}
        work.synced = size.recent
        work.goes_live = self.done = True

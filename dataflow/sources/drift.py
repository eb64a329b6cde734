"""A roll call now and then, so that the sink finds rows that someone has edited."""

from datetime import datetime
from time import monotonic

from bytewax.inputs import DynamicSource, StatelessSourcePartition

from dataflow.items import RollCall
from dataflow.lifecycle import lifecycle
from dataflow.operators.pages import PAGES
from dataflow.run import Run
from dataflow.sources.pace import after


class DriftCheck(DynamicSource[RollCall]):
    def __init__(self, run: Run) -> None:
        self._run = run

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Clock":
        return _Clock(self._run, ticks=worker_index == 0 and not self._run.settings.stop_at_end)


class _Clock(StatelessSourcePartition[RollCall]):
    def __init__(self, run: Run, *, ticks: bool) -> None:
        self._run = run
        self._ticks = ticks
        self._checked_at = monotonic()

    def next_batch(self) -> list[RollCall]:
        if not self._ticks or lifecycle.ending.is_set():
            raise StopIteration
        if not self._run.live:
            self._checked_at = monotonic()  # sync ends with a roll call of its own
        if monotonic() - self._checked_at < self._run.settings.drift_check_seconds:
            return []
        self._checked_at = monotonic()
        # It skips dedup, whose pages would all be snapshotted for having been touched.
        return [RollCall(dedup_pages=len(PAGES))]

    def next_awake(self) -> datetime | None:
        return after(0.1)

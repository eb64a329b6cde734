"""A roll call now and then, so that the sink finds rows that someone has edited."""

from datetime import datetime
from time import monotonic

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from dataflow.operators.pages import PAGES
from dataflow.worker.bytewax_compat.pace import Pace, after
from dataflow.worker.items import RollCall
from dataflow.worker.lifecycle import lifecycle
from dataflow.worker.state import Run


class DriftCheck(FixedPartitionedSource[RollCall, None]):
    def __init__(self, run: Run) -> None:
        self._run = run

    def list_parts(self) -> list[str]:
        return ["clock"] if self._run.lead else []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Clock":
        return _Clock(self._run)


class _Clock(StatefulSourcePartition[RollCall, None]):
    def __init__(self, run: Run) -> None:
        self._run = run
        self._pace = Pace(run.epoch_seconds)
        self._checked_at = monotonic()

    def next_batch(self) -> list[RollCall]:
        self._pace.asked()
        if self._run.settings.stop_at_end or lifecycle.ending.is_set():
            raise StopIteration
        if not self._run.live:
            self._checked_at = monotonic()  # sync ends with a roll call of its own
        if monotonic() - self._checked_at < self._run.settings.drift_check_seconds:
            return []
        self._checked_at = monotonic()
        # It skips dedup, whose pages would all be snapshotted for having been touched.
        return [RollCall(dedup_pages=len(PAGES))]

    def next_awake(self) -> datetime | None:
        return after(self._pace.pause(0.1))

    def snapshot(self) -> None:
        self._pace.closed_epoch()

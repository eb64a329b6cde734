"""The corrector: `python -m bytewax.run dataflow.correction.flow`.

    DLQ ───────┐                                   ┌─► corrected topic
    conflicts ─┴─► cases ─ due ─ rules ─ model ────┼─► dropped, or closed
                     ▲                             └─► left for a person
                     └── new facts, lessons and mappings wake open cases

Cases and DLQ positions are in PostgreSQL, so it needs no recovery directory.
"""

from datetime import datetime

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition

from dataflow.correction.corrector import Batch, Corrector
from dataflow.correction.settings import CorrectionSettings
from dataflow.telemetry import logs, server
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log
from dataflow.worker.bytewax_compat.pace import after
from dataflow.worker.lifecycle import guarded, lifecycle

_QUIET_PAUSE = 0.1


def flow() -> Dataflow:
    corrector = _start()
    flow = Dataflow("agent_performance_corrector")
    due = op.input("due", flow, _DueCases(corrector))
    mended = op.map("rules", due, corrector.by_rules)
    advised = op.map("model", mended, corrector.by_model)
    op.output("decisions", advised, _Verdicts(corrector))
    return flow


@guarded
def _start() -> Corrector:
    logs.configure()
    settings = CorrectionSettings.load()
    logs.configure(settings.log_level)
    lifecycle.own_process(settings.stop_seconds)
    server.serve(settings)
    corrector = Corrector(settings)
    health.mode = "live"
    log.info("live", model=settings.correction_model)
    return corrector


class _DueCases(DynamicSource[Batch], StatelessSourcePartition[Batch]):
    """One batch at a time, on the first worker: a case stays due until its decision is stored."""

    def __init__(self, corrector: Corrector, *, idle: bool = False) -> None:
        self._corrector, self._idle = corrector, idle
        self._pause = 0.0

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_DueCases":
        return _DueCases(self._corrector, idle=worker_index > 0)

    def next_batch(self) -> list[Batch]:
        corrector = self._corrector
        if self._idle or lifecycle.ending.is_set():
            raise StopIteration
        if corrector.busy:
            return []
        health.turn()
        batch = corrector.gather()
        if batch is None and corrector.settings.stop_at_end and corrector.is_done:
            raise StopIteration
        self._pause = 0 if batch else _QUIET_PAUSE
        return [batch] if batch else []

    def next_awake(self) -> datetime | None:
        return after(self._pause)


class _Verdicts(DynamicSink[Batch], StatelessSinkPartition[Batch]):
    def __init__(self, corrector: Corrector) -> None:
        self._corrector = corrector

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Verdicts":
        return self

    def write_batch(self, items: list[Batch]) -> None:
        for batch in items:
            self._corrector.conclude(batch)

"""The worker's health, which every page shows beside its figures."""

from typing import Literal, NamedTuple

from dataflow.admin.reports import worker_status
from dataflow.settings import Settings
from dataflow.store import positions, runs
from dataflow.store.connection import Connection, snapshot


class Progress(NamedTuple):
    step: Literal["asked", "loading", "reading"]
    done: int = 0
    total: int = 0  # 0 while it is unknown


class Health(NamedTuple):
    worker: worker_status.Worker
    progress: Progress | None  # of a rebuild, or of a start that reads the ledger

    @property
    def is_running(self) -> bool:
        return self.worker.mode not in ("stopped", "unresponsive")


def read(connection: Connection, settings: Settings) -> Health:
    with snapshot(connection):
        worker, run = worker_status.worker(connection), runs.latest(connection)
        # The run's figures are still those of the pass before.
        if run and run.start_over:
            return Health(worker, Progress("asked"))
        if run and not run.live and (worker.rebuilding or worker.mode == "syncing"):
            return Health(worker, Progress("loading", run.facts_synced, run.facts_to_sync or 0))
        if not worker.rebuilding:
            return Health(worker, None)
        stand = positions.current(connection, settings.inputs)
    done, total = sum(p.replay_position for p in stand), sum(p.position for p in stand)
    # Past all that was read before, as in a first load, only the lag tells how much is left.
    return Health(worker, Progress("reading", done, total if done < total else 0))

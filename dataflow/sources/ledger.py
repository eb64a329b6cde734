"""Sync: the facts that the recovery state lacks, from the ledger, and then a roll call."""

from collections.abc import Iterator

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from dataflow.errors import BadState
from dataflow.store import ledger
from dataflow.store.connection import session
from dataflow.store.sql import queries
from dataflow.telemetry.health import health
from dataflow.worker.items import Facts, RollCall
from dataflow.worker.lifecycle import guarded, lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Lead, Run

Item = Facts | RollCall


class LedgerSource(FixedPartitionedSource[Item, None]):
    """Partitioned, because only then does Bytewax load the sink's mark before it asks us."""

    def __init__(self, run: Run) -> None:
        self._run = run

    def list_parts(self) -> list[str]:
        return ["ledger"] if self._run.lead else []

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Sync":
        assert self._run.lead is not None
        return _Sync(self._run, self._run.lead)


class _Sync(StatefulSourcePartition[Item, None]):
    def __init__(self, run: Run, lead: Lead) -> None:
        self._run = run
        self._lead = lead
        self._items = self._read()

    @guarded
    def next_batch(self) -> list[Item]:
        health.turn()
        if lifecycle.ending.is_set():
            raise StopIteration
        with health.waiting("postgres"):
            item = patiently(self._next)
        if item is None:
            raise StopIteration
        return [item]

    def snapshot(self) -> None:
        """The sink's mark says where to resume."""

    def _next(self) -> Item | None:
        try:
            return next(self._items, None)
        except Exception:
            self._items = self._read()  # from the top: dedup drops what it has had already
            raise

    def _read(self) -> Iterator[Item]:
        mark = self._lead.mark
        with session(self._run.settings) as connection:
            if mark and not queries.snapshot_belongs(
                connection, run_id=mark.run_id, commit_number=mark.reaches
            ):
                raise BadState("the recovery state is from another database, or ahead of this one")
            since = mark.complete_to if mark else 0
            self._lead.ledger_size = ledger.size(connection, since)
            if self._lead.ledger_size.recent:
                for facts in ledger.read(connection, since):
                    yield Facts(facts, from_ledger=True)
        yield RollCall()

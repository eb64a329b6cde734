"""The one writer. Facts and their rows commit together; positions follow when the epoch closes."""

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from dataflow.domain.rows import Folded
from dataflow.sinks.catch_up import CatchUp
from dataflow.sinks.sync import Sync
from dataflow.sinks.work import Work
from dataflow.sinks.writer import Writer
from dataflow.telemetry import metrics
from dataflow.worker.items import Progress, Report, SinkItem, Uncounted
from dataflow.worker.lifecycle import guarded
from dataflow.worker.snapshots import Mark, seal, unseal
from dataflow.worker.state import Lead, Run


class PostgresSink(FixedPartitionedSink[SinkItem, bytes]):
    """Partitioned, because recovery waits for no other kind. Process 0 has the one partition."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._partition = _Partition(run, run.lead) if run.lead else None

    def list_parts(self) -> list[str]:
        return ["postgres"] if self._partition else []

    @guarded
    def build_part(self, step_id: str, for_part: str, resume_state: bytes | None) -> "_Partition":
        assert self._partition is not None
        assert self._run.lead is not None
        if resume_state is not None:
            self._run.lead.mark = unseal(resume_state, Mark)
        return self._partition


class _Partition(StatefulSinkPartition[SinkItem, bytes]):
    def __init__(self, run: Run, lead: Lead) -> None:
        self._run = run
        self._lead = lead
        self._writer = Writer(run, lead)
        self._sync = Sync(lead)
        self._catch_up = CatchUp(run.positions)
        self._stored = {position.key: position for position in run.positions}

    @guarded
    def write_batch(self, values: list[SinkItem]) -> None:
        """Returning promises nothing. Only `snapshot` does."""
        with self._writer.work() as work:
            for item in values:
                self._add(item, work)
            self._catch_up.settle(work)

    @guarded
    def snapshot(self) -> bytes:
        """Blocks until the whole epoch is durable."""
        # With several workers a position can overtake its facts, but not the end of its epoch.
        with self._writer.work() as work:
            work.positions += [p for key, p in self._lead.read.items() if p != self._stored[key]]
        self._stored |= self._lead.read
        self._writer.flush()

        lead = self._lead
        assert self._run.id is not None
        synced_to = lead.mark.complete_to if lead.mark else 0
        complete_to = lead.commit_number if self._sync.done else synced_to
        return seal(Mark(self._run.id, complete_to, lead.commit_number))

    def _add(self, item: SinkItem, work: Work) -> None:
        match item:
            case Folded():
                work.add_facts(item.facts)
                work.rows |= item.rows
                self._catch_up.count(len(item.facts))
                self._catch_up.look_at(item)
            case Uncounted():
                work.add_facts(item.neutral)
                work.add_conflicts(item.conflicts)
                metrics.duplicates.inc(item.duplicates)
                self._catch_up.count(len(item.neutral) + item.duplicates)
                if item.synced and not self._sync.done:
                    self._sync.note(item.synced, work)
            case Progress():
                self._lead.read |= {position.key: position for position in item.positions}
                work.withheld += item.withheld
                work.unknown += item.unknown
                self._catch_up.expect(item)
            case Report() if self._sync.done:
                work.add_reported(item.rows)
            case Report():
                self._sync.hear(item, work)

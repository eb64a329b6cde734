"""What one of the writer's transactions holds, apart from its facts, which stream through."""

from dataclasses import dataclass, field

from dataflow.domain import batch
from dataflow.domain.batch import Facts
from dataflow.domain.facts import DEAL_CANCELLED, Fact
from dataflow.domain.lines import LatestLines
from dataflow.kafka.cluster import PartitionKey
from dataflow.sinks.progress import Arrivals
from dataflow.store import ledger, positions
from dataflow.store.connection import Connection
from dataflow.store.positions import Position
from dataflow.store.rows import Table
from dataflow.worker.items import Counted, Progress, SinkItem


@dataclass
class Transaction:
    """The fields from `positions` on are known once it has been written."""

    arrivals: Arrivals
    complete: list[Progress] = field(default_factory=list)  # batches whose last part is in it
    conflicts: list[Fact] = field(default_factory=list)
    reasons: set[str | None] = field(default_factory=set)
    totals: LatestLines = field(default_factory=LatestLines)
    facts: int = 0

    positions: dict[PartitionKey, Position] = field(default_factory=dict)
    set_aside: set[tuple[str, str, str]] = field(default_factory=set)  # agent, tenant, currency
    new_conflicts: list[Fact] = field(default_factory=list)
    new_reasons: list[str] = field(default_factory=list)
    mended: int = 0
    catches_up: bool = False

    @property
    def changes_something(self) -> bool:
        return bool(
            self.facts or self.conflicts or self.positions or self.mended or self.catches_up
        )

    def add(self, item: SinkItem) -> Facts | None:
        """Returns the item's new facts, which the caller must append to the ledger."""
        if isinstance(item, Progress):
            self.complete += self.arrivals.expect(item)
            return None
        if isinstance(item, Counted):
            facts, duplicates = item.entries.facts, 0
            self.totals.put(item.folded.lines)
            if (reasons := facts["cancel_reason"]).null_count < len(facts):
                self.reasons.update(reasons.unique().to_pylist())
        else:
            facts, duplicates = item.neutral, item.duplicates
            self.conflicts += batch.Some(item.conflicts)[:]
        self.complete += self.arrivals.count(item.stamp, len(facts) + duplicates)
        self.facts += len(facts)
        return facts if len(facts) else None

    def write(self, connection: Connection, table: Table, commit_number: int) -> None:
        if self.conflicts:
            self.new_conflicts = ledger.add_conflicts(connection, self.conflicts, commit_number)
        if unknown := [each for progress in self.complete for each in progress.unknown]:
            ledger.add_unknown_statuses(connection, unknown, commit_number)
        if withheld := [each for progress in self.complete for each in progress.withheld]:
            ledger.add_withheld(connection, withheld)
        if reasons := [each for each in self.reasons if each and each != DEAL_CANCELLED]:
            self.new_reasons = ledger.add_cancel_reasons(connection, reasons)
        self.positions = {at.key: at for progress in self.complete for at in progress.positions}
        if self.positions:
            positions.store(connection, self.positions.values())
        # Rows come last, because other services wait for their locks until we commit.
        for rows in self.totals.lines().whole_rows():
            table.write(connection, rows)
            self.set_aside |= {(*e.key, e.currency_id) for e in rows.lines.at(~rows.shown).totals()}

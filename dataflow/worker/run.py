"""One start of the worker, as its steps and threads see it."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from dataflow.domain.contract import Contract
from dataflow.kafka.cluster import Cluster, PartitionKey
from dataflow.settings import Settings
from dataflow.store import amendments, ledger, mappings, positions, rows, runs, shared_table
from dataflow.store.connection import Connection
from dataflow.store.positions import Position
from dataflow.worker.bytewax_compat.options import Options
from dataflow.worker.lease import Lease
from dataflow.worker.retry import Database
from dataflow.worker.snapshots import SinkSnapshot


class Generation(NamedTuple):
    """A stretch of a run in which what the steps remember is known to agree with PostgreSQL.

    After an amendment or a failed commit it no longer is. The writer then begins a new generation:
    readers go back to the committed positions, pages forget everything, and batches of the old
    generation are dropped wherever they are. Since PostgreSQL holds all that was committed, that
    loses nothing, and is the one remedy for every doubt.
    """

    number: int
    positions: list[Position]  # where reading begins
    contract: Contract
    table: rows.Table
    first_load: bool  # the ledger was empty, and has no indexes yet
    withdrawn: frozenset[str] = frozenset()  # the MessageIds of repairs that have been undone

    @classmethod
    def read(cls, connection: Connection, settings: Settings, row: runs.RunRow) -> Self:
        guids = shared_table.needs_guid_currencies(connection)
        meanings = mappings.meanings(connection)
        return cls(
            row.generation,
            positions.current(connection, settings.inputs),
            Contract(
                settings.currencies,
                guid_currencies=guids,
                meanings=meanings,
                limits=settings.limits,
            ),
            rows.Table(row.shadow, guids),
            first_load=not ledger.has_indexes(connection),
            withdrawn=amendments.withdrawn_repairs(connection),
        )


class Start(NamedTuple):
    """What process 0 found when it became the writer."""

    lease: Lease
    previous: runs.RunRow | None
    resumed: bool  # it has recovery state, or has stood by; otherwise the run is a rebuild

    @property
    def commit_number(self) -> int:
        return self.previous.commit_number if self.previous else 0

    @property
    def must_recompute(self) -> bool:
        """It is a rebuild, or follows one that was cut short."""
        return not (self.resumed and self.previous and self.previous.live)

    def generation_to_resume(self, saved: SinkSnapshot | None, workers: int) -> int | None:
        """The snapshot's, if nothing has happened since it was taken, as after a clean stop."""
        last = self.previous
        if saved is None or last is None or last.amended:
            return None
        now = SinkSnapshot(last.id, last.commit_number, last.generation, workers)
        return saved.generation if saved == now else None


@dataclass
class Run:
    settings: Settings
    kafka: Cluster
    database: Database  # for the pages' look-ups
    options: Options
    start: Start | None = None  # on process 0

    # By topic and reader: how much it has left of the backlog that it found when it opened.
    unread: dict[tuple[str, int], int] = field(default_factory=dict)

    # Once the flow runs, one thread changes these: on process 0 the writer, elsewhere the watcher.
    id: str | None = None
    generation: Generation | None = None
    caught_up: bool = False
    committed: dict[PartitionKey, Position] = field(default_factory=dict)  # on process 0
    synced: tuple[int, int] | None = None  # facts folded so far in a rebuild, and of how many

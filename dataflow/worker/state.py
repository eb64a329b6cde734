"""What the steps and threads of one process know about the run that they are part of."""

from dataclasses import dataclass, field
from threading import Event

from dataflow.domain.contract import Meanings
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store.connection import Connection
from dataflow.store.ledger import Size
from dataflow.store.positions import Position
from dataflow.telemetry import metrics
from dataflow.telemetry.health import health
from dataflow.telemetry.logs import log
from dataflow.worker.snapshots import Mark


@dataclass
class Lead:
    """The part that only process 0 has: it holds the writer's lock, and runs the sink."""

    connection: Connection
    session_name: str
    commit_number: int
    resumed: bool  # it found recovery state
    mark: Mark | None = None  # from that state, once Bytewax has loaded it
    ledger_size: Size | None = None  # as sync found it
    # For each partition: the position in PostgreSQL, and the offset up to which readers see facts.
    stored: dict[tuple[str, int], int] = field(default_factory=dict)
    visible: dict[tuple[str, int], int] = field(default_factory=dict)
    read: dict[tuple[str, int], Position] = field(default_factory=dict)  # as the sink last heard
    positions_stored: Event = field(default_factory=Event)


@dataclass
class Run:
    settings: Settings
    kafka: Cluster
    clustered: bool
    workers: int  # in all processes
    epoch_seconds: float
    lead: Lead | None = None

    # Other processes learn these from PostgreSQL, before they see the run as live.
    id: str | None = None
    positions: list[Position] = field(default_factory=list)  # where Kafka opens
    guid_currencies: bool = False
    meanings: Meanings = field(default_factory=dict)
    shadow: bool = False  # it fills the ledger, and leaves rows, group and DLQ alone

    flowing: Event = field(default_factory=Event)  # Bytewax has found its peers and begun
    live: bool = False

    def begin_flowing(self) -> None:
        health.turn()
        if health.mode == "starting":
            health.mode = "syncing"
        self.flowing.set()

    def go_live(self) -> None:
        if health.mode == "syncing":
            health.mode = "live"
        metrics.live.set(1)
        log.info("live", run=self.id)
        self.live = True

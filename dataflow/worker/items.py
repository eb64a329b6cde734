"""What travels between the flow's steps. An item is always a batch, never a single event."""

from typing import NamedTuple

from confluent_kafka import Message
from msgspec import Struct

from dataflow.domain.accruals import Entries
from dataflow.domain.batch import Facts
from dataflow.domain.columns import Headers
from dataflow.domain.envelope import unwrap
from dataflow.domain.facts import Fact
from dataflow.domain.rows import Folded
from dataflow.domain.spelling import Fields
from dataflow.kafka.cluster import PartitionKey
from dataflow.store.ledger import Withheld
from dataflow.store.positions import Position
from dataflow.telemetry.tracing import SampledEvent


class Stamp(NamedTuple):
    """Names a batch that was read from Kafka. Every item that comes of the batch carries it."""

    generation: int
    reader: str
    sequence: int
    first_load: bool  # the ledger has no indexes yet, so pages may forget nothing


class Progress(Struct):
    """How far a batch takes its reader. It goes to the sink behind the batch's dead letters."""

    stamp: Stamp
    positions: list[Position]  # of the partitions that have moved
    partitions: list[PartitionKey]  # all that this reader has
    behind: bool
    read_at: float
    facts: int = 0  # how many the batch held
    unknown: list[Fact] = []  # changes to a status that we don't know
    withheld: list[Withheld] = []  # in shadow, instead of dead letters
    warnings: dict[str, Facts] = {}  # by their log event
    sampled: list[SampledEvent] = []


class DeadLetter(Struct):
    message: Message
    headers: Headers
    source: Position
    reason: str

    @property
    def event(self) -> Fields:
        """Read again, since only the few that are logged or withheld need it."""
        return unwrap([self.message.value()], [self.headers]).at(0)


class Receipt(Struct):
    """A batch's progress, and the dead letters that must be safe before it counts."""

    letters: list[DeadLetter]
    progress: Progress


class Stated(Struct):
    """For dedup: facts, as valid messages state them."""

    stamp: Stamp
    facts: Facts


class New(Struct):
    """For the fold: new facts that count in a row."""

    stamp: Stamp
    entries: Entries


class Uncounted(Struct):
    """From dedup to the sink: all that changes no row."""

    stamp: Stamp
    neutral: Facts
    conflicts: Facts
    duplicates: int


class Counted(Struct):
    """From the fold to the sink: new facts, and their rows as they stand with those counted."""

    stamp: Stamp
    entries: Entries
    folded: Folded


SinkItem = Counted | Uncounted | Progress

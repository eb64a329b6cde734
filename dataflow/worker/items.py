"""What travels between the flow's steps. An item is always a batch, never a single event."""

from confluent_kafka import Message
from msgspec import Struct

from dataflow.domain.accruals import Change
from dataflow.domain.counters import Row, RowKey
from dataflow.domain.envelope import Headers
from dataflow.domain.facts import Fact
from dataflow.domain.rows import Folded
from dataflow.store.ledger import Withheld
from dataflow.store.positions import Position
from dataflow.telemetry.trace_notes import Note


class Progress(Struct):
    """How far one source has read. It goes to the sink behind the batch's dead letters."""

    positions: list[Position]  # of the partitions that have moved
    partitions: list[tuple[str, int]]  # all that this source reads
    behind: bool
    read_at: float
    facts: int = 0  # how many the batch held
    withheld: list[Withheld] = []  # in shadow, instead of dead letters
    unknown: list[Fact] = []  # changes to a status that we don't know
    notes: list[Note] = []  # of the events that are traced


class Messages(Struct):
    """Messages of one topic. They stay on the worker that read them."""

    messages: list[Message]
    opened: dict[int, Position]  # each partition as it stood when the run began
    progress: Progress


class DeadLetter(Struct):
    message: Message
    headers: Headers
    kafka_id: str
    reason: str
    ids: dict[str, str | None]


class Receipt(Struct):
    """A batch's progress, and the dead letters that must be safe before it counts."""

    letters: list[DeadLetter]
    progress: Progress


class Facts(Struct, gc=False):
    facts: list[Fact]
    from_ledger: bool = False


class Changes(Struct, gc=False):
    changes: list[Change]
    from_ledger: bool = False


class Uncounted(Struct, gc=False):
    """What dedup has for the sink: everything that changes no row."""

    neutral: list[Fact] = []
    conflicts: list[Fact] = []
    duplicates: int = 0
    synced: int = 0  # facts that came from the ledger


class RollCall(Struct):
    """Asks every fold page for its rows, once all dedup pages have passed it on."""

    dedup_pages: int = 0
    dedup_facts: int = 0


class Report(Struct):
    """One fold page's answer to a roll call."""

    rows: dict[RowKey, Row]
    fold_facts: int
    dedup_facts: int


SinkItem = Folded | Uncounted | Report | Progress

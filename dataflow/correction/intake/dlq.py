"""Reading the DLQ: onward from the stored positions, or the letters of given cases again."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from time import monotonic

from confluent_kafka import Message

from dataflow.correction.intake.letters import Letter
from dataflow.errors import Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.kafka.headers import headers_of
from dataflow.kafka.reader import LogChanged, Place, Reader
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import queries
from dataflow.telemetry.logs import log

BATCH = 5_000

_SURVEY_SECONDS = 10
_SILENCE_SECONDS = 15


class Dlq(Cluster):
    """Its methods raise Unavailable or Fatal."""

    def __init__(self, settings: KafkaSettings) -> None:
        super().__init__(settings)
        self.topic = settings.dlq_topic
        self.offsets: dict[int, range] = {}  # that each partition held at the last survey
        self.unread = 0  # of those
        self._kafka_id = ""
        self._reader: Reader | None = None
        self._survey_due = self._moved_at = 0.0

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        self._reader = None

    def survey(self) -> None:
        topic = self.topics([self.topic]).get(self.topic)
        self.offsets = self.held(self.topic, topic) if topic else {}
        self._kafka_id = topic.kafka_id if topic else ""
        self._survey_due = monotonic() + _SURVEY_SECONDS

    def take(self, connection: Connection, file: Callable[[list[Letter]], None]) -> int:
        """Give `file` the next letters, in one transaction with the positions after them.

        A partition that has diverged is read again from its start. Returns how many there were.
        """
        if monotonic() >= self._survey_due:
            self.survey()
        log_id = {"topic": self.topic, "kafka_id": self._kafka_id}
        rows = queries.dlq_places(connection, **log_id)
        stored = {partition: Place(offset, tuple(last)) for partition, offset, last in rows}
        if any(at.offset > self.offsets.get(p, range(0)).stop for p, at in stored.items()):
            self.survey()  # the log has grown since the last one, or has been replaced
        places = {
            p: stored[p] if p in stored and stored[p].offset <= held.stop else Place(held.start)
            for p, held in self.offsets.items()
        }
        messages, places = self._read(places) if places else ([], {})

        moved = [
            log_id | {"partition": p, "position": at.offset, "last_read": [*at.last_read]}
            for p, at in places.items()
            if at != stored.get(p)
        ]
        if moved:
            with connection.transaction():
                file(list(map(_letter, messages)))
                queries.set_dlq_place(connection, moved)
        if moved or not self.unread:
            self._moved_at = monotonic()
        self.unread = sum(max(0, self.offsets[p].stop - at.offset) for p, at in places.items())
        if self.unread and monotonic() - self._moved_at > _SILENCE_SECONDS:
            raise Unavailable("kafka", f"topic {self.topic}: no answer")
        return len(messages)

    def fetch(self, wanted: Iterable[tuple[int, int]]) -> list[Letter]:
        """The letters at those partitions and offsets, unless they have expired."""
        self.survey()
        left, found = {at for at in wanted if at[1] in self.offsets.get(at[0], ())}, []
        with closing(Reader(self, self.topic, refuse_holes=False)) as reader:
            while left:
                offsets = defaultdict[int, list[int]](list)
                for partition, offset in sorted(left):
                    # Reading through a short gap is quicker than asking the broker anew.
                    if not (run := offsets[partition]) or offset - run[-1] < BATCH:
                        run.append(offset)
                reader.assign({p: Place(run[0]) for p, run in offsets.items()})
                try:
                    for messages in reader.read_to({p: run[-1] + 1 for p, run in offsets.items()}):
                        letters = map(_letter, messages)
                        found += [each for each in letters if (each.partition, each.offset) in left]
                except LogChanged as change:
                    raise Unavailable("kafka", str(change)) from None
                left -= {(p, offset) for p, run in offsets.items() for offset in run}
        return found

    def scan(self, partition: int) -> Generator[list[Letter], None, None]:
        """Batches of all that a partition held at the last survey."""
        held = self.offsets[partition]
        with closing(Reader(self, self.topic, refuse_holes=False)) as reader:
            reader.assign({partition: Place(held.start)})
            for messages in reader.read_to({partition: held.stop}):
                yield list(map(_letter, messages))

    def _read(self, places: dict[int, Place]) -> tuple[list[Message], dict[int, Place]]:
        reader = self._reader = self._reader or Reader(self, self.topic, refuse_holes=False)
        if places != reader.places:
            reader.assign(places)
        try:
            return reader.read(BATCH, 0.02 if self.unread else 0)[0], reader.places
        except LogChanged as change:
            key = self.topic, change.partition
            start = self.starts([key])[key]
            if (expired := start - places[change.partition].offset) > 0:
                log.warning("dlq-gap", partition=change.partition, expired_unread=expired)
            else:
                log.warning("log-diverged", topic=self.topic, partitions=[change.partition])
            reader.assign(places | {change.partition: Place(start)})
            self._survey_due = 0
            return [], reader.places


def _letter(message: Message) -> Letter:
    place = message.partition() or 0, message.offset() or 0
    headers = dict(headers_of([message])[0] or ())
    return Letter(*place, message.timestamp()[1], message.key(), message.value(), headers)

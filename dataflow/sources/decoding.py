"""Messages in; facts, dead letters and what is to be said of them out."""

from collections import defaultdict
from itertools import compress
from time import time

import numpy as np
import pyarrow as pa
from confluent_kafka import Message

from dataflow.domain import batch
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.contract import Source, correlation, identify, of_other_versions
from dataflow.domain.envelope import Events, Headers, Unwrapper
from dataflow.domain.facts import Fact
from dataflow.kafka.headers import headers_of
from dataflow.settings import Topics
from dataflow.sources.sampling import sample
from dataflow.store.ledger import Withheld
from dataflow.store.positions import Position
from dataflow.telemetry import logs, metrics, tracing
from dataflow.worker.items import DeadLetter, Progress, Receipt, Stated
from dataflow.worker.run import Generation


class Decoding:
    """A batch of one topic, as it is being read."""

    def __init__(
        self,
        topics: Topics,
        unwrapper: Unwrapper,
        generation: Generation,
        opened: dict[int, Position],  # each partition as it stood when the generation began
    ) -> None:
        self.read_at = time()
        self._topics, self._unwrapper = topics, unwrapper
        self._generation, self._opened = generation, opened

        self._facts: list[Facts] = []
        self._letters: list[DeadLetter] = []
        self._warnings: defaultdict[str, list[Facts]] = defaultdict(list)
        self._unknown: list[Fact] = []
        self._sampled: list[tracing.SampledEvent] = []

    def add(self, messages: list[Message]) -> int:
        """Returns their size in bytes."""
        values, headers = list(map(Message.value, messages)), headers_of(messages)
        self._check(messages, headers, self._unwrapper.unwrap(values, headers))
        return sum(map(len, filter(None, values)))

    def finish(self, progress: Progress) -> list[Stated | Receipt]:
        if not self._facts:
            return [Receipt([], progress)]
        facts, letters = pa.concat_batches(self._facts), self._letters
        progress.facts, progress.unknown = len(facts), self._unknown
        progress.warnings = {e: pa.concat_batches(parts) for e, parts in self._warnings.items()}
        progress.sampled = self._sampled
        if self._generation.table.shadow:
            progress.withheld, letters = list(map(_withhold, letters)), []
        return [Stated(progress.stamp, facts), Receipt(letters, progress)]

    def _check(
        self, messages: list[Message], headers: list[Headers | None], events: Events
    ) -> None:
        generation, topic = self._generation, next(iter(self._opened.values()))
        source = Source(
            topic.topic_number,
            np.fromiter(map(Message.partition, messages), np.int32, len(messages)),
            np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
            lambda place: messages[place].timestamp()[1],
        )
        carries = [self._topics.inputs[topic.topic]] * len(messages)
        reading = generation.contract.read_batch(carries, events, source)
        facts = batch.chosen(reading.statements, reading.valid)
        if topic.topic == self._topics.corrected_topic and (withdrawn := generation.withdrawn):
            undone = batch.by_value(facts["message_id"], withdrawn.__contains__, np.bool_)
            facts = batch.chosen(facts, ~undone)
        self._facts.append(facts)
        metrics.consumed.inc(len(messages))
        correlations = map(correlation, compress(events["CorrelationId"], reading.valid))
        logs.each_fact("consumed", batch.Some(facts), own_fields=correlations)

        is_news = self._from(source, "position")  # a replay doesn't raise alerts again
        for event, applies in (
            ("unknown-status", reading.unknown & is_news),
            ("contract-mismatch", reading.valid & is_news & of_other_versions(events)),
        ):
            if applies.any():
                self._warnings[event].append(reading.statements.filter(applies))
        if reading.unknown.any():
            self._unknown += batch.objects(reading.statements.filter(reading.unknown))
        if tracing.tracer:
            refused = "withheld" if generation.table.shadow else "dead-lettered"
            self._sampled += sample(messages, events, reading, is_news, self.read_at, refused)
        if events.invalid:
            unsent = self._from(source, "dead_lettered_to")
            for at, fault in sorted(events.invalid.items()):
                if unsent[at]:
                    message, its_headers = messages[at], headers[at] or []
                    opened = self._opened[message.partition() or 0]
                    self._letters.append(DeadLetter(message, its_headers, opened, fault.reason))

    def _from(self, source: Source, mark: str) -> Array:
        """Whether each message is at or after that offset of its partition's position."""
        marks = np.zeros(max(self._opened) + 1, np.int64)
        marks[list(self._opened)] = [getattr(each, mark) for each in self._opened.values()]
        reached: Array = source.offsets >= marks[source.partitions]
        return reached


def _withhold(letter: DeadLetter) -> Withheld:
    source, ids = letter.source, identify(letter.event)
    place = (source.topic_number, source.partition, letter.message.offset() or 0)
    return Withheld(*place, letter.reason, ids["AccrualId"], ids["AgentUserId"], ids["TenantId"])

"""Choosing the events of a batch that get a trace. Never so many that they set the pace."""

from time import time

from confluent_kafka import Message
from msgspec.structs import astuple

from dataflow.domain.contract import identify
from dataflow.domain.envelope import METADATA, Values
from dataflow.domain.facts import Fact
from dataflow.domain.values import text
from dataflow.items import Messages
from dataflow.telemetry import logs, tracing
from dataflow.telemetry.trace_notes import Note, SampledFact

# Asking the sampler costs about as much as all else that we do for an event.
_OFFERS_PER_BATCH = 500
# Spans that come later than this would only litter traces that were closed long ago.
_OLDEST_SECONDS = 3600

_TRACEPARENT = METADATA.index("traceparent")

Unwrapped = tuple[Values, Values]


class Sampling:
    """Leaves its notes on the batch's progress."""

    def __init__(self, batch: Messages) -> None:
        self._batch = batch
        self._offers = _OFFERS_PER_BATCH

    def fact(self, message: Message, unwrapped: Unwrapped, fact: Fact) -> Fact:
        """The fact to pass on: marked, if it was chosen."""
        return SampledFact(*astuple(fact)) if self.offer(message, unwrapped) else fact

    def offer(
        self,
        message: Message,
        unwrapped: Unwrapped,
        outcome: str | None = None,
        reason: str | None = None,
    ) -> bool:
        if not self._offers:
            return False
        source, offset = self._batch.opened[message.partition() or 0], message.offset() or 0
        now, sent_at = time(), message.timestamp()[1] / 1000
        if offset < source.position or 0 < sent_at < now - _OLDEST_SECONDS:
            return False
        self._offers -= 1
        traceparent = text(unwrapped[1][_TRACEPARENT])
        if not (tracing.tracer and tracing.tracer.samples(traceparent)):
            return False
        if not logs.allows("trace"):
            self._offers = 0
            return False

        progress, ids = self._batch.progress, identify(*unwrapped)
        origin = (source.topic_number, source.partition, offset)
        progress.notes.append(
            Note(origin, source.topic, traceparent, ids, progress.read_at, now, outcome, reason)
        )
        return True

"""Choosing the events of a batch that get a trace. Never so many that they set the pace."""

from time import time

from confluent_kafka import Message
from msgspec.structs import astuple

from dataflow.domain.contract import Outcome, UnknownStatus, identify
from dataflow.domain.envelope import Events
from dataflow.domain.facts import Fact
from dataflow.domain.values import Invalid, text
from dataflow.store.positions import Position
from dataflow.telemetry import logs, tracing
from dataflow.telemetry.trace_notes import Note, SampledFact
from dataflow.worker.items import Messages

# Asking the sampler costs about as much as all else that we do for an event.
_OFFERS_PER_BATCH = 500
# Spans that come later than this would only litter traces that were closed long ago.
_OLDEST_SECONDS = 3600


class Sampling:
    """Leaves its notes on the batch's progress."""

    def __init__(self, batch: Messages, *, shadow: bool) -> None:
        self._batch = batch
        self._refused = "withheld" if shadow else "dead-lettered"
        self._offers = _OFFERS_PER_BATCH

    def choose(self, messages: list[Message], events: Events, outcomes: list[Outcome]) -> None:
        """Marks the chosen facts in `outcomes`."""
        for at, outcome in enumerate(outcomes):
            if not self._offers:
                return
            traceparent = text(events["traceparent"][at])
            if self._is_chosen(messages[at], traceparent):
                self._note(messages[at], traceparent, identify(events.at(at)), outcome)
                if isinstance(outcome, Fact):
                    outcomes[at] = SampledFact(*astuple(outcome))

    def _is_chosen(self, message: Message, traceparent: str | None) -> bool:
        is_replayed = (message.offset() or 0) < self._source(message).position
        if is_replayed or 0 < message.timestamp()[1] / 1000 < time() - _OLDEST_SECONDS:
            return False
        self._offers -= 1
        if not (tracing.tracer and tracing.tracer.samples(traceparent)):
            return False
        if not logs.allows("trace"):
            self._offers = 0
            return False
        return True

    def _note(
        self,
        message: Message,
        traceparent: str | None,
        ids: dict[str, str | None],
        outcome: Outcome,
    ) -> None:
        fate, reason = None, None
        if isinstance(outcome, Invalid):
            fate, reason = self._refused, outcome.reason
        elif isinstance(outcome, UnknownStatus):
            fate = "unknown-status"
        source, progress = self._source(message), self._batch.progress
        origin = (source.topic_number, source.partition, message.offset() or 0)
        progress.notes.append(
            Note(origin, source.topic, traceparent, ids, progress.read_at, time(), fate, reason)
        )

    def _source(self, message: Message) -> Position:
        return self._batch.opened[message.partition() or 0]

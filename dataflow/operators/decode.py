"""Messages in; facts out one way, dead letters and progress the other."""

import logging
from functools import cached_property
from itertools import repeat
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream
from confluent_kafka import Message

from dataflow.domain.columns import CHUNK
from dataflow.domain.contract import Contract, event_time, identify, of_other_versions
from dataflow.domain.envelope import Headers, unwrap
from dataflow.domain.facts import Fact
from dataflow.domain.spelling import Fields
from dataflow.domain.values import Invalid
from dataflow.kafka.headers import headers_of
from dataflow.operators.sampling import Sampling
from dataflow.store.ledger import Withheld
from dataflow.store.positions import Position
from dataflow.telemetry import logs, metrics, tracing
from dataflow.worker.items import DeadLetter, Facts, Messages, Receipt
from dataflow.worker.lifecycle import guarded
from dataflow.worker.state import Run


def decode(
    step: str, messages: Stream[Messages], run: Run
) -> tuple[Stream[Facts], Stream[Receipt]]:
    decoded = op.flat_map(step, messages, Decoder(run).decode)
    split = op.branch(f"{step}_split", decoded, lambda item: isinstance(item, Facts))
    return split.trues, split.falses  # type: ignore[return-value]


class Decoder:
    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def _contract(self) -> Contract:
        """Not before the first batch: the table's currency column is known only by then."""
        return Contract(
            self._run.settings.currencies,
            guid_currencies=self._run.guid_currencies,
            meanings=self._run.meanings,
        )

    @guarded
    def decode(self, batch: Messages) -> list[Facts | Receipt]:
        if not batch.messages:
            return [Receipt([], batch.progress)]
        reading = _Reading(batch, self._contract, self._run)
        metrics.consumed.inc(len(batch.messages))
        while messages := batch.messages[:CHUNK]:
            del batch.messages[:CHUNK]
            reading.add(messages)
        reading.announce()

        letters = reading.letters
        batch.progress.facts = len(reading.facts)
        if self._run.shadow:
            batch.progress.withheld, letters = [_withhold(each, batch) for each in letters], []
        return [Facts(reading.facts), Receipt(letters, batch.progress)]


class _Reading:
    """What has become of a batch's messages so far."""

    def __init__(self, batch: Messages, contract: Contract, run: Run) -> None:
        self.facts: list[Fact] = []
        self.letters: list[DeadLetter] = []
        self._unknown: list[Fact] = []
        self._other_version: list[Fact] = []
        self._batch = batch
        self._contract = contract
        self._source = next(iter(batch.opened.values()))
        self._carries = run.settings.inputs[self._source.topic]
        self._sampling = Sampling(batch, shadow=run.shadow) if tracing.tracer else None

    def add(self, messages: list[Message]) -> None:
        headers = headers_of(messages)
        events = unwrap(map(Message.value, messages), headers)
        partitions, offsets = map(Message.partition, messages), map(Message.offset, messages)
        origin: Any = (repeat(self._source.topic_number), partitions, offsets)
        outcomes = self._contract.read([self._carries] * len(messages), events, *origin)
        if self._sampling:
            self._sampling.choose(messages, events, outcomes)

        for at, outcome in enumerate(outcomes):
            if isinstance(outcome, Fact):
                if outcome.occurred_at is None:
                    outcome.occurred_at = event_time(outcome, messages[at].timestamp()[1])
                self.facts.append(outcome)
            elif isinstance(outcome, Invalid):
                self._dead_letter(messages[at], headers[at], outcome.reason, events.at(at))
            else:
                outcome.fact.occurred_at = event_time(outcome.fact, messages[at].timestamp()[1])
                self._batch.progress.unknown.append(outcome.fact)
                if _is_news(messages[at], self._batch):
                    self._unknown.append(outcome.fact)
        for at in of_other_versions(events):
            if isinstance(fact := outcomes[at], Fact) and _is_news(messages[at], self._batch):
                self._other_version.append(fact)

    def announce(self) -> None:
        logs.each_fact("consumed", self.facts)
        if self._unknown:
            metrics.unknown_statuses.inc(len(self._unknown))
            logs.each_fact("unknown-status", self._unknown, logging.WARNING)
        if self._other_version:
            metrics.contract_mismatches.inc(len(self._other_version))
            logs.each_fact("contract-mismatch", self._other_version, logging.WARNING)

    def _dead_letter(
        self, message: Message, headers: Headers | None, reason: str, event: Fields
    ) -> None:
        if _offset(message) >= _opened(message, self._batch).dead_lettered_to:
            kafka_id = self._source.kafka_id
            self.letters.append(
                DeadLetter(message, headers or [], kafka_id, reason, identify(event))
            )


def _is_news(message: Message, batch: Messages) -> bool:
    """A replay doesn't raise a message's alerts again."""
    return _offset(message) >= _opened(message, batch).position


def _offset(message: Message) -> int:
    return message.offset() or 0


def _opened(message: Message, batch: Messages) -> Position:
    return batch.opened[message.partition() or 0]


def _withhold(letter: DeadLetter, batch: Messages) -> Withheld:
    source, ids = _opened(letter.message, batch), letter.ids
    origin = (source.topic_number, source.partition, _offset(letter.message))
    return Withheld(*origin, letter.reason, ids["AccrualId"], ids["AgentUserId"], ids["TenantId"])

"""Messages in; facts out one way, dead letters and progress the other."""

import logging
from functools import cached_property

import bytewax.operators as op
from bytewax.dataflow import Stream
from confluent_kafka import Message

from dataflow.domain.contract import Contract, UnknownStatus, has_other_version, identify
from dataflow.domain.envelope import unwrap
from dataflow.domain.facts import Fact
from dataflow.domain.values import Invalid, kafka_time
from dataflow.items import DeadLetter, Facts, Messages, Receipt
from dataflow.kafka.headers import headers_of
from dataflow.lifecycle import guarded
from dataflow.operators.sampling import Sampling
from dataflow.run import Run
from dataflow.store.ledger import Withheld
from dataflow.store.positions import Position
from dataflow.telemetry import logs, metrics, tracing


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
        return Contract(self._run.settings.currencies, guid_currencies=self._run.guid_currencies)

    @guarded
    def decode(self, batch: Messages) -> list[Facts | Receipt]:
        if not batch.messages:
            return [Receipt([], batch.progress)]
        source = next(iter(batch.opened.values()))
        carries, topic_number = self._run.settings.inputs[source.topic], source.topic_number
        read = self._contract.read
        facts, letters, unknown, other_version = [], [], [], []
        sampling = Sampling(batch) if tracing.tracer else None

        # Each message is freed as soon as it is read, so the next reuses memory that is still in
        # the CPU's cache. That saves 1.5 µs an event.
        messages, count = batch.messages, len(batch.messages)
        messages.reverse()
        while messages:
            message = messages.pop()
            headers, unwrapped = headers_of(message), None
            try:
                payload, metadata = unwrapped = unwrap(message.value(), headers)
                fact = read(carries, payload, metadata)
            except Invalid as invalid:
                if _offset(message) >= _opened(message, batch).dead_lettered_to:
                    unwrapped = unwrapped or unwrap(b"{}", headers)
                    ids = identify(*unwrapped)
                    reason, kafka_id = invalid.reason, source.kafka_id
                    letters.append(DeadLetter(message, headers or [], kafka_id, reason, ids))
                    if sampling:
                        outcome = "withheld" if self._run.shadow else "dead-lettered"
                        sampling.offer(message, unwrapped, outcome, reason)
                continue
            except UnknownStatus as skipped:
                if _is_news(message, batch):
                    unknown.append(skipped.fact)
                    if sampling:
                        sampling.offer(message, (payload, metadata), "unknown-status")
                continue
            fact.topic_number = topic_number
            fact.kafka_partition = message.partition()  # type: ignore[assignment]
            fact.kafka_offset = message.offset()  # type: ignore[assignment]
            if fact.occurred_at is None:
                fact.occurred_at = kafka_time(message.timestamp()[1])
            if has_other_version(metadata) and _is_news(message, batch):
                other_version.append(fact)
            facts.append(sampling.fact(message, unwrapped, fact) if sampling else fact)

        _announce(count, facts, unknown, other_version)
        batch.progress.facts = len(facts)
        if self._run.shadow:
            batch.progress.withheld, letters = [_withhold(each, batch) for each in letters], []
        return [Facts(facts), Receipt(letters, batch.progress)]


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


def _announce(read: int, facts: list[Fact], unknown: list[Fact], other_version: list[Fact]) -> None:
    metrics.consumed.inc(read)
    logs.each_fact("consumed", facts)
    if unknown:
        metrics.unknown_statuses.inc(len(unknown))
        logs.each_fact("unknown-status", unknown, logging.WARNING)
    if other_version:
        metrics.contract_mismatches.inc(len(other_version))
        logs.each_fact("contract-mismatch", other_version, logging.WARNING)

"""Messages in; facts out one way, dead letters and progress the other."""

from functools import partial
from itertools import compress

import bytewax.operators as op
import numpy as np
from bytewax.dataflow import Stream
from confluent_kafka import Message

from dataflow.domain import batch
from dataflow.domain.amounts import Array
from dataflow.domain.contract import Source, correlation, identify, of_other_versions
from dataflow.operators.sampling import sample
from dataflow.settings import Topics
from dataflow.store.ledger import Withheld
from dataflow.telemetry import logs, metrics, tracing
from dataflow.worker.items import DeadLetter, Messages, Receipt, Stated
from dataflow.worker.lifecycle import guarded


def decode(
    step: str, messages: Stream[Messages], topics: Topics
) -> tuple[Stream[Stated], Stream[Receipt]]:
    decoded = op.flat_map(step, messages, partial(_decode, topics))
    split = op.branch(f"{step}_split", decoded, lambda item: isinstance(item, Stated))
    return split.trues, split.falses  # type: ignore[return-value]


@guarded
def _decode(topics: Topics, item: Messages) -> list[Stated | Receipt]:
    messages, progress = item.messages, item.progress
    if not messages:
        return [Receipt([], progress)]
    topic = next(iter(item.opened.values()))
    source = Source(
        topic.topic_number,
        np.fromiter(map(Message.partition, messages), np.int32, len(messages)),
        np.fromiter(map(Message.offset, messages), np.int64, len(messages)),
        lambda place: messages[place].timestamp()[1],
    )
    carries = [topics.inputs[topic.topic]] * len(messages)
    reading = item.generation.contract.read_batch(carries, item.events, source)
    facts = batch.chosen(reading.statements, reading.valid)
    if topic.topic == topics.corrected_topic and (withdrawn := item.generation.withdrawn):
        undone = batch.by_value(facts["message_id"], withdrawn.__contains__, np.bool_)
        facts = batch.chosen(facts, ~undone)
    progress.facts = len(facts)
    metrics.consumed.inc(len(messages))
    correlations = map(correlation, compress(item.events["CorrelationId"], reading.valid))
    logs.each_fact("consumed", batch.Some(facts), own_fields=correlations)

    is_news = _from(item, source, "position")  # a replay doesn't raise a message's alerts again
    warnings = {
        "unknown-status": reading.unknown & is_news,
        "contract-mismatch": reading.valid & is_news & of_other_versions(item.events),
    }
    progress.warnings = {e: reading.statements.filter(of) for e, of in warnings.items() if of.any()}
    if reading.unknown.any():
        progress.unknown = batch.objects(reading.statements.filter(reading.unknown))
    if tracing.tracer:
        progress.sampled = sample(item, reading, is_news)

    letters = _dead_letters(item, source) if item.events.invalid else []
    if item.generation.table.shadow:
        progress.withheld, letters = list(map(_withhold, letters)), []
    return [Stated(progress.stamp, facts), Receipt(letters, progress)]


def _from(item: Messages, source: Source, mark: str) -> Array:
    """Whether each message is at or after that offset of its partition's position."""
    marks = np.zeros(max(item.opened) + 1, np.int64)
    marks[list(item.opened)] = [getattr(position, mark) for position in item.opened.values()]
    reached: Array = source.offsets >= marks[source.partitions]
    return reached


def _dead_letters(item: Messages, source: Source) -> list[DeadLetter]:
    unsent, partitions = _from(item, source, "dead_lettered_to"), source.partitions.tolist()
    return [
        DeadLetter(
            item.messages[place],
            item.headers[place] or [],
            item.opened[partitions[place]],
            fault.reason,
            item.events.at(place),
        )
        for place, fault in sorted(item.events.invalid.items())
        if unsent[place]
    ]


def _withhold(letter: DeadLetter) -> Withheld:
    source, ids = letter.source, identify(letter.event)
    place = (source.topic_number, source.partition, letter.message.offset() or 0)
    return Withheld(*place, letter.reason, ids["AccrualId"], ids["AgentUserId"], ids["TenantId"])

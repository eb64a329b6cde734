"""Cuts a stream of messages into rounds, each small enough for the embedded Kafka to keep."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from zlib import crc32

from dataflow.admin.backfill.message import DEFAULT_TOPICS, Message, foresee, topic_names
from dataflow.demo.embedded_kafka import PARTITION_BYTES, PARTITIONS
from dataflow.domain.contract import Contract, UnknownStatus
from dataflow.domain.values import Invalid
from dataflow.errors import Fatal

MAX_MESSAGE_BYTES = 1024 * 1024  # Kafka's own default.

_ROOM = PARTITION_BYTES * 9 // 10
_FRAME_BYTES, _HEADER_FRAME_BYTES, _DEAD_LETTER_BYTES = 100, 10, 500
_TOPICS = topic_names(DEFAULT_TOPICS)


@dataclass
class Round:
    """Messages, each with its topic and partition, and what the contract makes of them."""

    messages: list[tuple[str, int, Message]] = field(default_factory=list)
    invalid: int = 0
    unknown_statuses: Counter[str] = field(default_factory=Counter)


def rounds(messages: Iterable[Message]) -> Iterator[Round]:
    """No round overfills a partition: neither an input's, nor the DLQ's with its dead letters."""
    current = Round()
    filled: Counter[tuple[str, int]] = Counter()
    for message, outcome in foresee(messages, Contract()):
        topic, size = _TOPICS[message.role], _size(message)
        fact = outcome.fact if isinstance(outcome, UnknownStatus) else outcome
        accrual_id = None if isinstance(fact, Invalid) else fact.accrual_id
        # One partition for an accrual, so that the first message to state a fact is the winner.
        partition = crc32(accrual_id.encode() if accrual_id else message.value or b"") % PARTITIONS
        needs = {(topic, partition): size}
        if not accrual_id:
            # The flow picks a dead letter's partition, so suppose that all go to one.
            needs[DEFAULT_TOPICS.dlq_topic, 0] = size + _DEAD_LETTER_BYTES

        if any(filled[place] + need > _ROOM for place, need in needs.items()):
            yield current
            current = Round()
            filled.clear()
        filled.update(needs)
        current.messages.append((topic, partition, message))
        current.invalid += not accrual_id
        if isinstance(outcome, UnknownStatus):
            current.unknown_statuses[outcome.fact.kind] += 1
    yield current


def _size(message: Message) -> int:
    size = _FRAME_BYTES + len(message.key or b"") + len(message.value or b"")
    for name, value in message.headers:
        size += _HEADER_FRAME_BYTES + len(name.encode()) + len(value or b"")
    if size > MAX_MESSAGE_BYTES:
        raise Fatal(
            f"The event on line {message.line} takes {size:,} bytes, and the limit is "
            f"{MAX_MESSAGE_BYTES:,}. If that line holds many events, give each a line of its own."
        )
    return size

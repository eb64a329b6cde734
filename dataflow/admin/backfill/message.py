"""A Kafka message that is yet to be sent, from the traffic generator or from a file."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from dataflow.domain.columns import batches
from dataflow.domain.contract import Contract, Outcome, Source
from dataflow.domain.envelope import Headers, unwrap
from dataflow.settings import Topics

Role = Literal["created", "status", "corrected"]


class Message(NamedTuple):
    role: Role
    key: bytes | None
    value: bytes | None
    headers: Headers = ()
    timestamp_ms: int = 0  # To a producer, 0 means now.
    line: int | None = None  # Where it starts in its file.


def topic_names(topics: Topics) -> dict[Role, str]:
    return {
        "created": topics.created_topic,
        "status": topics.status_topic,
        "corrected": topics.corrected_topic,
    }


# The default names, whatever the environment says.
DEFAULT_TOPICS = Topics.model_construct()


def foresee(messages: Iterable[Message], contract: Contract) -> Iterator[tuple[Message, Outcome]]:
    """Each message, with what the worker will make of it."""
    carries = {
        role: DEFAULT_TOPICS.inputs[name] for role, name in topic_names(DEFAULT_TOPICS).items()
    }
    for batch in batches(messages):
        events = unwrap([each.value for each in batch], [each.headers for each in batch])
        source = Source.of_file([each.timestamp_ms for each in batch])
        outcomes = contract.read([carries[each.role] for each in batch], events, source)
        yield from zip(batch, outcomes, strict=True)

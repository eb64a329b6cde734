"""A Kafka message that is yet to be sent, from the traffic generator or from a file."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from dataflow.settings import Topics

Role = Literal["created", "status", "corrected"]


class Message(NamedTuple):
    role: Role
    key: bytes | None
    value: bytes | None
    headers: Sequence[tuple[str, bytes | None]] = ()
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

"""Reading messages' headers."""

from collections.abc import Iterable

from confluent_kafka import Message

from dataflow.domain.columns import attempt
from dataflow.domain.envelope import Headers


def headers_of(messages: Iterable[Message]) -> list[Headers | None]:
    """Call it once for each message. A name that isn't UTF-8 takes the other headers with it.

    The client then returns a broken list with its error still pending. A direct call may miss
    that, and `map` doesn't.
    """
    read = map(Message.headers, messages)
    return attempt(read, (SystemError, UnicodeError), lambda *_: None)  # type: ignore[arg-type]

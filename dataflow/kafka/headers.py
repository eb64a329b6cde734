"""Reading a message's headers."""

from operator import call

from confluent_kafka import Message

from dataflow.domain.envelope import Headers


def headers_of(message: Message) -> Headers | None:
    """Call it once for each message. A name that isn't UTF-8 takes the other headers with it.

    The client then returns a broken list with its error still pending. A direct call may miss
    that, and `call` doesn't.
    """
    try:
        return call(Message.headers, message)  # type: ignore[return-value]
    except (SystemError, UnicodeError):
        return None

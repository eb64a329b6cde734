"""What may be said of an error. Only our own errors' text is known to quote no amount."""

from traceback import extract_tb

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.telemetry.logs import log

EXPECTED = (Fatal, Stale, Unavailable)

_NAMES = {"postgres": "The database", "kafka": "Kafka"}


def told(error: Exception, already: str | None = None) -> str:
    """A line for support staff. Unless that was `already` said, the cause is logged."""
    text = _in_plain_words(error)
    if text == already:
        return text
    if isinstance(error, EXPECTED):
        log.error("console-error", message=str(error), where=[])
    else:
        where = [f"{frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)]
        log.error("console-error", message=type(error).__name__, where=where[-5:])
    return text


def _in_plain_words(error: Exception) -> str:
    match error:
        case Unavailable():
            return f"{_NAMES.get(error.dependency, error.dependency)} isn't answering."
        case Fatal() | Stale() if str(error).startswith(("PostgreSQL", "REWARDS_DATABASE_URL")):
            return "The database refuses the console. Its log tells an operator what to change."
        case Fatal() | Stale():
            return str(error)
    return "The console has a fault. Its log tells an operator where."

"""What may be said of an error. Only our own errors' text is known to quote no amount."""

from traceback import extract_tb

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.telemetry.logs import log

EXPECTED = (Fatal, Stale, Unavailable)


def told(error: Exception, already: str | None = None) -> str:
    """A line for a person. It is logged too, unless it is what was `already` said."""
    if isinstance(error, EXPECTED):
        text, where = str(error), []
    else:
        text = f"The console has a fault ({type(error).__name__}). Its log says where."
        where = [f"{frame.filename}:{frame.lineno}" for frame in extract_tb(error.__traceback__)]
    if text != already:
        log.error("console-error", message=text, where=where[-5:])
    return text

"""No content may stop the work on cases. What fails is set apart, and the rest goes on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from traceback import extract_tb
from typing import TypeVar

import psycopg

from dataflow.errors import Fatal, Stale, Unavailable
from dataflow.store.connection import Connection
from dataflow.telemetry import logs
from dataflow.telemetry.logs import log

T = TypeVar("T")

_REFUSED_VALUE = ("22", "23", "54")  # SQLSTATE classes: bad data, a broken constraint, too large


@contextmanager
def caught(stage: str) -> Iterator[list[str]]:
    """Yields a list, which gets a line for a person if the block fails. Outages pass through."""
    failure: list[str] = []
    try:
        yield failure
    except Exception as error:
        if not _may_be_content(error):
            raise
        # An error's own text may quote the message.
        name = type(error).__name__
        failure.append(f"{stage} failed on it ({name}); `show --raw` prints the message")
        if logs.allows("case-failed"):
            where = [f"{at.filename}:{at.lineno}" for at in extract_tb(error.__traceback__)]
            log.error("case-failed", stage=stage, error=name, where=where[-5:])


def in_parts(
    stage: str, connection: Connection, work: Callable[[Sequence[T]], object], items: Sequence[T]
) -> list[tuple[T, str]]:
    """Work on the items in one transaction, or else in halves. Returns those that fail alone."""
    if not items:
        return []
    with caught(stage) as failure, connection.transaction():
        work(items)
    if not failure or len(items) == 1:
        return [(items[0], why) for why in failure]
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return [failed for half in halves for failed in in_parts(stage, connection, work, half)]


def _may_be_content(error: Exception) -> bool:
    if isinstance(error, psycopg.Error):
        is_refused = (error.sqlstate or "").startswith(_REFUSED_VALUE)
        return is_refused or isinstance(error, psycopg.DataError)
    return not isinstance(error, Fatal | Stale | Unavailable)

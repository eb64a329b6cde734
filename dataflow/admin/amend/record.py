"""The record of who changed the numbers, and why."""

from collections.abc import Iterable

from msgspec import Struct

from dataflow.domain.facts import Fact
from dataflow.errors import Fatal
from dataflow.store import amendments
from dataflow.store.connection import Connection

_MAX_LENGTH = 2_000


class Author(Struct, frozen=True):
    name: str
    reason: str | None

    def __post_init__(self) -> None:
        for text in (self.name, self.reason):
            if text is not None and not (text.strip() and text.isprintable()):
                raise Fatal("A name or a reason must be one line of text, and not empty.")
            if len(text or "") > _MAX_LENGTH:
                raise Fatal(f"A name or a reason may have {_MAX_LENGTH} characters at most.")


def record(
    connection: Connection,
    action: str,
    subject: str,
    author: Author,
    facts: Iterable[tuple[str, Fact]] = (),
) -> int:
    """Returns the amendment's number. `facts` are those that it touches, each after its outcome."""
    return amendments.record(connection, action, subject, author.name, author.reason, facts)

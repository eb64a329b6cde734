"""The record of who changed the numbers, and why."""

from collections.abc import Iterable

from msgspec import Struct, structs

from dataflow.domain.facts import Fact
from dataflow.errors import Fatal
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries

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
    number: int = queries.add_amendment(
        connection, action=action, subject=subject, made_by=author.name, reason=author.reason
    )
    touched = [structs.asdict(fact) | {"outcome": outcome} for outcome, fact in facts]
    for start in range(0, len(touched), 50_000):
        part = as_json(touched[start : start + 50_000])
        queries.add_amended_facts(connection, amendment=number, facts=part)
    return number

"""What the model has learnt from decisions."""

from collections.abc import Iterable

from msgspec import Struct, structs

from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select


class Lesson(Struct):
    decision_id: int
    symptom: str
    edit: str  # the one that explains the decision
    scores: dict[str, bool] = {}  # each prediction that the model had, and whether it was right
    first_was_right: bool | None = None  # of the suggestions, if it had any
    resets: bool = False  # an undo, or a contradiction by the producer: trust starts again


def add(connection: Connection, lessons: Iterable[Lesson]) -> None:
    queries.add_lessons(connection, lessons=as_json(list(map(structs.asdict, lessons))))


def recent(connection: Connection, memory: int) -> list[Lesson]:
    """So many of each symptom, the oldest first."""
    return select(connection, queries.recent_lessons, Lesson, memory=memory)


def version(connection: Connection) -> tuple[int, int]:
    """It changes when a lesson is added or deleted."""
    count, latest = queries.lessons_version(connection)
    return count, latest

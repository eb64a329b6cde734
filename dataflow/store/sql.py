"""The named queries in `queries/`, and turning their rows into objects by column name."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import aiosql
import msgspec
import psycopg
from msgspec import Struct

T = TypeVar("T")
S = TypeVar("S", bound=Struct)

queries: Any = aiosql.from_path(Path(__file__).parent / "queries", "psycopg")


def select(
    connection: psycopg.Connection[Any], query: Any, into: type[S], /, **parameters: object
) -> list[S]:
    """The query's rows as objects. A column that `into` has no field for is left out."""
    with connection.cursor(row_factory=by_name(into)) as cursor:
        return cursor.execute(query.sql, parameters).fetchall()


def by_name(into: type[S]) -> Callable[[Any], Callable[[Sequence[Any]], S]]:
    """A row factory for psycopg."""

    def factory(cursor: Any) -> Callable[[Sequence[Any]], S]:
        names = [column.name for column in cursor.description or ()]
        wanted = [(name, at) for at, name in enumerate(names) if name in into.__struct_fields__]
        return lambda row: into(**{name: row[at] for name, at in wanted})

    return factory


def as_json(batch: object) -> str:
    """A batch as one parameter, for `json_populate_recordset`."""
    return msgspec.json.encode(batch).decode()


def from_json(rows: Any, into: type[T]) -> list[T]:
    """Rows that are one JSON text each, for objects that hold other objects."""
    decode = msgspec.json.Decoder(into).decode
    return [decode(text) for (text,) in rows]

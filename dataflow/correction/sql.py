"""The named queries, and the JSON in which whole batches go to and come from them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import aiosql
import msgspec

T = TypeVar("T")

queries: Any = aiosql.from_path(Path(__file__).parent / "queries", "psycopg")


def encoded(batch: object) -> str:
    return msgspec.json.encode(batch).decode()


def decoded(rows: Iterable[tuple[str]], kind: type[T]) -> list[T]:
    decode = msgspec.json.Decoder(kind).decode
    return [decode(text) for (text,) in rows]

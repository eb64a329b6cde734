"""The format of recovery state: a version, a checksum, and MessagePack."""

from typing import Final, TypeVar

from msgspec import Struct, msgpack
from xxhash import xxh3_64_digest

from dataflow.errors import BadState

T = TypeVar("T")

# Raise it with any change to the rules, to what a page holds, or to which page holds what.
# State of another version is dropped, and the worker rebuilds from the ledger.
VERSION: Final = 2

_HEADER_BYTES = 9


class PageSnapshot(Struct, array_like=True):
    generation: int = 0
    records: bytes = b""
    currencies: dict[int, str] = {}


class SinkSnapshot(Struct, array_like=True):
    """The pages of the same epoch may be used again only if all this still holds at the start."""

    run_id: str
    commit_number: int
    generation: int
    workers: int


def seal(state: Struct) -> bytes:
    body = msgpack.encode(state)
    return _header(body) + body


def unseal(snapshot: object, kind: type[T]) -> T:
    if isinstance(snapshot, bytes):
        body = memoryview(snapshot)[_HEADER_BYTES:]
        if snapshot[:_HEADER_BYTES] == _header(body):
            return msgpack.decode(body, type=kind)
    raise BadState("the recovery state is damaged, or of another version")


def _header(body: bytes | memoryview) -> bytes:
    return bytes([VERSION]) + xxh3_64_digest(body)

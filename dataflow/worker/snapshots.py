"""The format of recovery state: a version, a checksum, and MessagePack."""

from typing import Final, TypeVar

from msgspec import Struct, msgpack
from xxhash import xxh3_64_digest

from dataflow.errors import BadState

T = TypeVar("T")

# Raise it with any change to the rules, to what a page holds, or to which page holds what.
# State of another version is dropped and rebuilt from the ledger.
VERSION: Final = 1

_HEADER_BYTES = 9


class Mark(Struct, array_like=True):
    """The sink's snapshot: how the pages of the same epoch stand to the ledger."""

    run_id: str
    complete_to: int  # they hold every fact up to this commit,
    reaches: int  # and none of a later commit than this one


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

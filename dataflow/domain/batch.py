"""A batch of facts as Arrow columns, which is how they travel from decoding to the ledger.

It has a column for each field of `Fact`. A Python object for each fact would halve our speed, so
`objects` is for the few that are logged or shown.
"""

from binascii import hexlify
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any, Final, TypeVar, get_type_hints

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from dataflow.domain import amounts
from dataflow.domain.amounts import Array
from dataflow.domain.facts import KINDS, Fact, Guid, Int32, compared

T = TypeVar("T")
Facts = pa.RecordBatch

GUID: Final = pa.binary(16)
AMOUNT: Final = pa.binary(4 * amounts.WIDTH)
TIME: Final = pa.timestamp("us", "UTC")

_TYPES: dict[Any, pa.DataType] = {
    Guid: GUID,
    Decimal: AMOUNT,
    datetime | None: TIME,
    str: pa.string(),
    str | None: pa.string(),
    bool: pa.bool_(),
    Int32: pa.int32(),
    int: pa.int64(),
}
SCHEMA: Final = pa.schema(
    [(name, _TYPES[hint]) for name, hint in get_type_hints(Fact, include_extras=True).items()]
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing
_BETWEEN_HYPHENS = [at for at in range(36) if at not in (8, 13, 18, 23)]


def of(facts: Sequence[Fact]) -> Facts:
    columns = []
    for field in SCHEMA:
        values = [getattr(fact, field.name) for fact in facts]
        if field.type == GUID:
            columns.append(packed(guid_words(values)))
        elif field.type == AMOUNT:
            columns.append(packed(amounts.of(values).astype(np.int32)))
        else:
            columns.append(pa.array(values, field.type))
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)


def objects(facts: Facts) -> list[Fact]:
    columns: list[list[Any]] = []
    for column in facts.columns:
        if column.type == GUID:
            columns.append(guid_texts(words(column)))
        elif column.type == AMOUNT:
            columns.append(amounts.decimals(amounts_in(column)))
        elif column.type == TIME:
            columns.append(times(column.view(pa.int64()).to_pylist()))
        else:
            columns.append(column.to_pylist())
    return list(map(Fact, *columns))


class Some:
    """Facts of a batch, or those where a mask is true. Only a slice that is asked for is made."""

    def __init__(self, facts: Facts, mask: Array | None = None) -> None:
        self._facts = facts
        self._places = np.arange(len(facts)) if mask is None else np.flatnonzero(mask)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, part: slice) -> list[Fact]:
        places = self._places[part]
        return objects(self._facts.take(places)) if len(places) else []


def chosen(facts: Facts, mask: Array) -> Facts:
    """Never a slice: even an empty one takes the whole batch with it to another process."""
    return facts if mask.all() else facts.filter(mask)


def part(records: Array, places: Array | slice) -> Array:
    return opaque(records)[places].view(records.dtype)


def opaque(records: Array) -> Array:
    """As bare bytes, which NumPy copies several times faster than field by field."""
    return records.view(f"V{records.itemsize}")


def packed(matrix: Array) -> "pa.Array[Any]":
    """A column of ids or amounts: one value from each row of the matrix."""
    matrix = np.ascontiguousarray(matrix)
    kind = pa.binary(matrix.shape[1] * matrix.itemsize)
    return pa.Array.from_buffers(kind, len(matrix), [None, pa.py_buffer(matrix)])


def words(column: "pa.Array[Any]") -> Array:
    """A view of a column of ids or amounts, with a row of 64-bit words for each."""
    width = column.type.byte_width // 8
    every = np.frombuffer(column.buffers()[1] or b"", np.uint64).reshape(-1, width)
    return every[column.offset : column.offset + len(column)]


def amounts_in(column: "pa.Array[Any]") -> Array:
    return words(column).view(np.int32)


def microseconds(column: "pa.Array[Any]", absent: int) -> Array:
    numbers = column.view(pa.int64())
    filled: Array = (numbers.fill_null(absent) if column.null_count else numbers).to_numpy()
    return filled


def times(microseconds: Sequence[int | None]) -> list[datetime | None]:
    return [None if each is None else _EPOCH + each * _MICROSECOND for each in microseconds]


def guid_words(texts: Sequence[str]) -> Array:
    return unhex("".join(texts))


def unhex(guids: str) -> Array:
    return np.frombuffer(bytes.fromhex(guids.replace("-", " ")), np.uint64).reshape(-1, 2)


def guid_texts(ids: Array) -> list[str]:
    texts = np.full((len(ids), 37), ord("-"), np.uint8)
    texts[:, _BETWEEN_HYPHENS] = np.frombuffer(hexlify(ids.tobytes()), np.uint8).reshape(-1, 32)
    texts[:, 36] = ord(" ")
    return texts.tobytes().decode().split()


def by_value(column: "pa.Array[Any]", function: Callable[[Any], object], dtype: Any) -> Array:
    """`function` of each value, for a column with few distinct ones."""
    encoded = column.dictionary_encode(null_encoding="encode")
    results = np.array([function(value) for value in encoded.dictionary.to_pylist()], dtype)
    mapped: Array = results[encoded.indices.to_numpy()]
    return mapped


def kinds(facts: Facts) -> Array:
    """Each fact's place in KINDS."""
    return by_value(facts["kind"], KINDS.index, np.uint8)


def digest(facts: Facts, names: Sequence[str], seed: Array | None = None) -> Array:
    """64 bits for each fact, equal where those fields are equal as terms. It extends `seed`."""
    mixed = np.zeros(len(facts), np.uint64) if seed is None else seed.copy()
    for name in names:
        mix(mixed, _as_words(name, facts[name]))
    return mixed


def mix(hashes: Array, words: Sequence[Array] | Array) -> Array:
    """Stir each column of words into the hashes, in place."""
    for word in words:
        hashes ^= word.view(np.uint64)
        for _ in range(2):  # after one round, the high bytes have yet to reach the low ones
            hashes *= _MIXER
            hashes ^= hashes >> np.uint64(32)
    return hashes


def _as_words(name: str, column: "pa.Array[Any]") -> Sequence[Array] | Array:
    if column.type == GUID:
        return words(column).T
    if column.type == AMOUNT:
        return words(column).T[: amounts.LIMBS // 2]  # without the places: 15 is 15.00
    if column.type == TIME:
        return [microseconds(column, absent=-(2**63)).view(np.uint64)]
    return [by_value(column, lambda text: text_digest(str(compared(name, text))), np.uint64)]


def text_digest(text: str) -> int:
    return xxh3_64_intdigest(text.encode())

"""Whole columns in PostgreSQL's binary form, made with no Python object for each value."""

import struct
from typing import Final

import numpy as np
from psycopg import postgres
from psycopg.abc import Buffer
from psycopg.adapt import Dumper
from psycopg.pq import Format

from dataflow.domain import amounts
from dataflow.domain.amounts import Array
from dataflow.domain.values import MAX_PLACES

SINCE_1970: Final = 946_684_800_000_000  # PostgreSQL counts microseconds from 2000


class Encoded(bytes):
    """A parameter that is in the binary form of the type that its query casts it to."""


class EncodedDumper(Dumper):
    format = Format.BINARY

    def dump(self, obj: Encoded) -> Buffer:
        return obj


def numerics(limbs: Array, places: Array) -> Array:
    """A numeric is four 16-bit numbers, then digits in base 10,000. Spare zeros do no harm."""
    digits = 2 * limbs.shape[1]
    encoded = np.zeros((len(limbs), 4 + digits), ">i2")
    encoded[:, :2] = digits, digits - MAX_PLACES // 4 - 1  # how many, and the first one's power
    encoded[:, 3] = places
    for limb in amounts.used(limbs, limbs.shape[1]):
        encoded[:, 4 + 2 * limb], encoded[:, 5 + 2 * limb] = np.divmod(limbs[:, limb], 10_000)
    return encoded


def array(kind: str, values: Array, sizes: Array | None = None) -> Encoded:
    """An array of that type, from each row's bytes, or the first `sizes` of them. -1 is null."""
    data = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    cells = np.empty((len(data), 4 + data.shape[1]), np.uint8)
    cells[:, :4].view(">i4")[:, 0] = data.shape[1] if sizes is None else sizes
    cells[:, 4:] = data
    if sizes is not None and sizes.min() < data.shape[1]:
        cells = cells[np.arange(cells.shape[1]) < 4 + np.maximum(sizes, 0)[:, None]]
    # One dimension, which may have nulls, its length, and the number of its first element.
    header = struct.pack(">iiIii", 1, 1, postgres.types[kind].oid, len(data), 1)
    return Encoded(header + cells.tobytes())

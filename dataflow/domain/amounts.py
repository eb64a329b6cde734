"""Exact amounts in NumPy. No machine number has 46 digits, so an amount is six limbs of eight.

The limbs hold the amount times 10^28, the most significant first. They add up with no carrying,
which is left to `decimals`. After them comes the number of decimal places that it was written with.
"""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from dataflow.domain.facts import EXACT
from dataflow.domain.values import MAX_PLACES, MAX_WHOLE_DIGITS

Array = NDArray[Any]

LIMBS: Final = 6
PLACES: Final = LIMBS  # where the number of places is
WIDTH: Final = 8  # the last is padding
BASE: Final = 10**8

_POINT = 8 * LIMBS - MAX_PLACES  # how many of the digits are before the decimal point
_DIGIT_VALUES = 10.0 ** np.arange(7, -1, -1)
_LIMB_VALUES = np.array([BASE**power for power in reversed(range(LIMBS))], object)
_UNITS = np.array([10 ** (MAX_PLACES - places) for places in range(MAX_PLACES + 1)], object)


def parse(texts: bytes) -> tuple[Array, Array]:
    """Texts that each end in a NUL: their amounts, and which of them are plain, like `1500.50`.

    Any other, also one with too many digits, comes out as zero.
    """
    chars = np.frombuffer(texts, np.uint8)
    ends = np.flatnonzero(chars == 0)
    lengths = ends + 1
    lengths[1:] -= ends[:-1] + 1
    owners = np.repeat(np.arange(len(ends)), lengths)

    points, marks = ends.copy(), np.flatnonzero(chars == ord("."))
    points[owners[marks]] = marks
    whole, places = points - (ends - lengths + 1), np.maximum(ends - points - 1, 0)
    digits = chars - np.uint8(ord("0"))
    at = np.flatnonzero(digits < 10)
    plain = np.bincount(owners[at], minlength=len(ends)) == whole + places
    plain &= (whole > 0) & (whole <= MAX_WHOLE_DIGITS) & (places <= MAX_PLACES)
    plain &= ends - points != 1

    at = at[plain[owners[at]]]
    owners = owners[at]
    steps = at - points[owners]
    positions = _POINT + steps - (steps > 0)
    values = digits[at] * _DIGIT_VALUES[positions & 7]  # a float holds eight digits exactly
    sums = np.bincount(owners * WIDTH + (positions >> 3), values, len(ends) * WIDTH)
    amounts = sums.astype(np.int32).reshape(-1, WIDTH)
    amounts[:, PLACES] = places * plain
    return amounts, plain


def of(values: Iterable[Decimal]) -> Array:
    """Sums too, which may be larger than any one amount."""
    values = list(values)
    rest = np.array([int(value.scaleb(MAX_PLACES, EXACT)) for value in values], object)
    amounts = np.zeros((len(values), WIDTH), np.int64)
    for limb, unit in enumerate(_LIMB_VALUES):
        amounts[:, limb], rest = rest // unit, rest % unit
    places = [-int(value.as_tuple().exponent) for value in values]
    amounts[:, PLACES] = np.clip(places, 0, MAX_PLACES)
    return amounts


def decimals(amounts: Array) -> list[Decimal]:
    limbs, places = used(amounts), amounts[:, PLACES]
    units = amounts[:, limbs].astype(object) @ _LIMB_VALUES[limbs] // _UNITS[places]
    return list(map(EXACT.scaleb, units.tolist(), (-places).tolist()))


def smaller(one: Array, other: Array) -> Array:
    gaps = (other - one)[:, :LIMBS]
    first_gap = gaps[np.arange(len(gaps)), (gaps != 0).argmax(axis=1)]
    return np.where((first_gap < 0)[:, None], other, one)


def less(one: Array, other: Array) -> Array:
    difference: Array = one - other
    difference[:, PLACES] = np.maximum(one[:, PLACES], other[:, PLACES])
    return difference


def add_at(sums: Array, at: Array, amounts: Array) -> None:
    for limb in used(amounts):
        np.add.at(sums[:, limb], at, amounts[:, limb].astype(np.int64))
    np.maximum.at(sums[:, PLACES], at, amounts[:, PLACES].astype(np.int64))


def carried(sums: Array) -> Array:
    """Sums' limbs, each from 0 to below BASE. They need one more at the front."""
    limbs = np.zeros((len(sums), 1 + LIMBS), np.int64)
    for limb in reversed(range(LIMBS)):
        limbs[:, limb], limbs[:, limb + 1] = np.divmod(sums[:, limb] + limbs[:, limb + 1], BASE)
    return limbs


def used(amounts: Array, limbs: int = LIMBS) -> list[int]:
    """Most amounts have digits in only two of their limbs."""
    return [limb for limb in range(limbs) if amounts[:, limb].any()]

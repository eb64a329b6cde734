"""A table in memory: NumPy records, found by the bytes of their field `key`."""

from collections import defaultdict
from itertools import count

import numpy as np

from dataflow.domain.amounts import Array


class Records:
    def __init__(self, blank: Array, saved: bytes = b"") -> None:
        """`blank` is the record that a new key gets, and `saved` is from `save`."""
        self._blank = blank
        self._numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        self._records = np.empty(0, blank.dtype)
        if saved:
            self.put(np.frombuffer(saved, blank.dtype))

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, field: str) -> Array:
        """A view of one field of every record. It is good until the next key is added."""
        return self._records[field][: len(self)]

    def numbers(self, keys: Array) -> Array:
        """The number of each key's record. A key is a row of words. New keys come last."""
        known, keys = len(self), np.ascontiguousarray(keys)
        as_bytes = keys.view(f"V{keys.itemsize * keys.shape[1]}").ravel().tolist()
        numbers = np.fromiter(map(self._numbers.__getitem__, as_bytes), np.intp, len(keys))
        if len(self) > known:
            self._make_room(known)
            new = numbers >= known
            self["key"][numbers[new]] = keys[new]
        return numbers

    def take(self, numbers: Array) -> Array:
        """A copy of those records."""
        return _whole(self._records).take(numbers).view(self._blank.dtype)

    def put(self, records: Array) -> None:
        """Add these records, in place of any with the same keys."""
        numbers = self.numbers(records["key"])
        _whole(self._records)[numbers] = _whole(records)

    def save(self) -> bytes:
        return _whole(self._records)[: len(self)].tobytes()

    def _make_room(self, known: int) -> None:
        if len(self) > len(self._records):
            held, self._records = self._records, np.empty(2 * len(self), self._blank.dtype)
            _whole(self._records)[:known] = _whole(held)[:known]
        _whole(self._records)[known : len(self)] = _whole(self._blank)


def _whole(records: Array) -> Array:
    """As opaque bytes, which NumPy copies several times faster than field by field."""
    return records.view(f"V{records.itemsize}")

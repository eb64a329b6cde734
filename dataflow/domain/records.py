"""A table in memory: NumPy records, found by their field `key`, a whole batch of keys at a time.

It is a hash table with open addressing. A dict would need a Python object for each key.
"""

import numpy as np

from dataflow.domain.amounts import Array
from dataflow.domain.batch import mix, opaque

_EMPTY = -1
_SLOTS_PER_RECORD = 3  # at least


class Records:
    def __init__(self, blank: Array, saved: bytes = b"") -> None:
        """`blank` is the record that a new key gets, and `saved` is from `save`."""
        self._blank = blank
        self._size = 0
        self._records = np.empty(0, blank.dtype)
        self._slots = np.empty(0, np.int32)  # each is empty, or has a record's number
        if saved:
            self.put(np.frombuffer(saved, blank.dtype))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, field: str) -> Array:
        """A view of one field of every record. It is good until the next key is added."""
        return self._records[field][: self._size]

    def numbers(self, keys: Array) -> Array:
        """The number of each key's record. A key is a row of words. New keys come last."""
        self._make_room(len(keys))
        stored, words = self._records["key"].T, keys.T
        numbers, waiting = np.empty(len(keys), np.intp), np.arange(len(keys))
        at, steps = self._first_slots(words)
        while len(waiting):
            found = self._slots[at]
            if len(unclaimed := np.flatnonzero(found == _EMPTY)):
                self._add(keys, waiting[unclaimed], at[unclaimed])
                found = self._slots[at]
            numbers[waiting] = found
            wrong = stored[0][found] != words[0][waiting]
            for word in range(1, len(words)):
                wrong |= stored[word][found] != words[word][waiting]
            waiting, steps = waiting[wrong], steps[wrong]
            at = (at[wrong] + steps) & (len(self._slots) - 1)
        return numbers

    def take(self, numbers: Array) -> Array:
        """A copy of those records."""
        return opaque(self._records).take(numbers).view(self._blank.dtype)

    def every(self) -> Array:
        """A view of every record. It is good until the next key is added."""
        return self._records[: self._size]

    def put(self, records: Array) -> None:
        """Add these records, in place of any with the same keys."""
        numbers = self.numbers(records["key"])
        opaque(self._records)[numbers] = opaque(records)

    def save(self) -> bytes:
        return opaque(self._records)[: self._size].tobytes()

    def _add(self, keys: Array, places: Array, slots: Array) -> None:
        """Of the keys that have come to one empty slot, one gets it. The others will compare."""
        self._slots[slots] = places
        won = self._slots[slots] == places
        new = slice(self._size, self._size + int(won.sum()))
        self._slots[slots[won]] = np.arange(new.start, new.stop)
        opaque(self._records)[new] = opaque(self._blank)
        self._records["key"][new] = keys[places[won]]
        self._size = new.stop

    def _first_slots(self, words: Array) -> tuple[Array, Array]:
        """Where each key's search begins, and its stride. An odd stride meets every slot."""
        hashes = mix(np.zeros(words.shape[1], np.uint64), words).view(np.int64)
        return hashes & (len(self._slots) - 1), hashes >> 40 | 1

    def _make_room(self, more: int) -> None:
        if self._size + more <= len(self._records):
            return
        self._slots = np.full(
            1 << (_SLOTS_PER_RECORD * (self._size + more)).bit_length(), _EMPTY, np.int32
        )
        held, self._records = (
            self._records,
            np.empty(len(self._slots) // _SLOTS_PER_RECORD, self._blank.dtype),
        )
        opaque(self._records)[: self._size] = opaque(held)[: self._size]
        waiting, (at, steps) = np.arange(self._size), self._first_slots(self["key"].T)
        while len(waiting):
            free = self._slots[at] == _EMPTY
            self._slots[at[free]] = waiting[free]
            lost = self._slots[at] != waiting
            waiting, steps = waiting[lost], steps[lost]
            at = (at[lost] + steps) & (len(self._slots) - 1)

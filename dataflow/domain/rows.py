"""Rows in memory: entries go in, and the lines of whole rows come out."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dataflow.domain import amounts, batch
from dataflow.domain.accruals import Entries
from dataflow.domain.amounts import Array
from dataflow.domain.lines import BLANK, Lines
from dataflow.domain.records import Records
from dataflow.domain.totals import RowKey, Totals

# Given the keys of some rows, the totals that are stored for them.
LookUp = Callable[[list[RowKey]], list[Totals]]

_ROW = np.zeros(1, [("key", np.uint64, 4), ("currencies", np.int64), ("creations", np.int64)])


class Folded(NamedTuple):
    lines: Lines  # of the rows that the entries touched, as they stand now
    missing: Array  # whether each entry is a payment or cancellation that found no row
    clashes: Array  # whether its row has facts in more than one currency


class Rows:
    def __init__(self, saved: bytes = b"", currencies: dict[int, str] | None = None) -> None:
        self.records = Records(BLANK)
        self.currencies: dict[int, str] = {}
        self._rows = Records(_ROW)
        if saved:
            self.put(Lines(np.frombuffer(saved, BLANK.dtype), currencies or {}))

    def fold(self, entries: Entries, look_up: LookUp | None = None) -> Folded:
        """Add the entries. Without `look_up`, a row that isn't in memory has no facts yet."""
        lines = self.records
        numbers = self._find(self._keys(entries.facts), look_up)
        rows = lines["row"][numbers]
        had_no_row = self._rows["currencies"][rows] == 0
        self._add(entries, numbers)

        touched = np.zeros(len(self._rows), np.bool_)
        touched[rows] = True
        now = lines.take(np.flatnonzero(touched[lines["row"]]))
        self._sum_up(now)
        missing = had_no_row & (self._rows["creations"][rows] == 0)
        if missing.any():
            missing &= _is_first(rows)
        return Folded(self._lines(now), missing, self._rows["currencies"][rows] > 1)

    def add(self, entries: Entries) -> None:
        """As `fold`, for a caller who wants only the end result."""
        self._add(entries, self._find(self._keys(entries.facts), None))

    def put(self, lines: Lines) -> None:
        """Take these rows as they are."""
        self.currencies |= lines.currencies
        records = lines.records.copy()
        records["row"] = self._rows.numbers(records["key"][:, :4])
        self.records.put(records)
        self._sum_up(records)

    def lines(self) -> Lines:
        return Lines(self.records.every(), self.currencies)

    def _keys(self, facts: batch.Facts) -> Array:
        currencies = batch.by_value(facts["currency_id"], self._digest, np.uint64)
        ids = batch.words(facts["agent_user_id"]), batch.words(facts["tenant_id"])
        return np.column_stack([*ids, currencies])

    def _digest(self, currency: str) -> int:
        digest = batch.text_digest(currency)
        self.currencies[digest] = currency
        return digest

    def _find(self, keys: Array, look_up: LookUp | None) -> Array:
        lines, known_lines, known_rows = self.records, len(self.records), len(self._rows)
        numbers = lines.numbers(keys)
        if len(lines) > known_lines:
            lines["row"][known_lines:] = self._rows.numbers(lines["key"][known_lines:, :4])
        if look_up and len(self._rows) > known_rows:
            new = self._rows["key"][known_rows:]
            agents, tenants = batch.guid_texts(new[:, :2]), batch.guid_texts(new[:, 2:])
            if stored := look_up(list(zip(agents, tenants, strict=True))):
                self.put(Lines.of(stored))
        return numbers

    def _add(self, entries: Entries, numbers: Array) -> None:
        lines = self.records
        for name, adds in entries.adds.items():
            if adds.ndim > 1:
                amounts.add_at(lines[name], numbers, adds)
            elif adds.any():
                np.add.at(lines[name], numbers, adds.astype(np.int64))
        # Activity is the span of the deals' completion times. Cancelled deals are part of it.
        if len(at := np.flatnonzero(entries.adds["creations"])):
            completed = batch.microseconds(entries.facts["completed_at"], absent=0)[at]
            np.minimum.at(lines["first_activity_at"], numbers[at], completed)
            np.maximum.at(lines["last_activity_at"], numbers[at], completed)

    def _sum_up(self, lines: Array) -> None:
        """Bring some rows up to date with `lines`, which are all of theirs."""
        at = lines["row"]
        for name, values in (("currencies", lines["facts"] > 0), ("creations", lines["creations"])):
            self._rows[name][at] = 0
            np.add.at(self._rows[name], at, values.astype(np.int64))

    def _lines(self, records: Array) -> Lines:
        used = set(records["key"][:, 4].tolist()) if len(self.currencies) > 1 else self.currencies
        return Lines(records, {digest: self.currencies[digest] for digest in used})


def _is_first(values: Array) -> Array:
    first = np.zeros(len(values), np.bool_)
    first[np.unique(values, return_index=True)[1]] = True
    return first

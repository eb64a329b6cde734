"""When each entry counts, and the sums of entries day by day, in UTC."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Final, NamedTuple

import numpy as np

from dataflow.domain import amounts, batch
from dataflow.domain.accruals import Entries
from dataflow.domain.amounts import Array
from dataflow.domain.facts import CANCELLED, CREATED, KINDS
from dataflow.domain.records import Records
from dataflow.domain.totals import COUNTERS

UNDATED: Final = -(2**63)

_DAY = 86_400 * 10**6
_SUMS = ("accrued", "paid")


class Day(NamedTuple):
    currency_id: str
    day: date | None  # None for what is undated
    accrued: Decimal
    paid: Decimal


def times(facts: batch.Facts) -> Array:
    """A creation counts when its deal was completed, and any other fact at its event time.

    A reversal is never dated before its creation, which must be in the same batch.
    """
    kinds = batch.kinds(facts)
    completed = batch.microseconds(facts["completed_at"], UNDATED)
    occurred = batch.microseconds(facts["occurred_at"], UNDATED)
    at = np.where(kinds == KINDS.index(CREATED), completed, occurred)
    reversals = (kinds == KINDS.index(CANCELLED)) & (at != UNDATED)
    _, accruals = np.unique(batch.digest(facts, ["accrual_id"]), return_inverse=True)
    created = np.full(len(facts), UNDATED)
    np.maximum.at(created, accruals, completed)
    return np.where(reversals, np.maximum(at, created[accruals]), at)


class Days:
    def __init__(self) -> None:
        fields = [("key", np.int64, 2), *((name, np.int64, amounts.WIDTH) for name in _SUMS)]
        self._records = Records(np.zeros(1, fields))
        self._currencies: dict[str, int] = {}

    def add(self, entries: Entries) -> None:
        counts = np.logical_or.reduce([entries.adds[COUNTERS[n]].any(axis=1) for n in _SUMS])
        known, at = self._currencies, times(entries.facts)
        currencies = batch.by_value(
            entries.facts["currency_id"], lambda each: known.setdefault(each, len(known)), np.int64
        )
        keys = np.column_stack([currencies, np.where(at == UNDATED, UNDATED, at // _DAY)])
        numbers = self._records.numbers(keys[counts])
        for name in _SUMS:
            amounts.add_at(self._records[name], numbers, entries.adds[COUNTERS[name]][counts])

    def totals(self) -> list[Day]:
        names, first = list(self._currencies), date(1970, 1, 1)
        sums = (amounts.decimals(self._records[name]) for name in _SUMS)
        return [
            Day(names[currency], None if day == UNDATED else first + timedelta(day), *amounts_)
            for (currency, day), *amounts_ in zip(self._records["key"].tolist(), *sums, strict=True)
        ]

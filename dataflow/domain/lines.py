"""Lines: a row's `Totals` in one currency, as a NumPy record. So they go from the fold to SQL."""

from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any, Final, NamedTuple, Self

import numpy as np
import pyarrow as pa

from dataflow.domain import amounts, batch, counters
from dataflow.domain.amounts import Array
from dataflow.domain.records import Records
from dataflow.domain.totals import SUMS, RowKey, Totals

# Each activity time, and the value that stands for none.
NEVER: Final = {"first_activity_at": 2**63 - 1, "last_activity_at": -(2**63)}
BLANK: Final = np.zeros(
    1,
    [
        ("key", np.uint64, 5),  # agent, tenant, and a digest of the currency
        ("row", np.int64),  # the number of its row, in the page that holds it
        *(
            (name, np.int64, amounts.WIDTH if kind is Decimal else ())
            for name, kind in SUMS.items()
        ),
        *((name, np.int64) for name in NEVER),
    ],
)
BLANK["first_activity_at"], BLANK["last_activity_at"] = NEVER.values()


class Lines(NamedTuple):
    """Every line of some rows."""

    records: Array
    currencies: dict[int, str]  # by their digests

    @classmethod
    def of(cls, totals: Iterable[Totals]) -> Self:
        def column(name: str) -> list[Any]:
            return [getattr(each, name) for each in totals]

        totals = list(totals)
        digests = {currency: batch.text_digest(currency) for currency in set(column("currency_id"))}
        records = np.zeros(len(totals), BLANK.dtype)
        records["key"][:, 0:2] = batch.guid_words(column("agent_user_id"))
        records["key"][:, 2:4] = batch.guid_words(column("tenant_id"))
        records["key"][:, 4] = np.array([digests[c] for c in column("currency_id")], np.uint64)
        for name, kind in SUMS.items():
            records[name] = amounts.of(column(name)) if kind is Decimal else column(name)
        for name, never in NEVER.items():
            records[name] = batch.microseconds(pa.array(column(name), batch.TIME), absent=never)
        return cls(records, {digest: currency for currency, digest in digests.items()})

    def at(self, places: Array | slice) -> "Lines":
        return Lines(batch.part(self.records, places), self.currencies)

    def keys(self) -> list[RowKey]:
        ids = self.records["key"]
        return list(zip(batch.guid_texts(ids[:, 0:2]), batch.guid_texts(ids[:, 2:4]), strict=True))

    def totals(self) -> list[Totals]:
        records, keys = self.records, self.records["key"]
        if not len(records):
            return []
        columns: dict[str, list[Any]] = {
            "agent_user_id": batch.guid_texts(keys[:, 0:2]),
            "tenant_id": batch.guid_texts(keys[:, 2:4]),
            "currency_id": [self.currencies[each] for each in keys[:, 4].tolist()],
        }
        for name, kind in SUMS.items():
            sums = records[name]
            columns[name] = amounts.decimals(sums) if kind is Decimal else sums.tolist()
        for name, never in NEVER.items():
            columns[name] = batch.times([None if t == never else t for t in records[name].tolist()])
        return list(map(Totals, *(columns[f] for f in Totals.__struct_fields__ if f in columns)))

    def whole_rows(self, at_once: int = 10_000) -> Iterator["WholeRows"]:
        """Some rows at a time, in the order of their keys."""
        keys = row_keys(self.records["key"][:, :4])
        order = np.argsort(keys)
        keys = keys[order]
        begins_a_row = np.ones(len(keys) + 1, np.bool_)
        begins_a_row[1:-1] = keys[1:] != keys[:-1]
        is_alone = begins_a_row[:-1] & begins_a_row[1:]
        starts = np.flatnonzero(begins_a_row[:-1])[::at_once].tolist()
        for start, end in zip(starts, [*starts[1:], len(keys)], strict=False):
            lines, shown = self.at(order[start:end]), is_alone[start:end]
            if not shown.all():
                rivals = lines.at(~shown).totals()
                counters.by_row(rivals)
                shown[~shown] = [line.shown for line in rivals]
            yield WholeRows(lines, shown)


class WholeRows(NamedTuple):
    lines: Lines
    shown: Array  # whether each has the currency that its row shows


class LatestLines:
    """Of each line that it is given, the last version."""

    def __init__(self) -> None:
        self._records = Records(BLANK)
        self._currencies: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._records)

    def put(self, lines: Lines) -> None:
        self._records.put(lines.records)
        self._currencies |= lines.currencies

    def lines(self) -> Lines:
        return Lines(self._records.every(), self._currencies)


def row_keys(ids: Array) -> Array:
    """An agent's and a tenant's words as one value, which sorts as the two GUIDs do."""
    return np.ascontiguousarray(ids).view("S32")[:, 0]


def row_keys_of(facts: batch.Facts) -> Array:
    return row_keys(np.hstack([batch.words(facts[n]) for n in ("agent_user_id", "tenant_id")]))

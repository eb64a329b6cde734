"""The worker's rules for those who hold facts as objects: previews, amendments and explanations."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from dataflow.domain import amounts, batch
from dataflow.domain.accruals import Accruals
from dataflow.domain.facts import COUNTED_KINDS, Fact
from dataflow.domain.rows import Rows
from dataflow.domain.totals import COUNTERS, Totals

Added = dict[str, int | Decimal]  # by the short name of each counter


class Entry(NamedTuple):
    fact: Fact
    added: Added  # in its own currency. A reversal goes with its cancellation
    anomalies: list[str]


def totals(facts: Sequence[Fact]) -> list[Totals]:
    """`facts` are distinct, and are all that their accruals have."""
    rows = Rows()
    if facts:
        rows.add(Accruals().sift(batch.of(facts)).entries)
    return rows.lines().totals()


def entries(facts: Sequence[Fact]) -> list[Entry]:
    """Of those of the distinct facts that count."""
    counted = [fact for fact in facts if fact.kind in COUNTED_KINDS and not fact.voided]
    if not counted:
        return []
    _, adds, odd = Accruals().sift(batch.of(counted)).entries
    columns: list[list[Any]] = [
        amounts.decimals(adds[name]) if adds[name].ndim > 1 else adds[name].tolist()
        for name in COUNTERS.values()
    ]
    return [
        Entry(fact, dict(zip(COUNTERS, added, strict=True)), [n for n in odd if odd[n][place]])
        for place, (fact, *added) in enumerate(zip(counted, *columns, strict=True))
    ]

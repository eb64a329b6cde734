"""Rows in memory: changes go in, whole rows come out."""

from decimal import localcontext

from msgspec import Struct, structs

from dataflow.domain.accruals import Change
from dataflow.domain.counters import Row, RowKey, shown
from dataflow.domain.facts import CREATED, EXACT, Fact


class Folded(Struct, gc=False):
    """New facts, and the rows as they stand with those facts counted."""

    facts: list[Fact]
    rows: dict[RowKey, Row]
    missing: list[Fact]  # payments and cancellations that found no row
    clashes: list[Fact]  # facts for a row that has more than one currency


class Rows(Struct, array_like=True, dict=True):
    """Some of the rows, each with its totals in every currency."""

    rows: list[Row] = []
    facts: int = 0

    def __post_init__(self) -> None:
        self._first: dict[RowKey, Row] = {}  # each row in the first currency that it met
        self._others: dict[RowKey, dict[str, Row]] = {}
        for row in self.rows:
            self._index(row)

    def fold(self, changes: list[Change]) -> Folded:
        first, others = self._first, self._others
        touched: dict[RowKey, Row] = {}
        facts, missing, clashes = [], [], []
        with localcontext(EXACT):
            for fact, reversal in changes:
                row = first.get((fact.agent_user_id, fact.tenant_id))
                if row is None:
                    row = self._begin(fact)
                    if fact.kind != CREATED:
                        missing.append(fact)
                # The row's own strings, which later steps compare without reading them.
                key = (row.agent_user_id, row.tenant_id)
                touched[key] = row
                if row.currency_id != fact.currency_id:
                    row = others.get(key, {}).get(fact.currency_id) or self._begin(fact)
                row.count(fact, reversal)
                if others and key in others:
                    clashes.append(fact)
                facts.append(fact)
        self.facts += len(facts)
        return Folded(facts, self._shown(touched), missing, clashes)

    def report(self) -> dict[RowKey, Row]:
        return self._shown(self._first)

    def _begin(self, fact: Fact) -> Row:
        row = Row(fact.agent_user_id, fact.tenant_id, fact.currency_id)
        self.rows.append(row)
        self._index(row)
        return row

    def _index(self, row: Row) -> None:
        key = (row.agent_user_id, row.tenant_id)
        if self._first.setdefault(key, row) is not row:
            self._others.setdefault(key, {})[row.currency_id] = row

    def _shown(self, rows: dict[RowKey, Row]) -> dict[RowKey, Row]:
        """Copies, because the writer reads them later."""
        copies = dict(zip(rows, map(structs.replace, rows.values()), strict=True))
        for key in rows.keys() & self._others.keys():
            copies[key] = shown([rows[key], *self._others[key].values()])
        return copies

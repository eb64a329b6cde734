"""Rows in memory: changes go in, whole rows come out."""

from decimal import localcontext
from sys import intern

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


class Rows(Struct, array_like=True):
    """Some of the rows, each with its totals in every currency."""

    rows: dict[RowKey, Row] = {}  # each in the first currency that it met
    other_currencies: dict[RowKey, dict[str, Row]] = {}
    facts: int = 0

    def fold(self, changes: list[Change]) -> Folded:
        rows, others = self.rows, self.other_currencies
        touched: dict[RowKey, Row] = {}
        facts, missing, clashes = [], [], []
        with localcontext(EXACT):
            for fact, reversal in changes:
                row = rows.get((fact.agent_user_id, fact.tenant_id))
                if row is None:
                    row = Row(fact.agent_user_id, intern(fact.tenant_id), fact.currency_id)
                    rows[row.agent_user_id, row.tenant_id] = row
                    if fact.kind != CREATED:
                        missing.append(fact)
                # The row's own strings, which later steps compare without reading them.
                key = (row.agent_user_id, row.tenant_id)
                touched[key] = row
                if row.currency_id != fact.currency_id:
                    new = Row(*key, fact.currency_id)
                    row = others.setdefault(key, {}).setdefault(fact.currency_id, new)
                row.count(fact, reversal)
                if others and key in others:
                    clashes.append(fact)
                facts.append(fact)
        self.facts += len(facts)
        return Folded(facts, self._shown(touched), missing, clashes)

    def report(self) -> dict[RowKey, Row]:
        return self._shown(self.rows)

    def _shown(self, rows: dict[RowKey, Row]) -> dict[RowKey, Row]:
        """Copies: the writer reads them later."""
        copies = dict(zip(rows, map(structs.replace, rows.values()), strict=True))
        for key in rows.keys() & self.other_currencies.keys():
            copies[key] = shown([rows[key], *self.other_currencies[key].values()])
        return copies

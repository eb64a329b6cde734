"""Rows in memory: changes go in, whole rows come out."""

from decimal import localcontext

from msgspec import Struct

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

    currencies: dict[RowKey, list[Row]] = {}
    facts: int = 0

    def fold(self, changes: list[Change]) -> Folded:
        touched: dict[RowKey, list[Row]] = {}
        facts, missing, clashes = [], [], []
        with localcontext(EXACT):
            for fact, reversal in changes:
                key = (fact.agent_user_id, fact.tenant_id)
                currencies = self.currencies.get(key)
                if currencies is None:
                    currencies = self.currencies[key] = [Row(*key, fact.currency_id)]
                    if fact.kind != CREATED:
                        missing.append(fact)
                for row in currencies:
                    if row.currency_id == fact.currency_id:
                        break
                else:
                    row = Row(*key, fact.currency_id)
                    currencies.append(row)
                row.count(fact, reversal)
                if len(currencies) > 1:
                    clashes.append(fact)
                touched[key] = currencies
                facts.append(fact)
        self.facts += len(facts)
        return Folded(facts, {key: shown(rows) for key, rows in touched.items()}, missing, clashes)

    def report(self) -> dict[RowKey, Row]:
        return {key: shown(rows) for key, rows in self.currencies.items()}

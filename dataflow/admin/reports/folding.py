"""Rows from the ledger, by the worker's own rules, a few agents at a time."""

from collections.abc import Collection, Iterator
from decimal import Decimal, localcontext

from dataflow.domain.accruals import Accruals, Change
from dataflow.domain.counters import Reversal, Row, RowKey, shown
from dataflow.domain.facts import CANCELLED, COUNTED_KINDS, EXACT, Fact
from dataflow.domain.rows import Rows
from dataflow.store import explanations
from dataflow.store.connection import Connection
from dataflow.store.table import COUNTERS

BATCH = 20_000

Added = dict[str, int | Decimal]  # by the short name of each counter


def by_agent(connection: Connection, agents: Collection[str] | None = None) -> Iterator[list[Fact]]:
    """Created, Paid and Cancelled facts, voided ones too, in batches of whole agents, in order.

    A row depends on no other agent's facts, so each batch folds alone. Needs a transaction.
    """
    facts: list[Fact] = []
    for fetched in explanations.facts_by_agent(connection, agents, BATCH):
        facts += fetched
        last, end = facts[-1].agent_user_id, len(facts)
        if facts[0].agent_user_id != last:
            while facts[end - 1].agent_user_id == last:
                end -= 1
            yield facts[:end]
            del facts[:end]
    if facts:
        yield facts


def totals(connection: Connection, agents: Collection[str]) -> dict[RowKey, list[Row]]:
    """Each row of these agents in every currency that it has facts in. Needs a transaction."""
    found: dict[RowKey, list[Row]] = {}
    for facts in by_agent(connection, agents):
        (rows := Rows()).fold(_changes(facts))
        for row in rows.rows:
            found.setdefault((row.agent_user_id, row.tenant_id), []).append(row)
    return found


def set_aside(currencies: list[Row]) -> list[Row]:
    """Of one row's totals, those in the currencies that it doesn't show."""
    others = [row for row in currencies if row.currency_id != shown(currencies).currency_id]
    return sorted(others, key=lambda row: row.currency_id)


def fold(facts: list[Fact]) -> dict[RowKey, Row]:
    return Rows().fold(_changes(facts)).rows


def reversals(facts: list[Fact]) -> list[Reversal]:
    return [reversal for _, reversal in _changes(facts) if reversal]


def added(facts: list[Fact]) -> Iterator[tuple[Fact, Added]]:
    """What each fact adds in its own currency. A reversal goes with the later fact of the list."""
    for fact, reversal in _changes(facts):
        row = Row("", "", "")
        with localcontext(EXACT):
            row.count(fact, reversal)
        yield fact, {name: getattr(row, column) for name, column in COUNTERS.items()}


def anomalies(facts: list[Fact]) -> list[tuple[str, Fact]]:
    return Accruals().sift([fact for fact in facts if not fact.voided]).anomalies


def _changes(facts: list[Fact]) -> list[Change]:
    """What each of these distinct facts changes."""
    # Sifting is two thirds of the work, and has something to add only for a cancelled accrual.
    cancelled = {fact.accrual_id for fact in facts if fact.kind == CANCELLED}
    counted = [fact for fact in facts if not fact.voided and fact.kind in COUNTED_KINDS]
    plain: list[Change] = [(fact, None) for fact in counted if fact.accrual_id not in cancelled]
    paired = Accruals().sift([fact for fact in counted if fact.accrual_id in cancelled])
    return plain + paired.changes

"""Folding the whole ledger, by the worker's own rules, in memory that doesn't grow with it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from dataflow.domain import accruals
from dataflow.domain.accruals import Entries
from dataflow.domain.batch import Facts
from dataflow.domain.rows import Rows
from dataflow.store import entries, ledger_columns, rows
from dataflow.store.connection import Connection
from dataflow.store.ledger_columns import RULE_FIELDS
from dataflow.store.sql import queries


def _batches(connection: Connection) -> Iterator[Entries]:
    """Batches that add up to the ledger's entries. Needs a snapshot, or the ledger's lock.

    Sorting the ledger by accrual would take longer than all the rest. So each fact first counts
    as if it stood alone, and then the few accruals where that is wrong are put right.
    """
    with connection.unhurried():
        queries.allow_memory(connection)
        for facts in _read_ahead(ledger_columns.counted_facts(connection, RULE_FIELDS)):
            yield accruals.alone(facts)
        for facts in _read_ahead(ledger_columns.facts_that_may_interact(connection, RULE_FIELDS)):
            yield accruals.interactions(facts)


def fold(
    connection: Connection, advance: Callable[[int, int], object] = lambda done, total: None
) -> Rows:
    """`advance` is told how many facts are done, and of about how many. Needs a snapshot too."""
    folded, done, expected = Rows(), 0, int(queries.facts_in_totals(connection))
    for batch in _batches(connection):
        folded.add(batch)
        done += int(batch.adds["facts"].sum())
        advance(done, max(done, expected))
    return folded


def replace_totals(connection: Connection, table: rows.Table, folded: Rows) -> int:
    """Store these totals in place of all others, and mend the table. Returns the rows changed."""
    rows.forget_totals(connection)
    entries.forget_daily_sums(connection)
    for part in folded.lines().whole_rows():
        table._replace(shadow=True).write(connection, part)
    return table.mend(connection)


def _read_ahead(items: Iterator[Facts]) -> Iterator[Facts]:
    """So that PostgreSQL reads the next batch while Python folds this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            if len(item):
                yield item

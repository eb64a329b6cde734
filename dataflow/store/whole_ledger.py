"""Folding the whole ledger, by the worker's own rules, in memory that doesn't grow with it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from dataflow.domain import accruals
from dataflow.domain.accruals import Accruals, Entries
from dataflow.domain.batch import Facts
from dataflow.domain.days import Day, Days
from dataflow.domain.rows import Rows
from dataflow.store import ledger_columns, rows
from dataflow.store.connection import Connection
from dataflow.store.ledger_columns import RULE_FIELDS
from dataflow.store.sql import queries


def entries(connection: Connection, fields: tuple[str, ...] = RULE_FIELDS) -> Iterator[Entries]:
    """Batches that add up to the ledger's entries. Needs a snapshot, or the ledger's lock.

    Sorting the ledger by accrual would take longer than all the rest. So each fact first counts
    as if it stood alone, and then the few accruals where that is wrong are put right.
    """
    with connection.unhurried():
        queries.allow_memory(connection)
        for facts in _read_ahead(ledger_columns.counted_facts(connection, fields)):
            yield accruals.alone(facts)
        for facts in _read_ahead(ledger_columns.facts_that_may_interact(connection, fields)):
            yield accruals.interactions(facts)


def fold(
    connection: Connection, advance: Callable[[int, int], object] = lambda done, total: None
) -> Rows:
    """`advance` is told how many facts are done, and of about how many. Needs a snapshot too."""
    folded, done, expected = Rows(), 0, int(queries.facts_in_totals(connection))
    for batch in entries(connection):
        folded.add(batch)
        done += int(batch.adds["facts"].sum())
        advance(done, max(done, expected))
    return folded


def days(connection: Connection, since: int = 0) -> list[Day]:
    """What the facts of later commits than `since` add to each day. Needs a snapshot."""
    fields, found = (*RULE_FIELDS, "occurred_at"), Days()
    for batch in (
        _later_entries(connection, fields, since) if since else entries(connection, fields)
    ):
        found.add(batch)
    return found.totals()


def replace_totals(connection: Connection, table: rows.Table, folded: Rows) -> int:
    """Store these totals in place of all others, and mend the table. Returns the rows changed."""
    rows.forget_totals(connection)
    for part in folded.whole_rows():
        table._replace(shadow=True).write(connection, part)
    return table.mend(connection)


def _later_entries(
    connection: Connection, fields: tuple[str, ...], since: int
) -> Iterator[Entries]:
    """What the accruals that have had a new fact add now, less what they added then."""
    for now, then in ledger_columns.changed_accruals(connection, fields, since):
        yield Accruals().sift(now).entries
        if len(then):
            yield Accruals().sift(then).entries.negated()


def _read_ahead(items: Iterator[Facts]) -> Iterator[Facts]:
    """So that PostgreSQL reads the next batch while Python folds this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = reader.submit(next, items, None)
            if len(item):
                yield item

"""Folding the whole ledger, by the worker's own rules, in memory that doesn't grow with it."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from dataflow.domain import accruals, batch
from dataflow.domain.accruals import Entries
from dataflow.domain.amounts import Array
from dataflow.domain.batch import Facts
from dataflow.domain.facts import CANCELLED, KINDS
from dataflow.domain.rows import Rows
from dataflow.store import entries, ledger_columns, rows
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_Part = tuple[Callable[[Facts], Entries], Facts]  # some facts, and what to make of them


def fold(
    connection: Connection,
    advance: Callable[[int, int], object] = lambda done, total: None,
    *,
    only_shown: bool = False,
) -> Rows:
    """Needs a snapshot, or the ledger's lock.

    `advance` is told how many facts are done, and of about how many. With `only_shown`, only the
    columns that the table shows are right, which saves a pass.
    """
    folded, done, expected = Rows(), 0, int(queries.facts_in_totals(connection))
    with connection.unhurried():
        queries.allow_memory(connection)
        for count, facts in _read_ahead(_parts(connection, only_shown=only_shown)):
            folded.add(counted := count(facts))
            done += int(counted.adds["facts"].sum())
            advance(done, max(done, expected))
    return folded


def replace_totals(connection: Connection, table: rows.Table, folded: Rows) -> int:
    """Store these totals in place of all others, and mend the table. Returns the rows changed."""
    rows.forget_totals(connection)
    entries.forget_daily_sums(connection)
    for part in folded.lines().whole_rows():
        table._replace(shadow=True).write(connection, part)
    return table.mend(connection)


def _parts(connection: Connection, *, only_shown: bool) -> Iterator[_Part]:
    """Sorting the ledger by accrual would take longer than all the rest. So each fact first counts
    as if it stood alone, and then the few accruals where that is wrong are put right.
    """

    def put_right(ids: Array) -> _Part:
        return accruals.interactions, ledger_columns.whole_accruals(connection, ids)

    cancelled: list[Array] = []
    for facts in filter(len, ledger_columns.counted_facts(connection)):
        yield accruals.alone, facts
        is_cancellation = batch.kinds(facts) == KINDS.index(CANCELLED)
        cancelled.append(batch.words(facts["accrual_id"])[is_cancellation])
        if sum(map(len, cancelled)) >= ledger_columns.ACCRUALS_AT_ONCE:
            yield put_right(np.concatenate(cancelled))
            cancelled.clear()
    if any(map(len, cancelled)):
        yield put_right(np.concatenate(cancelled))
    if not only_shown:  # these are awaiting their creation
        yield from map(put_right, ledger_columns.only_paid(connection))


def _read_ahead(parts: Iterator[_Part]) -> Iterator[_Part]:
    """So that PostgreSQL reads the next part while Python folds this one."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = reader.submit(next, parts, None)
            yield part

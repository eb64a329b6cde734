"""What a change to some facts does to the totals and the rows. A preview is this, not written.

Totals are sums over accruals, so only the accruals that change are read, however long the history.
"""

from collections.abc import Collection, Sequence
from decimal import localcontext
from operator import attrgetter

from msgspec import Struct, structs

from dataflow.domain import counters, folding
from dataflow.domain.facts import ACCOUNT, COUNTED_KINDS, EXACT, Fact
from dataflow.domain.lines import Lines
from dataflow.domain.totals import SUMS, Counters, Totals
from dataflow.store import ledger, rows, schema
from dataflow.store.connection import Connection
from dataflow.store.rows import RowChange

_account = attrgetter(*ACCOUNT)


class Effect(Struct):
    totals: Lines
    rows: list[RowChange]  # in shadow the table isn't ours, so these are changes to the totals

    def write(self, connection: Connection) -> None:
        """Only in the `runs.amending` transaction in which it was worked out."""
        table = schema.table(connection)
        for part in self.totals.whole_rows():
            table.write(connection, part)


def of(connection: Connection, facts: Sequence[Fact], removed: Sequence[Fact] = ()) -> Effect:
    """Of facts entering the ledger, each in place of any it has, or leaving. Needs a snapshot."""
    gone = {(fact.accrual_id, fact.kind) for fact in removed}
    new = {(fact.accrual_id, fact.kind): fact for fact in facts if fact.kind in COUNTED_KINDS}
    accruals = {accrual for accrual, _ in (*new, *gone)}
    old = {(fact.accrual_id, fact.kind): fact for fact in ledger.facts_of(connection, accruals)}
    was, becomes = (
        {_account(line): line for line in folding.totals(list(each.values()))}
        for each in (old, {key: fact for key, fact in (old | new).items() if key not in gone})
    )

    stored = rows.totals_of(connection, {line.key for line in (was | becomes).values()})
    before = {line.key: Counters.of(line) for line in stored if line.shown and line.facts}
    lines = {_account(line): line for line in stored}
    for account in was.keys() | becomes.keys():
        nothing = Totals(*account)
        steps = (each.get(account, nothing) for each in (lines, was, becomes))
        lines[account] = _replacing(connection, accruals, *steps)

    totals = Lines.of(lines.values())
    if not schema.is_shadow(connection):
        return Effect(totals, rows.changes(connection, totals))
    shown = [currencies[0] for _, currencies in sorted(counters.by_row(lines.values()).items())]
    changes = (RowChange(*line.key, before.get(line.key), Counters.of(line)) for line in shown)
    nothing_yet = Counters()
    return Effect(totals, [each for each in changes if each.after != (each.before or nothing_yet)])


def _replacing(
    connection: Connection, accruals: Collection[str], line: Totals, was: Totals, becomes: Totals
) -> Totals:
    """The line, with what the accruals gave it replaced by what they will give it."""
    with localcontext(EXACT):
        sums = {n: getattr(line, n) - getattr(was, n) + getattr(becomes, n) for n in SUMS}
    first, last = line.first_activity_at, line.last_activity_at
    loses_first = first == was.first_activity_at != becomes.first_activity_at
    loses_last = last == was.last_activity_at != becomes.last_activity_at
    if first and (loses_first or loses_last):
        first, last = rows.activity_without(connection, line, accruals)
    times = [at for at in (first, last, becomes.first_activity_at, becomes.last_activity_at) if at]
    span = {
        "first_activity_at": min(times, default=None),
        "last_activity_at": max(times, default=None),
    }
    return structs.replace(line, **sums, **span)

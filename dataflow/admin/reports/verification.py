"""Comparing the table with the fold of the ledger."""

from collections import defaultdict
from collections.abc import Generator, Iterator

from msgspec import Struct

from dataflow.admin.progress import Advance, silent
from dataflow.admin.reports import causes
from dataflow.admin.reports.causes import Known, Reversal
from dataflow.domain.columns import batches
from dataflow.domain.facts import CANCELLED
from dataflow.domain.lines import Lines
from dataflow.domain.rows import Rows
from dataflow.domain.totals import Counters, RowKey, Totals
from dataflow.store import entries, explanations, periods, rows, schema, table, whole_ledger
from dataflow.store.connection import Connection, snapshot


class Difference(Struct, gc=False):
    agent_user_id: str
    tenant_id: str
    table: Counters | None  # None if it has no such row
    ledger: Counters  # what the worker would write
    causes: list[str] = []  # keys of causes.MEANINGS, in shadow


class Tally(Struct):
    """Complete once the differences have been read to their end."""

    shadow: bool = False
    facts: int = 0  # creations, payments and cancellations
    rows: int = 0
    differing: int = 0
    unbalanced: list[periods.Account] = []  # the caller fills it in


def differences(
    connection: Connection, tally: Tally, advance: Advance = silent
) -> Generator[Difference, None, None]:
    """Every row that isn't the fold of its facts, from one snapshot. It writes nothing."""
    with snapshot(connection):
        tally.shadow = schema.is_shadow(connection)
        folded = whole_ledger.fold(connection, advance, only_shown=True)
        tally.facts = int(folded.records["facts"].sum())
        for shown in _every_row(connection, folded):
            changes = rows.changes(connection, shown)
            found = [Difference(c.agent_user_id, c.tenant_id, c.before, c.after) for c in changes]
            tally.rows += len(shown.records)
            tally.differing += len(found)
            for part in batches(found, 200) if tally.shadow else ():
                _add_causes(connection, part)
            yield from found


def unbalanced(connection: Connection, time_zone: str) -> list[periods.Account]:
    """The accounts whose entries, as reports read them, don't add up to their totals."""
    with snapshot(connection):
        return periods.unbalanced(connection, time_zone)


def _every_row(connection: Connection, folded: Rows) -> Iterator[Lines]:
    """What each row should show: first those that have facts, then the rest of the table."""
    with_facts: set[int] = set()  # hashes, which take a quarter of the keys' memory
    for lines, is_shown in folded.lines().whole_rows():
        shown = lines.at(is_shown & (lines.records["facts"] > 0))
        with_facts.update(map(hash, shown.keys()))
        yield shown
    others = (key for key, _ in table.all_stored(connection) if hash(key) not in with_facts)
    for keys in batches(others, 10_000):
        yield Lines.of(Totals(*key, "") for key in keys)


def _add_causes(connection: Connection, found: list[Difference]) -> None:
    agents = list({difference.agent_user_id for difference in found})
    known: defaultdict[RowKey, Known] = defaultdict(Known)
    facts = explanations.facts_of_agents(connection, agents)
    for fact in facts:
        known[fact.agent_user_id, fact.tenant_id].facts.append(fact)
    for entry in entries.of_accruals(
        connection, [f.accrual_id for f in facts if f.kind == CANCELLED]
    ):
        if entry.kind == CANCELLED and (entry.won or entry.accrued):
            reversal = Reversal(entry.accrued.copy_abs(), bool(entry.won))
            known[entry.agent_user_id, entry.tenant_id].reversals.append(reversal)
    for fact in explanations.superseded(connection, agents):
        known[fact.agent_user_id, fact.tenant_id].superseded.append(fact)
    withheld = defaultdict(list)
    for letter in explanations.withheld_by_row(connection, agents):
        withheld[letter.agent_user_id, letter.tenant_id].append(letter)

    for each in found:
        key = each.agent_user_id, each.tenant_id
        letters = withheld[key] + withheld[each.agent_user_id, None]
        known[key].dead_letters = len(letters)
        known[key].dead_creations = sum(not letter.is_created for letter in letters)
        each.causes = causes.likely(each.table or Counters(), each.ledger, known[key])

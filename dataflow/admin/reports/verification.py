"""Comparing the table with the fold of the ledger."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice

from msgspec import Struct, structs

from dataflow.admin.progress import Advance, silent
from dataflow.admin.reports import causes, folding
from dataflow.admin.reports.causes import Excuses
from dataflow.domain.counters import RowKey
from dataflow.domain.facts import Fact
from dataflow.store import explanations, schema, table
from dataflow.store.connection import Connection, snapshot
from dataflow.store.table import Counters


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


def differences(
    connection: Connection, tally: Tally, advance: Advance = silent
) -> Generator[Difference, None, None]:
    """Every row that isn't the fold of its facts, from one snapshot. It writes nothing."""
    with snapshot(connection):
        tally.shadow = schema.is_shadow(connection)
        for facts, stored in side_by_side(connection, advance):
            folded = folding.fold(facts)
            keys = sorted(folded.keys() | stored.keys())
            found = []
            for key in keys:
                held = stored.get(key)
                due = as_written(Counters.of(folded.get(key)), held)
                if due != held:
                    found.append(Difference(*key, held, due))
            tally.facts += len(facts)
            tally.rows += len(keys)
            tally.differing += len(found)
            if found and tally.shadow:
                _add_causes(connection, found, facts)
            yield from found


def as_written(folded: Counters, held: Counters | None) -> Counters:
    """The row once the worker has written to it: others set activity times, so those only widen."""
    if held is None or held == folded:
        return folded
    first = filter(None, (folded.first_activity_at, held.first_activity_at))
    last = filter(None, (folded.last_activity_at, held.last_activity_at))
    return structs.replace(
        folded,
        currency_id=folded.currency_id or held.currency_id,
        first_activity_at=min(first, default=None),
        last_activity_at=max(last, default=None),
    )


def side_by_side(
    connection: Connection, advance: Advance
) -> Iterator[tuple[list[Fact], dict[RowKey, Counters]]]:
    """The facts and the stored rows of one run of agents after another."""
    with closing(table.all_stored(connection)) as rows:
        ahead = next(rows, None)
        for facts in folding.by_agent(connection):
            last, stored = facts[-1].agent_user_id, {}
            while ahead and ahead[0][0] <= last:
                stored[ahead[0]] = ahead[1]
                ahead = next(rows, None)
            yield facts, stored
            advance(int(last[:4], 16), 0xFFFF)  # ids come in order, and most are random
        while ahead:
            yield [], dict([ahead, *islice(rows, folding.BATCH)])
            ahead = next(rows, None)


def _add_causes(connection: Connection, found: list[Difference], facts: list[Fact]) -> None:
    by_row: defaultdict[RowKey, list[Fact]] = defaultdict(list)
    for fact in facts:
        by_row[fact.agent_user_id, fact.tenant_id].append(fact)
    agents = list({difference.agent_user_id for difference in found})
    excuses: defaultdict[tuple[str, str | None], Excuses] = defaultdict(Excuses)
    for fact in explanations.superseded(connection, agents):
        excuses[fact.agent_user_id, fact.tenant_id].superseded.append(fact)
    withheld = defaultdict(list)
    for letter in explanations.withheld_by_row(connection, agents):
        withheld[letter.agent_user_id, letter.tenant_id].append(letter)
    for each in found:
        key = each.agent_user_id, each.tenant_id
        letters = withheld[key] + withheld[each.agent_user_id, None]
        excuses[key].dead_letters = len(letters)
        excuses[key].dead_creations = sum(not letter.is_created for letter in letters)
        each.causes = causes.likely(
            each.table or Counters(), each.ledger, by_row[key], excuses[key]
        )

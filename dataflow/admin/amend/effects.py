"""What a change to some facts would do to the rows."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import localcontext

from msgspec import Struct, structs

from dataflow.admin.progress import Advance, silent
from dataflow.admin.reports import folding
from dataflow.admin.reports.verification import as_written
from dataflow.domain.facts import COUNTED_KINDS, EXACT, Fact
from dataflow.store import table
from dataflow.store.connection import Connection
from dataflow.store.table import COUNTERS, Counters

Edit = tuple[Fact | None, Fact]  # a fact as the ledger has it, if it does, and as it would be


class RowChange(Struct, gc=False):
    agent_user_id: str
    tenant_id: str
    before: Counters | None  # None if there is no such row yet
    after: Counters

    def effect(self) -> tuple[object, ...]:
        """The part that other facts of the row, arriving meanwhile, leave as it is."""
        before = self.before or Counters()
        with localcontext(EXACT):
            steps = [getattr(self.after, n) - getattr(before, n) for n in COUNTERS.values()]
        return self.agent_user_id, self.tenant_id, self.after.currency_id, *steps


def row_changes(
    connection: Connection,
    edits: Sequence[Edit],
    *,
    shadow: bool = False,
    advance: Advance = silent,
) -> list[RowChange]:
    """Needs a transaction. In shadow the table isn't ours, so these are changes to our fold."""
    edits = [edit for edit in edits if edit[1].kind in COUNTED_KINDS]
    keys = {(fact.agent_user_id, fact.tenant_id) for edit in edits for fact in edit if fact}
    agents = {agent for agent, _ in keys}
    held = {} if shadow else table.stored(connection, agents)

    changes, done = [], 0
    for old, new in _before_and_after(connection, agents, edits):
        was, becomes = folding.fold(old), folding.fold(new)
        for key in (was.keys() | becomes.keys()) & keys:
            folded = Counters.of(was.get(key))
            before = (folded if key in was else None) if shadow else held.get(key)
            after = as_written(Counters.of(becomes.get(key)), before and forgetting(folded, before))
            if after != (before or Counters()):
                changes.append(RowChange(*key, before, after))
        done += len({fact.agent_user_id for fact in old})
        advance(done, len(agents))
    return sorted(changes, key=lambda change: (change.agent_user_id, change.tenant_id))


def forgetting(folded: Counters, held: Counters, instead: Counters | None = None) -> Counters:
    """The held row without the activity times that the folded facts gave it. Others' stay."""

    def time(name: str) -> datetime | None:
        theirs = getattr(held, name) != getattr(folded, name)
        found: datetime | None = getattr(held if theirs else instead or Counters(), name)
        return found

    first, last = time("first_activity_at"), time("last_activity_at")
    return structs.replace(held, first_activity_at=first, last_activity_at=last)


def write(connection: Connection, changes: Sequence[RowChange]) -> None:
    table.set_rows(connection, {(c.agent_user_id, c.tenant_id): c.after for c in changes})


def _before_and_after(
    connection: Connection, agents: set[str], edits: Sequence[Edit]
) -> Iterator[tuple[list[Fact], list[Fact]]]:
    """Batches of whole agents' facts, without the edits and with them."""
    replaced = {(new.accrual_id, new.kind) for _, new in edits}
    incoming: dict[str, list[Fact]] = {}
    for _, new in edits:
        incoming.setdefault(new.agent_user_id, []).append(new)
    for facts in folding.by_agent(connection, agents):
        kept = [fact for fact in facts if (fact.accrual_id, fact.kind) not in replaced]
        present = {fact.agent_user_id for fact in facts}
        yield facts, kept + [fact for agent in present for fact in incoming.pop(agent, ())]
    yield [], [fact for facts in incoming.values() for fact in facts]

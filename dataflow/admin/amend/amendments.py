"""Amendments: `preview` one, then `apply` it. Neither asks anyone anything."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import starmap
from typing import Literal

from msgspec import Struct, structs

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import Edit, RowChange
from dataflow.admin.amend.record import Author, record
from dataflow.admin.amend.selection import Selection
from dataflow.admin.progress import Advance, silent
from dataflow.domain.facts import Fact, Origin, differing_terms
from dataflow.errors import Fatal
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import conflicts_of
from dataflow.store.sql import as_json, queries

Action = Literal["void", "restore", "supersede"]

_OUTCOMES = {"void": "voided", "restore": "restored", "supersede": "superseded"}


class Amendment(Struct, frozen=True):
    action: Action
    selection: Selection
    # For supersede: only these conflicts may win. Without it, each fact's latest conflict does.
    winners: frozenset[Origin] | None = None


class Plan(Struct):
    shadow: bool  # the table isn't ours, so only the ledger changes
    edits: list[Edit]
    overruled: list[Fact]  # conflicts that lose to a winner as well
    rows: list[RowChange]
    number: int | None = None  # once it has been applied


class _NothingToDo(Exception):
    """Leaves the transaction without restarting the worker."""


def preview(connection: Connection, amendment: Amendment, advance: Advance = silent) -> Plan:
    """What `apply` would do now. It takes no lock, and leaves no transaction open."""
    with snapshot(connection):
        return _plan(connection, amendment, advance, lock=False)


def apply(
    connection: Connection,
    amendment: Amendment,
    author: Author,
    previewed: Plan | None = None,
    advance: Advance = silent,
) -> Plan:
    """Change ledger and rows in one transaction; the worker then restarts by itself.

    With no fact to amend it does nothing, and `number` is None. Raises Fatal, having changed
    nothing, if the facts or their effect are no longer those of `previewed`.
    """
    try:
        with connection.unhurried(), runs.amending(connection):
            plan = _plan(connection, amendment, advance, lock=True)
            if previewed is not None and _essence(plan) != _essence(previewed):
                raise Fatal(
                    "The ledger has changed since the preview, and the amendment would now do "
                    "something else. Nothing was changed. Run the command again."
                )
            if not plan.edits:
                raise _NothingToDo
            _write(connection, amendment, author, plan)
    except _NothingToDo:
        pass
    return plan


def supersede(connection: Connection, conflicts: Mapping[Origin, str], author: Author) -> Plan:
    """Let these conflicts, each given with its accrual's id, win in one amendment.

    Safe to repeat: once one has won, it is no conflict.
    """
    selection = Selection(accruals=sorted(set(conflicts.values())))
    return apply(connection, Amendment("supersede", selection, frozenset(conflicts)), author)


def uphold(connection: Connection, accrual_id: str, kind: str, author: Author) -> int | None:
    """Close a fact's conflicts in favour of the ledger. No number changes, and nothing restarts."""
    with connection.transaction():
        queries.lock_ledger(connection)
        keys = as_json([{"accrual_id": accrual_id, "kind": kind}])
        losers = [
            ("overruled", c) for c in conflicts_of(connection, [accrual_id]) if c.kind == kind
        ]
        if not losers:
            return None
        queries.close_conflicts(connection, facts=keys)
        return record(connection, "uphold", f"accrual {accrual_id}; kind {kind}", author, losers)


def _plan(connection: Connection, amendment: Amendment, advance: Advance, *, lock: bool) -> Plan:
    run, action = runs.latest(connection), amendment.action
    plan = Plan(run is not None and run.shadow, [], [], [])
    with connection.unhurried():
        found = queries.select_facts(connection, action=action, **amendment.selection.parameters())
        facts = list(starmap(Fact, found))
    if action == "supersede":
        _pick_winners(connection, facts, amendment.winners, plan)
    else:
        plan.edits = [(fact, structs.replace(fact, voided=action == "void")) for fact in facts]
    if lock and not plan.shadow:
        # Another service might widen a time between our reading a row and our writing it.
        agents = {fact.agent_user_id for edit in plan.edits for fact in edit if fact}
        queries.lock_rows(connection, agents=list(agents))
    plan.rows = effects.row_changes(connection, plan.edits, shadow=plan.shadow, advance=advance)
    return plan


def _pick_winners(
    connection: Connection, facts: list[Fact], winners: frozenset[Origin] | None, plan: Plan
) -> None:
    conflicts = defaultdict(list)
    for conflict in conflicts_of(connection, {fact.accrual_id for fact in facts}):
        conflicts[conflict.accrual_id, conflict.kind].append(conflict)
    for fact in facts:
        rivals = conflicts[fact.accrual_id, fact.kind]
        allowed = [
            each
            for each in rivals
            if (not _is_earlier(each, fact) if winners is None else each.origin in winners)
        ]
        if allowed:
            winner = allowed[-1]
            # A phantom with better terms is still a phantom.
            plan.edits.append((fact, structs.replace(winner, voided=fact.voided)))
            plan.overruled += [e for e in rivals if e is not winner and differing_terms(winner, e)]


def _is_earlier(conflict: Fact, fact: Fact) -> bool:
    """The later event may have been read first, and then the ledger has it already."""
    return bool(
        conflict.occurred_at and fact.occurred_at and conflict.occurred_at < fact.occurred_at
    )


def _essence(plan: Plan) -> object:
    return plan.shadow, plan.edits, plan.overruled, [change.effect() for change in plan.rows]


def _write(connection: Connection, amendment: Amendment, author: Author, plan: Plan) -> None:
    action, amended = amendment.action, [new for _, new in plan.edits]
    touched = [(_OUTCOMES[action], old) for old, _ in plan.edits if old]
    touched += [("overruled", conflict) for conflict in plan.overruled]
    plan.number = record(connection, action, str(amendment.selection), author, touched)
    for start in range(0, len(amended), 50_000):
        part = amended[start : start + 50_000]
        queries.replace_facts(connection, facts=as_json([structs.asdict(fact) for fact in part]))
    if action == "supersede":
        queries.close_conflicts(connection, facts=_keys(amended))
    if not plan.shadow:
        effects.write(connection, plan.rows)


def _keys(facts: list[Fact]) -> str:
    return as_json([{"accrual_id": fact.accrual_id, "kind": fact.kind} for fact in facts])

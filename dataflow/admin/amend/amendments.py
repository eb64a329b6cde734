"""Amendments: `preview` one, then `apply` it. Neither asks anyone anything."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal, Protocol

from msgspec import Struct, field, structs

from dataflow.admin.amend import effects
from dataflow.admin.amend.effects import Effect
from dataflow.admin.amend.record import Author, record
from dataflow.domain import values
from dataflow.domain.facts import IMPORT_PREFIX, Fact, differing_terms
from dataflow.domain.lines import Lines
from dataflow.domain.spelling import fold_name
from dataflow.errors import Fatal
from dataflow.store import amendments as stored
from dataflow.store import runs
from dataflow.store.amendments import MAPPED, Selection
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import conflicts_of, facts_of
from dataflow.store.rows import RowChange

Action = Literal["void", "restore", "supersede"]


class Plan(Struct):
    shadow: bool  # the table isn't ours, so only the ledger changes
    edits: list[tuple[Fact, Fact]] = []  # each fact as it is, and as it will be
    effect: Effect = field(default_factory=lambda: Effect(Lines.of([]), []))
    edited_conflicts: list[Fact] = []
    closed_conflicts: list[Fact] = []
    reopened_conflicts: list[tuple[Fact, datetime]] = []  # each with when it was first recorded
    removed: list[Fact] = []
    touched: list[tuple[str, Fact]] = []  # for the record: each outcome, and the terms that it met
    still_voided: int = 0  # other facts of the accruals whose voided facts will count again
    passed_over: int = 0  # facts whose conflicts are all earlier than they are
    number: int | None = None  # once it has been applied

    @property
    def rows(self) -> list[RowChange]:
        return self.effect.rows

    @property
    def revived(self) -> list[Fact]:
        """Voided facts that will count."""
        return [new for old, new in self.edits if old.voided and not new.voided]

    def rewrite(
        self, connection: Connection, accruals: Collection[str], mapped: Callable[[Fact], Fact]
    ) -> None:
        """Map these accruals' facts and conflicts. A conflict that then agrees is closed."""
        ledger = {}
        for fact in facts_of(connection, accruals):
            ledger[fact.accrual_id, fact.kind] = new = mapped(fact)
            if new != fact:
                self.edits.append((fact, new))
        for conflict in conflicts_of(connection, accruals):
            new = mapped(conflict)
            if not differing_terms(new, ledger[new.accrual_id, new.kind]):
                self.closed_conflicts.append(conflict)
            elif new != conflict:
                self.edited_conflicts.append(new)


class Amendment(Struct, frozen=True):
    action: Action
    selection: Selection
    # For supersede: only conflicts from these origins may win. Without it, the latest does.
    winners: frozenset[tuple[int, ...]] | None = None

    def __str__(self) -> str:
        return str(self.selection)

    def plan(self, connection: Connection, plan: Plan) -> None:
        if self.action == "supersede":
            self._supersede(connection, plan)
            return
        void = self.action == "void"
        for fact in stored.selected(connection, self.selection, "counted" if void else "voided"):
            plan.edits.append((fact, structs.replace(fact, voided=void)))
            plan.touched.append(("voided" if void else "restored", fact))

    def _supersede(self, connection: Connection, plan: Plan) -> None:
        facts = stored.selected(connection, self.selection, "disputed")
        conflicts = defaultdict(list)
        for conflict in stored.rivals(connection, {fact.accrual_id for fact in facts}):
            conflicts[conflict.accrual_id, conflict.kind].append(conflict)
        for fact in facts:
            rivals = conflicts[fact.accrual_id, fact.kind]
            if allowed := [each for each in rivals if self._may_win(each, fact)]:
                winner = allowed[-1]
                time = winner.occurred_at or fact.occurred_at
                plan.edits.append((fact, structs.replace(winner, voided=False, occurred_at=time)))
                plan.closed_conflicts += rivals
                plan.touched.append(("superseded", fact))
                plan.touched += [("overruled", e) for e in rivals if differing_terms(winner, e)]
        plan.passed_over = len(facts) - len(plan.edits)
        revived = plan.revived
        theirs = facts_of(connection, {fact.accrual_id for fact in revived})
        plan.still_voided = sum(fact.voided for fact in theirs) - len(revived)

    def _may_win(self, conflict: Fact, fact: Fact) -> bool:
        if self.winners is not None:
            return conflict.origin in self.winners
        if (conflict.message_id or "").startswith(IMPORT_PREFIX):
            return True  # its time is the payment's or the cancellation's, not the statement's
        # The later event may have been read first, and then the ledger has it already.
        theirs, ours = conflict.occurred_at, fact.occurred_at
        return not (theirs and ours and theirs < ours)


class ReasonMapping(Struct, frozen=True):
    """Facts and conflicts that stated the cancel reason `old` get `new`, or with None their own."""

    old: str
    new: str | None

    @property
    def action(self) -> str:
        return "map-reason" if self.new else "unmap-reason"

    def __str__(self) -> str:
        return f"cancel reason {self.old}{f' as {self.new}' if self.new else ''}"

    def plan(self, connection: Connection, plan: Plan) -> None:
        accruals = stored.accruals_with_reason(connection, self.old)
        stated = {e.origin: e.cancel_reason for e in stored.before_mapping(connection, accruals)}

        def mapped(fact: Fact) -> Fact:
            reason = stated.get(fact.origin, fact.cancel_reason)
            if reason is None or fold_name(reason) != fold_name(self.old):
                return fact
            new = structs.replace(fact, cancel_reason=values.cancel_reason(self.new) or reason)
            if new != fact:
                plan.touched.append((MAPPED if self.new else "unmapped", fact))
            return new

        plan.rewrite(connection, accruals, mapped)


class Dating(Struct, frozen=True):
    """Undated facts get these event times. A time that is known is never changed."""

    source: str
    times: Mapping[tuple[str, str], datetime]  # by accrual and kind
    action: str = "date"

    def __str__(self) -> str:
        return self.source

    def plan(self, connection: Connection, plan: Plan) -> None:
        for fact in facts_of(connection, {accrual for accrual, _ in self.times}):
            if not fact.occurred_at and (time := self.times.get((fact.accrual_id, fact.kind))):
                plan.edits.append((fact, structs.replace(fact, occurred_at=time)))
                plan.touched.append(("dated", fact))


class Reversal(Struct):
    """What undoing some decisions on cases does to the ledger."""

    subject: str
    facts: dict[tuple[str, str], Fact | None] = {}  # by accrual and kind; with None it is removed
    closed: list[Fact] = []  # conflicts
    reopened: list[tuple[Fact, datetime]] = []
    action: str = "undo"

    def __str__(self) -> str:
        return self.subject

    def plan(self, connection: Connection, plan: Plan) -> None:
        for fact in facts_of(connection, {accrual for accrual, _ in self.facts}):
            new = self.facts.get((fact.accrual_id, fact.kind), fact)
            if new is None:
                plan.removed.append(fact)
                plan.touched.append(("withdrawn", fact))
            elif new != fact:
                plan.edits.append((fact, new))
                is_restored = structs.replace(new, voided=True) == fact
                plan.touched.append(("restored" if is_restored else "superseded", fact))
                plan.touched += [("voided", new)] * new.voided
        plan.closed_conflicts, plan.reopened_conflicts = self.closed, self.reopened
        plan.touched += [("reopened", conflict) for conflict, _ in self.reopened]


class AnyAmendment(Protocol):
    @property
    def action(self) -> str: ...

    def plan(self, connection: Connection, plan: Plan) -> None: ...


class _NothingToDo(Exception):
    """Leaves the transaction without marking the ledger as amended."""


def preview(connection: Connection, amendment: AnyAmendment) -> Plan:
    """What `apply` would do now. It takes no lock, and leaves no transaction open."""
    with snapshot(connection):
        return _plan(connection, amendment)


def apply(
    connection: Connection,
    amendment: AnyAmendment,
    author: Author,
    previewed: Plan | None = None,
) -> Plan:
    """Change ledger and rows in one transaction, which may be part of the caller's.

    With nothing to amend it does nothing, and `number` is None. Raises Fatal, having changed
    nothing, if the facts or their effect are no longer those of `previewed`.
    """
    with suppress(_NothingToDo), connection.unhurried(), runs.amending(connection):
        plan = _plan(connection, amendment)
        if previewed is not None and _essence(plan) != _essence(previewed):
            raise Fatal(
                "The ledger has changed since the preview, and the amendment would now do "
                "something else. Nothing was changed. Run the command again."
            )
        if not plan.touched:
            raise _NothingToDo
        plan.number = record(connection, amendment.action, str(amendment), author, plan.touched)
        stored.replace_facts(connection, [new for _, new in plan.edits])
        stored.replace_conflicts(connection, plan.edited_conflicts)
        stored.close_conflicts(connection, plan.closed_conflicts)
        stored.reopen_conflicts(connection, plan.reopened_conflicts)
        if plan.removed:
            stored.remove_withdrawn_facts(connection, plan.number)
        plan.effect.write(connection)
    return plan


def supersede(
    connection: Connection, conflicts: Mapping[tuple[int, int, int], str], author: Author
) -> Plan:
    """Let these conflicts, each given with its accrual's id, win in one amendment.

    Safe to repeat: once one has won, it is no conflict. A voided fact counts again.
    """
    selection = Selection(accruals=sorted(set(conflicts.values())))
    return apply(connection, Amendment("supersede", selection, frozenset(conflicts)), author)


def map_reason(connection: Connection, old: str, new: str | None, author: Author) -> Plan:
    """Give past facts and conflicts the reason `new`. None takes an earlier mapping back.

    To look first, `preview` a `ReasonMapping`.
    """
    return apply(connection, ReasonMapping(old, new), author)


def uphold(connection: Connection, losers: Sequence[Fact], author: Author) -> None:
    """Close these conflicts in favour of the ledger, whose lock the caller holds."""
    if losers:
        stored.close_conflicts(connection, losers)
        subject = str(Selection(accruals=sorted({each.accrual_id for each in losers})))
        record(connection, "uphold", subject, author, [("overruled", each) for each in losers])


def _plan(connection: Connection, amendment: AnyAmendment) -> Plan:
    run = runs.latest(connection)
    plan = Plan(shadow=run is not None and run.shadow)
    amendment.plan(connection, plan)
    changed = [b for a, b in plan.edits if a.voided != b.voided or differing_terms(a, b)]
    with connection.unhurried():
        plan.effect = effects.of(connection, changed, plan.removed)
    return plan


def _essence(plan: Plan) -> object:
    return plan.shadow, plan.edits, plan.touched, [change.effect() for change in plan.rows]

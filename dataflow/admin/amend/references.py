"""Mapping a well-formed but outdated tenant or currency, as after two agencies merge."""

from typing import Literal

from msgspec import Struct, structs

from dataflow.admin.amend.amendments import Plan
from dataflow.domain.facts import Fact, differing_terms
from dataflow.store import references
from dataflow.store.connection import Connection
from dataflow.store.ledger import conflicts_of, facts_of


class ReferenceMapping(Struct, frozen=True):
    """Facts and conflicts that stated `old` get `new`, or with None their own again.

    `earlier` is what `old` has been mapped to so far.
    """

    term: Literal["tenant_id", "currency_id"]
    old: str
    new: str | None
    earlier: str | None

    @property
    def action(self) -> str:
        return f"{'map' if self.new else 'unmap'}-{self._noun}"

    @property
    def _noun(self) -> str:
        return self.term.removesuffix("_id")

    def __str__(self) -> str:
        return f"{self._noun} {self.old}{f' as {self.new}' if self.new else ''}"

    def plan(self, connection: Connection, plan: Plan) -> None:
        outcome = f"{self._noun}-mapped"
        moved = references.moved(connection, self.term, self.old, outcome)

        def mapped(fact: Fact) -> Fact:
            has = getattr(fact, self.term)
            was_moved = has == self.earlier and (fact.accrual_id, fact.origin) in moved
            new = structs.replace(fact, **{self.term: self.new or self.old})
            if not (has == self.old or was_moved) or new == fact:
                return fact
            plan.touched.append((outcome if self.new else f"{self._noun}-unmapped", fact))
            return new

        accruals = references.accruals_with(connection, self.term, self.old)
        accruals |= {accrual for accrual, _ in moved}
        ledger = {}
        for fact in facts_of(connection, accruals):
            ledger[fact.accrual_id, fact.kind] = new = mapped(fact)
            if new != fact:
                plan.edits.append((fact, new))
        for conflict in conflicts_of(connection, accruals):
            new = mapped(conflict)
            if not differing_terms(new, ledger[new.accrual_id, new.kind]):
                plan.closed_conflicts.append(conflict)
            elif new != conflict:
                plan.edited_conflicts.append(new)

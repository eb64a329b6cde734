"""Mapping a well-formed but outdated tenant or currency, as after two agencies merge."""

from typing import Literal

from msgspec import Struct, structs

from dataflow.admin.amend.amendments import Plan
from dataflow.domain.facts import Fact
from dataflow.store import references
from dataflow.store.connection import Connection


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
        plan.rewrite(connection, accruals, mapped)

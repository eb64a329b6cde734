"""What the ledger has of some accruals: the stages and a person go by it."""

from collections.abc import Iterable

from dataflow.correction.cases.listing import Case
from dataflow.correction.intake.drafts import Unverified
from dataflow.correction.rules.repairs import Evidence
from dataflow.store import ledger
from dataflow.store.connection import Connection
from dataflow.store.sql import queries


def gather(connection: Connection, accruals: Iterable[str | None]) -> Evidence:
    evidence, wanted = Evidence(), list(set(filter(None, accruals)))
    if wanted:
        for fact in ledger.facts_of(connection, wanted):
            evidence.facts.setdefault(fact.accrual_id, []).append(fact)
        evidence.disputed = {each for (each,) in queries.disputed(connection, accruals=wanted)}
    return evidence


def about(
    connection: Connection, cases: Iterable[Case], unverified: dict[int, Unverified]
) -> Evidence:
    """The facts of the cases' accruals, and of any accrual that a case might turn out to be of."""
    accruals: list[str | None] = []
    for case in cases:
        guessing = case.draft.accrual is None and case.id in unverified
        accruals += unverified[case.id].possible_accruals() if guessing else [case.draft.accrual]
    return gather(connection, accruals)

"""All that a person needs to decide one case."""

from typing import TypeVar, cast

from msgspec import Struct, structs

from dataflow.correction.cases import listing
from dataflow.correction.cases.listing import Case, Decision
from dataflow.correction.intake.drafts import ACCRUAL, AMOUNT, Change, Fault, Fields, terms_of
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import evidence
from dataflow.domain.facts import KINDS
from dataflow.store.connection import Connection

T = TypeVar("T")

MASK = "***"


class LedgerFact(Struct):
    fields: Fields
    is_repair: bool
    voided: bool


class CaseDetails(Struct):
    case: Case
    facts: list[LedgerFact]  # of the same accrual
    decisions: list[Decision]


def of(connection: Connection, case_id: int) -> CaseDetails:
    """Raises NoSuchCase."""
    (case,) = listing.get(connection, [case_id])
    accrual = (case.terms or {}).get(ACCRUAL) or case.draft.accrual
    facts = evidence.gather(connection, [accrual]).facts.get(accrual or "", [])
    facts.sort(key=lambda fact: KINDS.index(fact.kind))
    shown = [LedgerFact(terms_of(f), is_repair(f.message_id), f.voided) for f in facts]
    return CaseDetails(case, shown, listing.decisions_of(connection, [case_id]))


def masked(value: T) -> T:
    """A copy of any of this package's values, with no amount in it."""
    return cast(T, _masked(value))


def _masked(value: object) -> object:
    match value:
        case Change(field=field) if field == AMOUNT:
            is_problem = (value.before or "").startswith("(")
            return structs.replace(value, before=value.before if is_problem else MASK, after=MASK)
        case Struct():
            own = {name: _masked(each) for name, each in structs.asdict(value).items()}
            return structs.replace(value, **own)
        case list():
            return [_masked(each) for each in value]
        case dict() if AMOUNT in value:
            held = value[AMOUNT]
            if isinstance(held, Fault):
                return value | {AMOUNT: structs.replace(held, seen=held.seen and MASK)}
            return value | {AMOUNT: MASK}
    return value

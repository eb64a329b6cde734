"""All that a person needs to decide: the case, its evidence, and what would change."""

from collections.abc import Sequence
from typing import TypeVar, cast

from msgspec import Struct, structs

from dataflow.admin.amend import amendments, effects
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import listing, settling, suspects, undoing
from dataflow.correction.cases.listing import Case, PastDecision
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AMOUNT,
    KIND,
    Change,
    Fault,
    Fields,
    fact_of,
    terms_of,
)
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import evidence
from dataflow.domain.facts import KINDS
from dataflow.store import cases, mappings, runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.rows import RowChange

T = TypeVar("T")

MASK = "***"
_SET_ASIDE = "set aside: its row shows another currency, so it adds nothing there"
_IN_SHADOW = "in shadow, so the ledger has it and no row changes"


class LedgerFact(Struct):
    fields: Fields
    is_repair: bool
    voided: bool


class CaseDetails(Struct):
    case: Case
    facts: list[LedgerFact]  # of the same accrual
    decisions: list[PastDecision]
    rivals: list[Case]  # other open conflicts about the same fact


def of(connection: Connection, case_id: int) -> CaseDetails:
    """Raises NoSuchCase."""
    (case,) = listing.get(connection, [case_id])
    accrual = (case.terms or {}).get(ACCRUAL) or case.draft.accrual
    facts = evidence.gather(connection, [accrual]).facts.get(accrual or "", [])
    facts.sort(key=lambda fact: KINDS.index(fact.kind))
    shown = [LedgerFact(terms_of(f), is_repair(f.message_id), f.voided) for f in facts]
    rivals = settling.rivals_of(connection, [case]).get(case_id, [])
    return CaseDetails(case, shown, listing.decisions_of(connection, [case_id]), rivals)


def preview(
    connection: Connection, events: Sequence[Fields], voided: Sequence[Case] = ()
) -> list[RowChange]:
    """What the rows would become. Of two events that state one fact, the first counts."""
    distinct = {(terms[ACCRUAL], terms[KIND]): terms for terms in reversed(events)}.values()
    with snapshot(connection):
        worker = Checker(meanings=mappings.meanings(connection))
        gone = [structs.replace(fact_of(case.fields), voided=True) for case in voided]
        return effects.of(connection, [*map(worker.fact, distinct), *gone]).rows


def rows_after(connection: Connection, plans: Sequence[Plan]) -> list[RowChange]:
    """What the rows would become by all of these plans."""
    decided = [(plan.case, plan.decision) for plan in plans if plan.decision]
    if undone := [case for case, made in decided if made.action == "undo"]:
        reversal = undoing.Undoing(connection, undone, Author("preview", None)).amendment
        return amendments.preview(connection, reversal).rows
    events = [made.fields for _, made in decided if made.action in ("repair", "amend")]
    return preview(connection, events, suspects.voiding(plans))


def remarks(connection: Connection, applied: Sequence[int]) -> dict[int, str]:
    """Why the fact of such a case changes no row, although the ledger has it."""
    if (run := runs.latest(connection)) and run.shadow:
        return dict.fromkeys(applied, _IN_SHADOW)
    return dict.fromkeys(cases.set_aside(connection, applied), _SET_ASIDE)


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

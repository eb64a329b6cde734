"""What a person's decision would do to each case. Making a plan changes nothing."""

from collections.abc import Callable, Mapping, Sequence

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import listing, records, settling, undoing
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake import privacy
from dataflow.correction.intake.checker import Refused
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    TENANT,
    Change,
    Draft,
    Fields,
    differences,
    replaced,
    terms_of,
)
from dataflow.correction.intake.failures import caught
from dataflow.correction.model import lessons
from dataflow.correction.rules import evidence
from dataflow.correction.rules.decisions import Action, Decision, reasons
from dataflow.correction.rules.repairs import Evidence
from dataflow.domain.values import Invalid

_ONE_CASE_ONLY = (ACCRUAL, AMOUNT, COMPLETED)
_SHARED_BY_AN_ACCRUAL = {AGENT: "agent", TENANT: "agency", CURRENCY: "currency", AMOUNT: "amount"}


class _StillInvalid(Refused):
    def __init__(self, draft: Draft) -> None:
        super().__init__(f"still invalid: {', '.join(map(draft.symptom, draft.lacking))}")
        self.fields = draft.lacking


class Planner:
    """Each method gives a plan for each case, and raises Refused if the request fits none."""

    def __init__(self, service: CaseService, author: Author) -> None:
        if privacy.holds_a_guid(author.reason or ""):
            raise Refused("A note may not hold a GUID, since it might be an investor's.")
        self._service, self._author = service, author
        self._connection, self._checker = service.connection, service.checker
        self._taught: set[str] = set()

    def fix(
        self, chosen: Sequence[Case], values: Mapping[str, str], moves: Mapping[str, str] = {}
    ) -> list[Plan]:
        """Give fields `values`, or the values of the unknown fields that `moves` names for them.

        The rules fill in the rest. In a group, only faulty fields are set.
        """
        given = {field: self._checker.typed(field, value) for field, value in values.items()}
        is_group = len(chosen) > 1
        if is_group and (own := [field for field in _ONE_CASE_ONLY if field in given]):
            raise Refused(f"Each event has its own {own[0]}, so set it for one case at a time.")
        if is_group and given and len({case.cause for case in chosen}) > 1:
            causes = ", ".join(sorted({case.cause for case in chosen})[:5])
            raise Refused(f"One value can't fit different causes. Take one of: {causes}.")
        rules = evidence.rules_for(self._connection, self._checker)
        batch = self._service.batch(chosen, lambda _: bool(moves))
        unverified, ledger = {case.id: each.unverified for case, each in batch}, batch.evidence
        if ACCRUAL in given or ACCRUAL in moves:
            moved = [e.unknown_fields.get(moves.get(ACCRUAL, "")) for e in unverified.values()]
            named = [self._checker.passes(ACCRUAL, each) for each in (given.get(ACCRUAL), *moved)]
            ledger = evidence.gather(self._connection, named)

        def fixed(case: Case) -> Decision:
            draft, unknown = case.draft, unverified[case.id].unknown_fields
            changes = [Change(f, draft.shown(f), new, "set by hand") for f, new in given.items()]
            for field, name in moves.items():
                if name not in unknown:
                    raise Refused("its message has left the DLQ, or has no such field to take")
                value = self._checker.typed(field, unknown[name])
                changes.append(Change(field, draft.shown(field), value, f"from the field {name}"))
            sound = [change.field for change in changes if change.field not in draft.faults]
            if sound and is_group and not case.person_only:
                raise Refused(f"its {sound[0]} is valid, so change that for this case alone")
            draft = draft.with_values({change.field: change.after or "" for change in changes})
            draft, filled, _ = rules.mend(draft, unverified[case.id], ledger)
            if needless := [change.field for change in changes if not draft.needs(change.field)]:
                raise Refused(f"this kind of event has no {needless[0]}")
            return self._repair(draft, changes + filled, ledger)

        return self._each(chosen, fixed, conflicts=False)

    def accept(self, chosen: Sequence[Case], number: int | None = None) -> list[Plan]:
        """Take each case's best suggestion, or the one so numbered. A conflict's message wins."""
        named = [s.fields.get(ACCRUAL) for case in chosen for s in case.suggestions]
        ledger = evidence.gather(self._connection, [*named, *(c.draft.accrual for c in chosen)])
        conflicts = settling.conflicts_of(self._connection, chosen)
        winners: dict[tuple[str, str], int] = {}

        def accepted(case: Case) -> Decision:
            if case.id in conflicts:
                own = terms_of(conflicts[case.id])
                stated = ledger.stated(own)
                if not stated or winners.setdefault((own[ACCRUAL], own[KIND]), case.id) != case.id:
                    raise Refused("another of these cases is to win the same fact")
                why = f"its message replaces the ledger's {'voided ' * stated.voided}fact"
                return self._decision("amend", why, replaced(terms_of(stated), own, why), own)
            if case.is_suspect:
                return self._decision("confirm", "its amount is right")
            if case.is_conflict:
                raise Refused("an amendment has settled it")
            if number is None and case.is_tied:
                raise Refused(
                    "its best suggestions are equally likely, so choose one by its number"
                )
            if not 0 < (number or 1) <= len(case.suggestions):
                raise Refused(f"it has no suggestion {number or 1}")
            taken = case.suggestions[(number or 1) - 1]
            if taken.action == "drop":
                return self._decision("drop", taken.evidence)
            return self._repair(case.draft.with_values(taken.fields), taken.changes, ledger)

        return self._each(chosen, accepted)

    def drop(self, chosen: Sequence[Case]) -> list[Plan]:
        """Count nothing for these events. For a conflict, the ledger's fact stays."""
        why = {True: "the ledger's fact stays", False: "it is to count for nothing"}
        return self._each(chosen, lambda case: self._decision("drop", why[case.is_conflict]))

    def replay(self, chosen: Sequence[Case]) -> list[Plan]:
        """Send those that today's contract and settings accept as they are."""
        readings = self._service.filing.readings([c for c in chosen if c.state == "open"])
        ledger = evidence.gather(self._connection, [e.draft.accrual for e in readings.values()])

        def replayed(case: Case) -> Decision:
            if case.id not in readings:
                raise Refused("the DLQ doesn't have its message; use `fix`")
            draft = readings[case.id].draft
            if draft.form != "json":
                raise Refused(f"still invalid: the message is {draft.form}")
            return self._repair(draft, [], ledger)

        return self._each(chosen, replayed, conflicts=False)

    def undo(self, chosen: Sequence[Case]) -> list[Plan]:
        """Take back each case's last decision. Cases that it ended have their plans too."""
        return undoing.Undoing(self._connection, chosen, self._author).plans

    def _each(
        self, chosen: Sequence[Case], decide: Callable[[Case], Decision], *, conflicts: bool = True
    ) -> list[Plan]:
        """`decide` raises Refused for a case that it can't decide."""
        ended = listing.last_words(self._connection, [c.id for c in chosen if c.state != "open"])

        def plan(case: Case) -> Plan:
            if case.id in ended:
                return Plan(case, detail=ended[case.id])
            if case.is_conflict and not conflicts:
                return Plan(case, detail="it is a conflict: `accept` or `drop` it")
            if case.is_suspect and not conflicts:
                return Plan(case, detail="it counts already: `accept` confirms it, `drop` voids it")
            try:
                with caught("planning") as failure:
                    return Plan(case, decide(case))
            except _StillInvalid as refusal:
                return Plan(case, detail=str(refusal), faulty=refusal.fields)
            except Refused as refusal:
                return Plan(case, detail=str(refusal))
            return Plan(case, detail=failure[0])

        plans = list(map(plan, chosen))
        for each in plans:
            # A replay says nothing of how to mend, and one click on a group is one decision.
            if each.decision and (each.decision.action == "drop" or each.decision.changes):
                each.teaches = lessons.is_first(each.case.draft, self._taught)
        self._warn(plans)
        return plans

    def _warn(self, plans: Sequence[Plan]) -> None:
        counting = [
            (plan, made.fields)
            for plan in plans
            if (made := plan.decision) and made.action in ("repair", "amend")
        ]
        ledger = evidence.gather(self._connection, [terms[ACCRUAL] for _, terms in counting])
        rivals = settling.rivals_of(self._connection, [plan.case for plan, _ in counting])
        for plan, terms in counting:
            for fact in ledger.facts.get(terms[ACCRUAL], ()):
                differing = differences(terms, terms_of(fact))
                names = [name for f, name in _SHARED_BY_AN_ACCRUAL.items() if f in differing]
                if names and fact.kind != terms[KIND] and not fact.voided:
                    what = " and ".join(names)
                    plan.warnings.append(f"the accrual's {fact.kind} fact has another {what}")
            for rival in rivals.get(plan.case.id, ()):
                plan.warnings.append(f"case {rival.id} states this fact too, and will be ended")

    def _repair(self, draft: Draft, changes: list[Change], ledger: Evidence) -> Decision:
        terms = draft.terms()
        if stated := ledger.stated(terms):
            if differing := differences(terms, terms_of(stated)):
                raise Refused(f"the ledger has this fact with another {differing[0]}")
            if stated.voided:
                raise Refused("the ledger has this fact, voided; `void --restore` counts it")
            return self._decision("close", "the ledger has its fact already", changes, terms)
        if draft.lacking:
            raise _StillInvalid(draft)
        try:
            self._checker.fact(terms)
        except Invalid as invalid:
            raise Refused(f"still invalid: {invalid.reason}") from None
        return self._decision("repair", reasons(changes) or "sent as it is", changes, terms)

    def _decision(
        self, action: Action, why: str, changes: Sequence[Change] = (), terms: Fields | None = None
    ) -> Decision:
        return records.by_person(self._author, action, why, changes, terms)

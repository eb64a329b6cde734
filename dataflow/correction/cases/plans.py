"""What a person's decision would do to each case. Making a plan changes nothing."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import conflicts, listing
from dataflow.correction.cases.failures import caught
from dataflow.correction.cases.filing import Intake
from dataflow.correction.cases.listing import Case
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AMOUNT,
    COMPLETED,
    KIND,
    Change,
    Draft,
    Fields,
    Unverified,
    differences,
    replaced,
    terms_of,
)
from dataflow.correction.refusals import Refused, checked
from dataflow.correction.rules import evidence, mappings
from dataflow.correction.rules.decisions import Action, Decision, reasons
from dataflow.correction.rules.repairs import Evidence
from dataflow.domain.values import Invalid
from dataflow.store.connection import Connection

_ONE_CASE_ONLY = (ACCRUAL, AMOUNT, COMPLETED)


class Plan(Struct):
    """For one case, at the version that was seen: a decision, or why there can be none."""

    case: Case
    decision: Decision | None = None
    refusal: str | None = None


class Planner:
    """Each method gives a plan for each case, and raises Refused if the request fits none."""

    def __init__(
        self, connection: Connection, checker: Checker, intake: Intake, author: Author
    ) -> None:
        self._connection, self._checker, self._intake = connection, checker, intake
        self._author = author

    def fix(
        self, chosen: Sequence[Case], values: Mapping[str, str], moves: Mapping[str, str] = {}
    ) -> list[Plan]:
        """Give fields `values`, or the values of the unknown fields that `moves` names for them.

        The rules fill in the rest. In a group, only faulty fields are set.
        """
        given = {f: checked(self._checker, f, value) for f, value in values.items()}
        is_group = len(chosen) > 1
        if is_group and (own := [field for field in _ONE_CASE_ONLY if field in given]):
            raise Refused(f"Each event has its own {own[0]}, so set it for one case at a time.")
        if is_group and given and len({case.cause for case in chosen}) > 1:
            causes = ", ".join(sorted({case.cause for case in chosen})[:5])
            raise Refused(f"One value can't fit different causes. Take one of: {causes}.")
        rules = mappings.rules_for(self._connection, self._checker)
        wanted = [case for case in chosen if moves or case.draft.needs_its_letter]
        unverified = {case: each.unverified for case, each in self._intake.readings(wanted).items()}
        ledger = evidence.about(self._connection, chosen, unverified)
        if ACCRUAL in given:
            ledger = evidence.gather(self._connection, [given[ACCRUAL]])
        elif ACCRUAL in moves:
            moved = [e.unknown_fields.get(moves[ACCRUAL]) for e in unverified.values()]
            ledger = evidence.gather(
                self._connection, [self._checker.passes(ACCRUAL, each) for each in moved]
            )

        plans: list[Plan] = []
        for case in self._open(chosen, plans, conflicts=False):
            own_unverified = unverified.get(case.id) or Unverified()
            try:
                changes = self._edits(case, own_unverified, given, moves, is_group=is_group)
            except Refused as refusal:
                plans.append(Plan(case, refusal=str(refusal)))
                continue
            draft = case.draft.with_values({c.field: c.after or "" for c in changes})
            with caught("the rules") as failure:
                draft, filled, _ = rules.mend(draft, own_unverified, ledger)
            if failure:
                plans.append(Plan(case, refusal=failure[0]))
            elif needless := [change.field for change in changes if not draft.needs(change.field)]:
                plans.append(Plan(case, refusal=f"this kind of event has no {needless[0]}"))
            else:
                plans.append(self._repair(case, draft, changes + filled, ledger))
        return plans

    def accept(self, chosen: Sequence[Case], number: int = 1) -> list[Plan]:
        """Take each case's suggestion of that number. For a conflict, let its message win."""
        named = [s.fields.get(ACCRUAL) for case in chosen for s in case.suggestions]
        ledger = evidence.gather(self._connection, [*named, *(c.draft.accrual for c in chosen)])
        plans: list[Plan] = []
        won: set[tuple[str, str]] = set()
        events = conflicts.events_of(self._connection, chosen)
        for case in self._open(chosen, plans):
            if case.is_conflict and case.id not in events:
                plans.append(Plan(case, refusal="an amendment has settled it"))
            elif case.is_conflict:
                plans.append(self._win(case, terms_of(events[case.id]), ledger, won))
            elif not 0 < number <= len(case.suggestions):
                plans.append(Plan(case, refusal=f"it has no suggestion {number}"))
            elif (suggestion := case.suggestions[number - 1]).action == "drop":
                plans.append(self._plan(case, "drop", suggestion.evidence))
            else:
                draft = case.draft.with_values(suggestion.fields)
                plans.append(self._repair(case, draft, suggestion.changes, ledger))
        return plans

    def drop(self, chosen: Sequence[Case]) -> list[Plan]:
        """Count nothing for these events. For a conflict, the ledger's fact stays."""
        plans: list[Plan] = []
        for case in self._open(chosen, plans):
            why = "the ledger's fact stays" if case.is_conflict else "it is to count for nothing"
            plans.append(self._plan(case, "drop", why))
        return plans

    def replay(self, chosen: Sequence[Case]) -> list[Plan]:
        """Send those that today's contract and settings accept as they are."""
        readings = self._intake.readings([case for case in chosen if case.state == "open"])
        drafts = {case: reading.draft for case, reading in readings.items()}
        ledger = evidence.gather(self._connection, [each.accrual for each in drafts.values()])
        plans: list[Plan] = []
        for case in self._open(chosen, plans, conflicts=False):
            draft = drafts.get(case.id)
            if draft is None:
                plans.append(Plan(case, refusal="the DLQ no longer has its message; use `fix`"))
            elif draft.form != "json":
                plans.append(Plan(case, refusal=f"still invalid: the message is {draft.form}"))
            else:
                plans.append(self._repair(case, draft, [], ledger))
        return plans

    def _open(
        self, chosen: Sequence[Case], plans: list[Plan], *, conflicts: bool = True
    ) -> Iterator[Case]:
        """The cases that can be decided. The others get their refusal in `plans`."""
        taken = listing.last_words(self._connection, [c for c in chosen if c.state != "open"])
        for case in chosen:
            if case.id in taken:
                plans.append(Plan(case, refusal=taken[case.id]))
            elif case.is_conflict and not conflicts:
                plans.append(Plan(case, refusal="it is a conflict: `accept` or `drop` it"))
            else:
                yield case

    def _edits(
        self,
        case: Case,
        unverified: Unverified,
        given: Fields,
        moves: Mapping[str, str],
        *,
        is_group: bool,
    ) -> list[Change]:
        draft = case.draft
        changes = [Change(f, draft.shown(f), value, "set by hand") for f, value in given.items()]
        for field, name in moves.items():
            if name not in unverified.unknown_fields:
                raise Refused(
                    "its message has left the DLQ, or has no such field that we may store"
                )
            value = checked(self._checker, field, unverified.unknown_fields[name])
            changes.append(Change(field, draft.shown(field), value, f"from the field {name}"))
        sound = [change.field for change in changes if change.field not in draft.faults]
        if sound and is_group and not case.person_only:
            raise Refused(f"its {sound[0]} is valid, so change that for this case alone")
        return changes

    def _repair(self, case: Case, draft: Draft, changes: list[Change], ledger: Evidence) -> Plan:
        terms = draft.terms()
        stated = ledger.stated(terms)
        if stated and (differing := differences(terms, terms_of(stated))):
            return Plan(case, refusal=f"the ledger has this fact with another {differing[0]}")
        if stated and stated.voided:
            return Plan(
                case, refusal="the ledger has this fact, voided; `void --restore` counts it"
            )
        if stated:
            return self._plan(case, "close", "the ledger has its fact already", changes, terms)
        if draft.lacking:
            symptoms = ", ".join(map(draft.symptom, draft.lacking))
            return Plan(case, refusal=f"still invalid: {symptoms}")
        try:
            self._checker.fact(terms)
        except Invalid as invalid:
            return Plan(case, refusal=f"still invalid: {invalid.reason}")
        return self._plan(case, "repair", reasons(changes) or "sent as it is", changes, terms)

    def _win(self, case: Case, own: Fields, ledger: Evidence, won: set[tuple[str, str]]) -> Plan:
        stated, key = ledger.stated(own), (own[ACCRUAL], own[KIND])
        if stated is None or key in won:
            return Plan(case, refusal="another of these cases is to win the same fact")
        won.add(key)
        why = f"its message replaces the ledger's {'voided ' * stated.voided}fact"
        return self._plan(case, "amend", why, replaced(terms_of(stated), own, why), own)

    def _plan(
        self,
        case: Case,
        action: Action,
        why: str,
        changes: Sequence[Change] = (),
        terms: Fields | None = None,
    ) -> Plan:
        name, note = self._author.name, self._author.reason
        why = f"{why}; note: {note}" if note else why
        return Plan(case, Decision("person", name, action, why, list(changes), terms or {}))

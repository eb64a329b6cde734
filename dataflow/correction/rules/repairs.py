"""The first stage: repairs whose evidence leaves no doubt. Pure.

A rule may read again what the message says, where that has one reading; take an agent, tenant or
currency that it leaves out from the accrual's other facts; or apply what a person has approved.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from types import MappingProxyType
from typing import Final, NamedTuple

from msgspec import Struct

from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    REASON,
    TENANT,
    WITHHELD,
    Change,
    Draft,
    Fault,
    Fields,
    Unverified,
    differences,
    same,
    terms_of,
)
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import checks, edits, spellings
from dataflow.domain.facts import CREATED, PAID, Fact
from dataflow.store.lessons import Lesson

MAPPABLE = (KIND, AGENT, TENANT, CURRENCY, REASON)
_MAPPED = "the operator's table maps it"

WHOLE_PAYMENTS: Final = "whole-payments"
# What a reviewer may approve once, for every case to come.
STANDING_RULES: Final = {WHOLE_PAYMENTS: "A payment that states no amount is for the whole accrual"}
STANDING: Final = "standing rule"

# All that people have approved: from a field and its outdated value to the new one, and from
# STANDING and a rule's name to its approver.
Mappings = Mapping[tuple[str, str], str]
# The model's offers that people have approved: from a symptom to its edits and their approvers.
Learned = Mapping[str, Mapping[str, str]]


class Evidence(Struct):
    """What the ledger has of some accruals."""

    facts: dict[str, list[Fact]] = {}
    disputed: set[str] = set()  # those with an unsettled conflict

    def stated(self, fields: Fields) -> Fact | None:
        """The ledger's own version of this fact."""
        facts = self.facts.get(fields.get(ACCRUAL, ""), ())
        return next((fact for fact in facts if fact.kind == fields.get(KIND)), None)

    def trusted(self, accrual: str | None) -> list[Fact]:
        """The accrual's counted facts, but for repairs: one mistake must not vouch for the next."""
        facts = self.facts.get(accrual or "", ())
        return [fact for fact in facts if not fact.voided and not is_repair(fact.message_id)]

    def trusted_terms(self, accrual: str | None) -> list[Fields]:
        return [terms_of(fact) for fact in self.trusted(accrual)]

    def known_key(self, unverified: Unverified) -> str | None:
        """A key that wasn't stored may be the investor's id, unless it is a known accrual's."""
        return unverified.key if self.trusted(unverified.key) else None

    def fit(self, field: str, value: str, edit: str, draft: Draft) -> int:
        """As `checks.fit`."""
        accrual = value if field == ACCRUAL else draft.fields.get(ACCRUAL)
        return checks.fit(field, value, edit, draft, self.trusted_terms(accrual))

    def knows(self, draft: Draft, unverified: Unverified) -> bool:
        """Whether some id in the message is a known accrual's."""
        return any(map(self.facts.get, (*draft.hints.values(), *unverified.possible_accruals())))

    def is_anothers(self, accrual: str, fields: Fields) -> bool:
        """Whether the accrual's facts name another agent or agency than these fields do."""
        others = self.trusted_terms(accrual)
        return any({AGENT, TENANT} & {*differences(fields, each)} for each in others)


class _Doubt(Exception):
    """A rule applies to the fault, but its evidence isn't enough. The text quotes no value."""


_Answer = tuple[str, str] | None  # a value, and why


class Rules(NamedTuple):
    checker: Checker
    mappings: Mappings
    learned: Learned = MappingProxyType({})
    contested: frozenset[tuple[str, str]] = frozenset()  # of those, each symptom and edit

    def with_rule(self, symptom: str, edit: str, approver: str) -> "Rules":
        own = {**self.learned.get(symptom, {}), edit: approver}
        return self._replace(learned={**self.learned, symptom: own})

    def with_lessons(self, lessons: Mapping[str, Sequence[Lesson]]) -> "Rules":
        """Note which learned rules the latest lessons of their symptoms speak against."""
        rules = [(symptom, edit) for symptom, own in self.learned.items() for edit in own]
        found = (rule for rule in rules if checks.is_contested(rule[1], lessons.get(rule[0], ())))
        return self._replace(contested=frozenset(found))

    def needs_letter(self, draft: Draft) -> bool:
        """Whether a rule may read a value that only the DLQ has."""
        if not (self.learned and draft.has_unstored_values):
            return False
        return any(edits.symptom_of(draft, field) in self.learned for field in draft.faults)

    def result(
        self, edit: str, field: str, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> str | None:
        """The valid value that an edit gives a field, if it gives one."""
        if edit == edits.COPY:
            with suppress(_Doubt):
                return _account(field, draft, evidence)[0]
            return None
        key = evidence.known_key(unverified)
        ways = [edit] if edit.startswith(edits.SET) else edit.split(edits.AND)
        given = [edits.applied(each, field, draft, unverified, key) for each in ways]
        first, *rest = (None if e is None else self.checker.passes(field, e) for e in given)
        return first if all(first and e and same(field, first, e) for e in rest) else None

    def mend(
        self, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> tuple[Draft, list[Change], list[str]]:
        """Fill in every field that a rule is sure of. Last come the doubts about the others."""
        changes: list[Change] = []
        for field in (TENANT, CURRENCY):  # as the worker would, so that they match the ledger
            if new := self.mappings.get((field, draft.fields.get(field, ""))):
                changes.append(Change(field, draft.fields[field], new, _MAPPED))
                draft = draft.with_values({field: new})
        currency = draft.fields.get(CURRENCY)
        if currency and not self.checker.passes(CURRENCY, currency):  # the allow-list has changed
            draft = draft.with_fault(CURRENCY, Fault("not-allowed", currency))
        while True:
            doubts = []
            for field in draft.lacking:
                try:
                    answer = self._answer(field, draft, unverified, evidence)
                except _Doubt as doubt:
                    doubts.append(f"{field}: {doubt}")
                    continue
                if answer and (value := self.checker.passes(field, answer[0])) is not None:
                    changes.append(Change(field, draft.shown(field), value, answer[1]))
                    draft = draft.with_values({field: value})
                    break  # it may be evidence for a field that we have passed
            else:
                return draft, changes, doubts

    def _answer(
        self, field: str, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> _Answer:
        fault = draft.faults[field]
        if fault.problem == WITHHELD:
            raise _Doubt("its value isn't safe to store; read it with `show --raw`")
        if fault.seen and (new := self._mapped(field, fault.seen)):
            return new, _MAPPED
        if self.learned and (answer := self._by_learned_rule(field, draft, unverified, evidence)):
            return answer
        if field == COMPLETED:
            return _completion(fault.seen or "", draft.occurred_at)
        if field == AMOUNT and fault.seen:
            return _respelt_amount(fault.seen)
        if field == CURRENCY and fault.seen:
            if self.checker.passes(field, fault.seen):
                return fault.seen, "it is allowed now"
            raise _Doubt("it names a currency that isn't allowed; `map` it if it is outdated")
        if field in (KIND, REASON):
            return None
        if not draft.leaves_out(field):
            raise _Doubt("the message may state it in a way that can't be read; see `show --raw`")
        if field == ACCRUAL:
            return _accrual(draft, evidence)
        if field == AMOUNT:
            return _whole_amount(draft, evidence, self.mappings.get((STANDING, WHOLE_PAYMENTS)))
        return _account(field, draft, evidence)

    def _by_learned_rule(
        self, field: str, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> _Answer:
        symptom, answers, doubt = edits.symptom_of(draft, field), {}, None
        for edit, approver in self.learned.get(symptom, {}).items():
            if (value := self.result(edit, field, draft, unverified, evidence)) is None:
                continue
            fit = evidence.fit(field, value, edit, draft)
            if (value if field == ACCRUAL else draft.fields.get(ACCRUAL)) in evidence.disputed:
                doubt = "the accrual has an unsettled conflict"
            elif fit < 0:
                doubt = "the event or its accrual contradicts what the standing rule gives"
            elif not fit and edits.needs_confirming(field, edit):
                doubt = "neither the event nor its accrual confirms what the standing rule gives"
            elif not fit and (symptom, edit) in self.contested:
                doubt = "cases like it have been decided against the standing rule"
            else:
                answers[value] = by_standing_rule(edit, approver)
        if len(answers) > 1:
            raise _Doubt("two standing rules give it different values")
        if doubt and not answers:
            raise _Doubt(doubt)
        return next(iter(answers.items()), None)

    def _mapped(self, field: str, old: str) -> str | None:
        """The table has codes in upper case, and currencies in their stored form."""
        return self.mappings.get((field, old if field == CURRENCY else old.upper()))


def by_standing_rule(edit: str, approver: str) -> str:
    return f"{edits.describe(edit)}, by a standing rule that {approver} approved"


class Alternative(NamedTuple):
    """A value that a faulty field might have had. Only a person may take it."""

    value: str
    why: str
    source: str  # an edit that reads the message, or the kind of guess


def alternatives(
    field: str, draft: Draft, unverified: Unverified, evidence: Evidence
) -> list[Alternative]:
    """What the rules had in hand, and weren't sure enough of."""
    readings = list(edits.readings(field, draft, evidence.known_key(unverified)))
    if readings or field not in (AGENT, TENANT, AMOUNT, CURRENCY):
        return [Alternative(value, edits.describe(edit), edit) for edit, value in readings]
    stated = {e[field]: e[KIND] for e in evidence.trusted_terms(draft.fields.get(ACCRUAL))}
    own = draft.fields.get(KIND)
    warning = "" if draft.leaves_out(field) else ", though the message may state another"
    return [
        Alternative(value, f"as in the accrual's {kind}{warning}", f"other fact, {own} {kind}")
        for value, kind in stated.items()
    ]


def _accrual(draft: Draft, evidence: Evidence) -> _Answer:
    """The contract takes AggregateId for the accrual's id, and never the Kafka key."""
    accrual = draft.hints.get("AggregateId")
    if accrual is None:
        raise _Doubt("the message names no accrual, and a Kafka key may be any id")
    if set(draft.hints.values()) != {accrual}:
        raise _Doubt("its AggregateId and its key disagree")
    if evidence.is_anothers(accrual, draft.fields):
        raise _Doubt("the accrual that it points to is another agent's or agency's")
    return accrual, "from the message's AggregateId"


def _completion(seen: str, sent: datetime | None) -> _Answer:
    readings = spellings.instants(seen)
    if len(readings) > 1:
        raise _Doubt("day and month can be read either way")
    if sent and "." in seen[:3] and any(checks.is_swapped(each, sent) for each in readings):
        raise _Doubt("the event's own time speaks for the month first")
    if seen.isdigit():
        raise _Doubt("a number may be Unix time, or the digits of a date")
    return (readings.pop().isoformat(), "its spelling has one reading") if readings else None


def _respelt_amount(seen: str) -> _Answer:
    readings = spellings.amounts(seen)
    if len(readings) != 1:
        raise _Doubt("it can be read in two ways" if readings else "it can't be read as a number")
    if min(readings) < 0:
        raise _Doubt("it is negative, which may be a mistake or a clawback")
    return f"{min(readings):f}", "its spelling has one reading"


def _whole_amount(draft: Draft, evidence: Evidence, approver: str | None) -> _Answer:
    if draft.fields.get(KIND) != PAID:
        raise _Doubt("it states no amount")
    if approver is None:
        raise _Doubt("it states no amount, and a payment may be for a part; see `cases rule`")
    others = _unanimous(draft, evidence)
    if CREATED not in {each[KIND] for each in others}:
        raise _Doubt("the ledger doesn't have the accrual's creation yet")
    if len({Decimal(each[AMOUNT]) for each in others}) > 1:
        raise _Doubt("the accrual's other facts state different amounts")
    if CURRENCY not in draft.fields and not draft.leaves_out(CURRENCY):
        raise _Doubt("its currency isn't settled")
    why = f"the whole accrual, by the standing rule {WHOLE_PAYMENTS}, approved by {approver}"
    return others[0][AMOUNT], why


def _account(field: str, draft: Draft, evidence: Evidence) -> tuple[str, str]:
    others = _unanimous(draft, evidence)
    if not others:
        raise _Doubt("the ledger has no other fact of the accrual yet")
    if field == CURRENCY:
        # The same number in another currency would be a coincidence; another number need not be.
        amounts = {Decimal(each[AMOUNT]) for each in others}
        if AMOUNT not in draft.fields or Decimal(draft.fields[AMOUNT]) not in amounts:
            raise _Doubt("its amount isn't that of the accrual's other facts")
    return others[0][field], f"as in the accrual's {', '.join(sorted(e[KIND] for e in others))}"


def _unanimous(draft: Draft, evidence: Evidence) -> list[Fields]:
    """The accrual's facts, provided that they and the draft all tell one story."""
    accrual = draft.fields.get(ACCRUAL)
    if accrual in evidence.disputed:
        raise _Doubt("the accrual has an unsettled conflict")
    others = evidence.trusted_terms(accrual)
    for field in (AGENT, TENANT, CURRENCY):
        if len({each[field] for each in (*others, draft.fields) if field in each}) > 1:
            raise _Doubt(f"the accrual's facts and this event don't agree on {field}")
    return others

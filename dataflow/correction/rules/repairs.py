"""The first stage: repairs whose evidence leaves no doubt. Pure."""

from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from msgspec import Struct

from dataflow.correction.checker import Checker
from dataflow.correction.drafts import (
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
    Loose,
    differences,
    terms_of,
)
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import spellings
from dataflow.domain.facts import CANCELLED, DEAL_CANCELLED, Fact

MAPPABLE = (KIND, AGENT, TENANT, CURRENCY, REASON)

Mappings = Mapping[tuple[str, str], str]  # from a field and its outdated value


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

    def witnesses(self, accrual: str | None) -> list[Fields]:
        return [terms_of(fact) for fact in self.trusted(accrual)]

    def is_anothers(self, accrual: str, fields: Fields) -> bool:
        """Whether the accrual's facts name another agent or agency than these fields do."""
        witnesses = self.witnesses(accrual)
        return any({AGENT, TENANT} & {*differences(fields, each)} for each in witnesses)


class Mended(NamedTuple):
    draft: Draft
    changes: list[Change]
    doubts: list[str]  # why a rule that might have applied did not


class _Doubt(Exception):
    """A rule applies to the fault, but its evidence isn't enough. The text quotes no value."""


_Answer = tuple[str, str] | None  # a value, and why


class Rules(NamedTuple):
    checker: Checker
    mappings: Mappings

    def mend(self, draft: Draft, loose: Loose, evidence: Evidence) -> Mended:
        """Fill in every field that a rule is sure of. The draft may still lack some."""
        changes: list[Change] = []
        currency = draft.fields.get(CURRENCY)
        if currency and not self.checker.passes(CURRENCY, currency):  # the allow-list has changed
            draft = draft.with_fault(CURRENCY, Fault("not-allowed", currency))
        while True:
            doubts = []
            for field in draft.lacking:
                try:
                    answer = self._answer(field, draft, loose, evidence)
                except _Doubt as doubt:
                    doubts.append(f"{field}: {doubt}")
                    continue
                if answer and (value := self.checker.passes(field, answer[0])) is not None:
                    changes.append(Change(field, draft.shown(field), value, answer[1]))
                    draft = draft.with_values({field: value})
                    break  # it may be evidence for a field that we have passed
            else:
                return Mended(draft, changes, doubts)

    def _answer(self, field: str, draft: Draft, loose: Loose, evidence: Evidence) -> _Answer:
        fault = draft.faults[field]
        if fault.problem == WITHHELD:
            raise _Doubt("its value isn't safe to store; read it with `show --raw`")
        if fault.seen and (new := self._mapped(field, fault.seen)):
            return new, "the operator's table maps it"
        if field == ACCRUAL:
            return _accrual(draft, loose, evidence)
        if field == KIND and draft.is_damaged and fault.problem == "missing":
            return _resent(draft, loose, evidence)
        if field == COMPLETED:
            return _completion(fault.seen)
        if field == AMOUNT:
            return _amount(draft, evidence)
        if field == CURRENCY and fault.seen:
            if self.checker.passes(field, fault.seen):
                return fault.seen, "it is allowed now"
            raise _Doubt("it names a currency that isn't allowed; `map` it if it is outdated")
        if field in (AGENT, TENANT, CURRENCY):
            return _account(field, draft, evidence)
        return None

    def _mapped(self, field: str, old: str) -> str | None:
        """The table has codes in upper case, and currencies in their stored form."""
        return self.mappings.get((field, old if field == CURRENCY else old.upper()))


def _accrual(draft: Draft, loose: Loose, evidence: Evidence) -> _Answer:
    hints = draft.hints or ({"key": loose.key} if loose.key else {})
    if not hints:
        return None
    accrual, *others = set(hints.values())
    if others:
        raise _Doubt("its AggregateId and its key disagree")
    if not draft.hints and not evidence.witnesses(accrual):
        raise _Doubt("its key is no accrual that the ledger knows")
    if evidence.is_anothers(accrual, draft.fields):
        raise _Doubt("the accrual that it points to is another agent's or agency's")
    return accrual, f"from the message's {' and '.join(hints)}"


def _resent(draft: Draft, loose: Loose, evidence: Evidence) -> _Answer:
    """The kind of a fact that the ledger has, so this can close a case and never mend one."""
    facts = evidence.facts.get(draft.fields.get(ACCRUAL, ""), ())
    kinds = [f.kind for f in facts if f.message_id and f.message_id == loose.message_id]
    return (kinds[0], "the same MessageId came again, whole") if len(kinds) == 1 else None


def _completion(seen: str | None) -> _Answer:
    readings = spellings.instants(seen or "")
    if len(readings) > 1:
        raise _Doubt("day and month can be read either way")
    return (readings.pop().isoformat(), "its spelling has one reading") if readings else None


def _amount(draft: Draft, evidence: Evidence) -> _Answer:
    seen = draft.faults[AMOUNT].seen
    readings = spellings.amounts(seen or "")
    if len(readings) == 1 and min(readings) >= 0:
        return f"{min(readings):f}", "its spelling has one reading"

    witnesses = _unanimous(draft, evidence)
    # A cancellation may be for a part, so it says the whole amount only if the deal is off.
    whole = [each for each in witnesses if _is_whole(each)]
    if not whole:
        raise _Doubt("no other fact of the accrual states its amount yet")
    amount, *others = {Decimal(each[AMOUNT]) for each in whole}
    if others:
        raise _Doubt("the accrual's other facts state different amounts")
    if seen and amount not in {each.copy_abs() for each in readings}:
        raise _Doubt("no reading of it matches the accrual's other facts")
    if not seen and not _is_whole(draft.fields):
        raise _Doubt("it may cancel only a part of the accrual")
    if CURRENCY not in draft.fields and draft.faults[CURRENCY].seen:
        raise _Doubt("its currency isn't settled")
    return whole[0][AMOUNT], _as_in(whole)


def _account(field: str, draft: Draft, evidence: Evidence) -> _Answer:
    witnesses = _unanimous(draft, evidence)
    if not witnesses:
        raise _Doubt("the ledger has no other fact of the accrual yet")
    if field == CURRENCY and (AMOUNT in draft.fields or draft.faults[AMOUNT].seen):
        # The same number in another currency would be a coincidence; another number need not be.
        amounts = {Decimal(each[AMOUNT]) for each in witnesses}
        if AMOUNT not in draft.fields or Decimal(draft.fields[AMOUNT]) not in amounts:
            raise _Doubt("its amount isn't that of the accrual's other facts")
    return witnesses[0][field], _as_in(witnesses)


def _unanimous(draft: Draft, evidence: Evidence) -> list[Fields]:
    """The accrual's facts, provided that they and the draft all tell one story."""
    accrual = draft.fields.get(ACCRUAL)
    if accrual in evidence.disputed:
        raise _Doubt("the accrual has an unsettled conflict")
    witnesses = evidence.witnesses(accrual)
    for field in (AGENT, TENANT, CURRENCY):
        if len({each[field] for each in (*witnesses, draft.fields) if field in each}) > 1:
            raise _Doubt(f"the accrual's facts and this event don't agree on {field}")
    return witnesses


def _is_whole(fields: Fields) -> bool:
    return fields.get(KIND, CANCELLED) != CANCELLED or fields.get(REASON) == DEAL_CANCELLED


def _as_in(witnesses: list[Fields]) -> str:
    return f"as in the accrual's {', '.join(sorted(each[KIND] for each in witnesses))}"

"""Generators: values that a faulty field might have had, each with the evidence for it."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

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
    Draft,
    Fields,
    Unverified,
    same,
)
from dataflow.correction.model import lessons
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import Book
from dataflow.correction.rules.repairs import Evidence, alternatives
from dataflow.domain.facts import CANCELLED, KINDS, PAID
from dataflow.store.cases import Engagement

LESSON, NEAR, HISTORY, SIBLING, READING = range(5)

_ENOUGH_DECISIONS = 3
_CLOCK_SKEW = timedelta(minutes=5)


class Signals(NamedTuple):
    """What the model sees of a candidate. All are small whole numbers."""

    generator: int
    support: int = 0  # recent decisions that made this edit
    against: int = 0  # and that made another
    fit: int = 0  # with the rest of the event and the accrual's facts: 1, 0 or -1
    typos: int = 0
    rivals: int = 0  # other values that the same generator finds as good
    share: int = 0  # of the history, in fifths
    in_span: int = 0  # the date lies within the agent's time at that agency

    @property
    def are_clear(self) -> bool:
        """Evidence of a kind that may be acted on, with nothing against it."""
        is_taught = self.generator == LESSON and self.support >= _ENOUGH_DECISIONS
        return is_taught and self.fit >= 0 and not self.against


class Candidate(NamedTuple):
    value: str
    why: str
    signals: Signals
    may_act: bool = False  # whatever its score, anything else is only a suggestion


class Generators(NamedTuple):
    checker: Checker
    book: Book
    directory: Directory

    def propose(
        self, field: str, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> Iterator[Candidate]:
        others = evidence.trusted_terms(draft.fields.get(ACCRUAL))
        doubted = alternatives(field, draft, unverified, evidence)
        for value, why, signals, may_act in (
            *self._taught(field, draft, unverified),
            *self.near(field, draft, unverified),
            *self._from_history(field, draft),
            *(
                Candidate(v, why, Signals(READING if read else SIBLING, rivals=len(doubted) - 1))
                for v, why, read in doubted
            ),
        ):
            if (stored := self.checker.passes(field, value)) is not None:
                signals = signals._replace(fit=_fit(field, stored, draft, others))
                yield Candidate(stored, why, signals, may_act and signals.are_clear)

    def drop(self, draft: Draft) -> Candidate:
        """It may act only on a message that is plainly something else: the rest may be money."""
        support, against = self.book.votes(lessons.symptoms(draft)[0], lessons.DROP)
        why = f"{support} of the last {support + against} decisions dropped one like it"
        is_foreign = draft.is_blank and draft.form == "json" and bool(draft.unknown_fields)
        signals = Signals(LESSON, support, against)
        return Candidate("", why, signals, is_foreign and signals.are_clear)

    def _taught(self, field: str, draft: Draft, unverified: Unverified) -> Iterator[Candidate]:
        symptom = lessons.symptom_of(draft, field)
        for edit in self.book.edits(symptom):
            value = lessons.applied(edit, field, draft, unverified, self.checker)
            if value is None:
                continue
            support, against = self.book.votes(symptom, edit)
            why = f"{support} of the last {support + against} decisions {lessons.describe(edit)}"
            # A constant is no answer to a blank, nor to a code that may be anyone's placeholder.
            is_guess = edit.startswith(lessons.SET) and (
                field in (AGENT, TENANT) or not draft.faults[field].seen
            )
            may_act = not is_guess and field != AMOUNT
            yield Candidate(value, why, Signals(LESSON, support, against), may_act)

    def near(
        self, field: str, draft: Draft, unverified: Unverified, unknown: str | None = None
    ) -> Iterator[Candidate]:
        mangled = unverified.mangled.get(field)
        if mangled and (near := self.directory.near(field, mangled, unknown)):
            known = len(self.directory.ids[field])
            _, against = self.book.votes(draft.symptom(field), lessons.NEAR)
            why = f"the {'nearest' if near.rivals else 'only near one'} of {known:,} known ids"
            why += f", at edit distance {near.distance}"
            signals = Signals(NEAR, against=against, typos=near.distance, rivals=near.rivals)
            yield Candidate(near.id, why, signals)

    def _from_history(self, field: str, draft: Draft) -> Iterator[Candidate]:
        if field == AGENT:
            rows = self.directory.of_tenant.get(draft.fields.get(TENANT, ""), [])
            rows = rows if len(rows) <= 3 else []  # a larger agency says nothing of who it was
        elif field in (TENANT, CURRENCY):
            rows = self.directory.of_agent.get(draft.fields.get(AGENT, ""), [])
        else:
            return
        completed = draft.fields.get(COMPLETED)
        at = datetime.fromisoformat(completed) if completed else draft.occurred_at
        by_value: dict[str | None, list[Engagement]] = {}
        for row in rows:
            value = {AGENT: row.agent, TENANT: row.tenant, CURRENCY: row.currency}[field]
            by_value.setdefault(value, []).append(row)
        total = sum(row.deals for row in rows)
        for value, own in by_value.items():
            deals = sum(row.deals for row in own)
            in_span = any(at and r.first and r.last and r.first <= at <= r.last for r in own)
            whose = "agency" if field == AGENT else "agent"
            why = f"history only: {deals:,} of the {whose}'s {total:,} deals"
            why += ", some before this date and some after" if in_span else ""
            rivals, share = min(len(by_value) - 1, 3), 5 * deals // max(total, 1)
            signals = Signals(HISTORY, rivals=rivals, share=share, in_span=int(in_span))
            if value:
                yield Candidate(value, why, signals)


def _fit(field: str, value: str, draft: Draft, others: list[Fields]) -> int:
    """1 if the rest of the event and the accrual's facts agree, -1 if they contradict, else 0."""
    if field == KIND:
        kinds = {each[KIND] for each in others} | {value}
        backwards = draft.from_status and KINDS.index(draft.from_status) >= KINDS.index(value)
        needless_reason = draft.fields.get(REASON) and value != CANCELLED
        return -1 if backwards or needless_reason or {PAID, CANCELLED} <= kinds else 0
    if field == COMPLETED:
        late = draft.occurred_at and datetime.fromisoformat(value) - draft.occurred_at > _CLOCK_SKEW
        return -1 if late else 0
    if field in (ACCRUAL, REASON) or not others:
        return 0
    return 1 if any(same(field, value, each[field]) for each in others) else -1

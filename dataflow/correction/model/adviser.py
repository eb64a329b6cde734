"""The second stage: it predicts what a person would decide, and is scored on what they do. Pure."""

from dataclasses import dataclass
from datetime import datetime, timedelta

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
    Unverified,
    differences,
    same,
)
from dataflow.correction.model import lessons
from dataflow.correction.model.candidates import Candidate, candidates
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import OTHER, Book, Decided, Record
from dataflow.correction.rules import edits
from dataflow.correction.rules.decisions import (
    MAX_SUGGESTIONS,
    Assessment,
    Decision,
    Option,
    Suggestion,
    distinct,
    suggestions_from,
)
from dataflow.correction.rules.edits import DROP
from dataflow.correction.rules.repairs import Evidence, Rules
from dataflow.store.lessons import Lesson


@dataclass
class Adviser:
    rules: Rules
    book: Book
    directory: Directory

    def by_model(self, assessment: Assessment, evidence: Evidence, *, act: bool) -> None:
        """Give a case that the rules left open suggestions, and if one is trusted, a decision."""
        if assessment.decision or evidence.stated(assessment.draft.fields):
            return
        found = self._suggestions(assessment, evidence)
        assessment.suggestions = found[:MAX_SUGGESTIONS]
        trusted = [each for each in found if each.may_act]
        if act and len(trusted) == 1 and trusted[0].fields.get(ACCRUAL) not in evidence.disputed:
            (best,) = trusted
            details = best.evidence, best.changes, best.fields, best.confidence
            assessment.decision = Decision("model", "model", best.action, *details)

    def score(self, record: Record, candidate: Candidate) -> tuple[float, bool]:
        """The confidence in a prediction, and whether it has earned trust."""
        name = candidate.prediction
        is_trusted = record.lacking(name) == 0 and (
            candidate.fit > 0 or not record.is_contested(name)
        )
        return self.book.confidence(record.symptom, name), is_trusted

    def study(self, decided: Decided, evidence: Evidence) -> list[Lesson]:
        """Score what it predicts without the decision, and only then add that to the book."""
        number, action, draft, unverified, terms = decided
        symptoms = lessons.symptoms(draft)
        if action == "undo":
            found = [Lesson(number, symptom, OTHER, resets=True) for symptom in symptoms]
        else:
            if terms:  # as the ledger stood before the decision, when it didn't have this fact
                others = [f for f in evidence.trusted(terms[ACCRUAL]) if f.kind != terms[KIND]]
                evidence = Evidence({terms[ACCRUAL]: others})
            found = self._lessons(decided, evidence) if symptoms else []
            mended, changes, _ = self.rules.mend(draft, unverified, evidence)
            for best in self._suggestions(Assessment(mended, unverified, changes), evidence)[:1]:
                is_right = bool(best.fields) == bool(terms) and not differences(
                    best.fields, terms or {}
                )
                for lesson in found:
                    lesson.first_was_right = is_right
        for lesson in found:
            lesson.resets |= action == "supersede"
            self.book.add(lesson)
        return found

    def _suggestions(self, assessment: Assessment, evidence: Evidence) -> list[Suggestion]:
        def options(field: str, draft: Draft) -> list[Option]:
            record = self.book[edits.symptom_of(draft, field)]
            found = self._candidates(field, draft, assessment.unverified, evidence)
            found.sort(key=lambda each: -each.fit)  # this decides between equal records
            return [self._option(record, field, each) for each in found]

        found = list(suggestions_from(self.rules, options, assessment, evidence))
        for symptom in lessons.symptoms(assessment.draft)[:1]:
            if DROP in (record := self.book[symptom]).edits:
                drop = self._option(
                    record, "", Candidate("", "people dropped one like it", DROP, 0)
                )
                may_act = drop.may_act and not evidence.knows(
                    assessment.draft, assessment.unverified
                )
                found.append(Suggestion("drop", drop.confidence, drop.why, may_act=may_act))
        return distinct(sorted(found, key=lambda each: (not each.may_act, -each.confidence)))

    def _option(self, record: Record, field: str, candidate: Candidate) -> Option:
        tally = record.tally(candidate.prediction)
        so_far = f"right in {tally} decisions" if tally.scored else "not yet scored"
        why = f"{candidate.why} ({so_far})"
        confidence, may_act = self.score(record, candidate)
        if candidate.fit < 1 and edits.needs_confirming(
            field, candidate.prediction, approved=False
        ):
            may_act = False
        return Option(candidate.value, why, confidence, may_act)

    def _candidates(
        self, field: str, draft: Draft, unverified: Unverified, evidence: Evidence
    ) -> list[Candidate]:
        taught = self.book[edits.symptom_of(draft, field)].edits
        known = candidates(
            field,
            draft,
            unverified,
            evidence,
            taught=taught,
            rules=self.rules,
            directory=self.directory,
        )
        return list(known)

    def _lessons(self, decided: Decided, evidence: Evidence) -> list[Lesson]:
        number, _, draft, unverified, terms = decided
        first = Lesson(number, lessons.symptoms(draft)[0], OTHER if terms else DROP)
        if DROP in self.book[first.symptom].edits:
            first.scores[DROP] = not terms
        found = {first.symptom: first}
        for field in [f for f in terms if f in draft.faults] if terms else draft.lacking:
            symptom, value = edits.symptom_of(draft, field), terms[field] if terms else None
            if predicted := self._candidates(field, draft, unverified, evidence):
                found.setdefault(symptom, Lesson(number, symptom, OTHER)).scores |= {
                    each.prediction: value is not None and _agrees(field, each.value, value)
                    for each in predicted
                }
            if value is not None:
                edit = self._edit_for(field, value, decided, evidence)
                found.setdefault(symptom, Lesson(number, symptom, OTHER)).edit = edit
        return list(found.values())

    def _edit_for(self, field: str, value: str, decided: Decided, evidence: Evidence) -> str:
        """The edit that explains why `value` was right."""
        draft, unverified = decided.draft, decided.unverified

        def explains(edit: str) -> bool:
            got = self.rules.result(edit, field, draft, unverified, evidence)
            return got is not None and _agrees(field, got, value)

        # Of each place in the message, the simplest edit that explains it.
        named = edits.readings(field, draft, evidence.known_key(unverified))
        places = [[edit] for edit, _ in named if field == ACCRUAL]
        places += edits.possible(field, value, draft, unverified)
        if right := [edit for own in places if (edit := next(filter(explains, own), None))]:
            return edits.AND.join(sorted(right))
        if (draft.faults[field].seen or field in (KIND, REASON)) and field not in (
            AMOUNT,
            COMPLETED,
        ):
            return f"{edits.SET}:{value}"
        is_unreadable = field in (AGENT, TENANT, CURRENCY) and not draft.leaves_out(field)
        return edits.COPY if is_unreadable and explains(edits.COPY) else OTHER


def _agrees(field: str, one: str, other: str) -> bool:
    if field != COMPLETED:
        return same(field, one, other)
    # People leave out the fraction of a second.
    return abs(datetime.fromisoformat(one) - datetime.fromisoformat(other)) < timedelta(seconds=1)

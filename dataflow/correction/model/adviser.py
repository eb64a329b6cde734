"""The second stage: it predicts what a person would decide, and is scored on what they do. Pure."""

from dataclasses import dataclass

from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AMOUNT,
    COMPLETED,
    KIND,
    REASON,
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

    def score(self, record: Record, prediction: str) -> tuple[float, bool]:
        """The confidence in a prediction, and whether it has earned trust."""
        return record.tally(prediction).confidence, record.lacking(prediction) == 0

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
            return [self._option(record, each) for each in found]

        found = list(suggestions_from(self.rules, options, assessment, evidence))
        for symptom in lessons.symptoms(assessment.draft)[:1]:
            if DROP in (record := self.book[symptom]).edits:
                drop = self._option(record, Candidate("", "people dropped one like it", DROP, 0))
                found.append(Suggestion("drop", drop.confidence, drop.why, may_act=drop.may_act))
        return distinct(sorted(found, key=lambda each: (not each.may_act, -each.confidence)))

    def _option(self, record: Record, candidate: Candidate) -> Option:
        tally = record.tally(candidate.prediction)
        so_far = f"right in {tally} decisions" if tally.scored else "not yet scored"
        why = f"{candidate.why} ({so_far})"
        return Option(candidate.value, why, *self.score(record, candidate.prediction))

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
                    each.prediction: value is not None and same(field, each.value, value)
                    for each in predicted
                }
            if value is not None:
                edit = self._edit_for(field, value, decided, evidence)
                found.setdefault(symptom, Lesson(number, symptom, OTHER)).edit = edit
        return list(found.values())

    def _edit_for(self, field: str, value: str, decided: Decided, evidence: Evidence) -> str:
        """The edit that explains why `value` was right."""
        draft, unverified = decided.draft, decided.unverified
        fault = draft.faults[field]
        if field == COMPLETED and (offset := edits.offset_for(value, draft)):
            return offset
        ways: dict[str, object] = dict(edits.readings(field, draft, evidence.known_key(unverified)))
        if fault.problem == "missing":
            ways |= {f"{edits.MOVE}:{k}": held for k, held in unverified.unknown_fields.items()}
        checked = {e: self.rules.checker.passes(field, v) for e, v in ways.items() if v is not None}
        right = [e for e, got in checked.items() if got is not None and same(field, got, value)]
        if len(right) == 1:  # of two that happen to agree, it could be either
            return right[0]
        if (fault.seen or field in (KIND, REASON)) and field not in (AMOUNT, COMPLETED):
            return f"{edits.SET}:{value}"
        return OTHER

"""From a decision on a case to the lessons in it. Pure."""

from typing import NamedTuple

from dataflow.correction.intake.drafts import ACCRUAL, KIND, Draft, Fields, Unverified, same
from dataflow.correction.model import lessons
from dataflow.correction.model.candidates import Generators
from dataflow.correction.model.injection import Example
from dataflow.correction.rules.repairs import Evidence


class Lesson(NamedTuple):
    symptom: str
    edit: str
    examples: list[Example]  # how the generators' candidates fared


def teach(
    generators: Generators,
    draft: Draft,
    unverified: Unverified,
    evidence: Evidence,
    terms: Fields | None,
) -> list[Lesson]:
    """`terms` are what the event should have been, or None if it was dropped.

    The lessons go into the generators' book too.
    """
    if terms is None:
        # A drop doesn't say whether the id nearest to a mangled one was right.
        mangled = {draft.symptom(field) for field in unverified.mangled}
        found = [Lesson(s, lessons.DROP, []) for s in lessons.symptoms(draft) if s not in mangled]
    else:
        found = []
        if draft.is_blank:  # and yet it was an event, which speaks against dropping its like
            found.append(Lesson(lessons.symptoms(draft)[0], lessons.OTHER, []))
        # As the ledger stood before the decision, when it didn't have this fact.
        accrual = terms[ACCRUAL]
        before = Evidence(
            {accrual: [f for f in evidence.trusted(accrual) if f.kind != terms[KIND]]}
        )
        for field, value in terms.items():
            if field in draft.faults:
                found += _of_field(generators, field, value, draft, unverified, before)
    for symptom, edit, _ in found:
        generators.book.add(symptom, edit)
    return found


def _of_field(
    generators: Generators,
    field: str,
    value: str,
    draft: Draft,
    unverified: Unverified,
    evidence: Evidence,
) -> list[Lesson]:
    if draft.faults[field].problem == "mangled":
        near = next(generators.near(field, draft, unverified), None)
        if near is None:
            return []
        edit = lessons.NEAR if near.value == value else lessons.OTHER
    else:
        edit = lessons.edit_for(field, value, draft, unverified, generators.checker)
    proposed = generators.propose(field, draft, unverified, evidence)
    examples = [(each.signals, same(field, each.value, value)) for each in proposed]
    return [Lesson(lessons.symptom_of(draft, field), edit, examples)]

"""The second stage as one function, from a case that the rules left open to suggestions."""

from typing import NamedTuple

from dataflow.correction.intake.drafts import ACCRUAL, Draft
from dataflow.correction.model.candidates import Generators
from dataflow.correction.model.scorer import Model
from dataflow.correction.rules.decisions import (
    MAX_SUGGESTIONS,
    Assessment,
    Decision,
    Option,
    Suggestion,
    distinct,
    suggestions_from,
)
from dataflow.correction.rules.repairs import Evidence, Rules


class Adviser(NamedTuple):
    rules: Rules
    generators: Generators
    model: Model

    def by_model(self, assessment: Assessment, evidence: Evidence, *, act: bool) -> None:
        """Give a case that the rules left open its suggestions, and if one is sure, a decision."""
        draft = assessment.draft
        if assessment.decision or evidence.stated(draft.fields):
            return

        def options(field: str, draft: Draft) -> list[Option]:
            return [
                Option(each.value, each.why, self.model.confidence(each.signals), each.may_act)
                for each in self.generators.propose(field, draft, assessment.unverified, evidence)
            ]

        found = list(suggestions_from(self.rules, options, assessment, evidence))
        if draft.lacking and not found:
            drop = self.generators.drop(draft)
            if drop.signals.support:
                confidence = self.model.confidence(drop.signals)
                found.append(Suggestion("drop", confidence, drop.why, may_act=drop.may_act))

        def is_sure(each: Suggestion) -> bool:
            return each.may_act and each.confidence >= self.model.threshold

        found = distinct(sorted(found, key=lambda each: (not is_sure(each), -each.confidence)))
        assessment.suggestions = found[:MAX_SUGGESTIONS]
        sure = [each for each in found if is_sure(each)]
        if act and len(sure) == 1 and sure[0].fields.get(ACCRUAL) not in evidence.disputed:
            (best,) = sure
            details = best.evidence, best.changes, best.fields, best.confidence
            assessment.decision = Decision("model", "model", best.action, *details)

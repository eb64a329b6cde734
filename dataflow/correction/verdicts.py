"""The two unattended stages, as functions from a case and its evidence to a verdict. Pure."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from dataflow.correction.drafts import (
    ACCRUAL,
    Change,
    Draft,
    Fields,
    Loose,
    differences,
    replaced,
    terms_of,
)
from dataflow.correction.rules.repairs import Evidence, Mended, Rules

if TYPE_CHECKING:  # they need the `correction` extra
    from dataflow.correction.model.candidates import Generators
    from dataflow.correction.model.scorer import Model

Stage = Literal["rule", "model", "person", "producer"]
Action = Literal["repair", "drop", "close", "amend", "reopen", "supersede"]

_SUGGESTIONS = 3
_AS_IT_IS = {
    "json": "what the fact needs is valid as it stands",
    "double-encoded": "it was JSON inside a JSON string",
    "cut-short": "it was cut short after every field that the fact needs",
}


class Verdict(Struct):
    stage: Stage
    by: str
    action: Action
    evidence: str
    changes: list[Change] = []
    fields: Fields = {}  # the event as it stands afterwards
    confidence: float | None = None


class Suggestion(Struct):
    action: Literal["repair", "drop"]
    confidence: float
    evidence: str
    changes: list[Change] = []
    fields: Fields = {}
    may_act: bool = False  # its kind of evidence is good enough for the model to act alone


class Assessment(Struct):
    """What the stages have made of a case so far."""

    draft: Draft
    loose: Loose
    changes: list[Change] = []
    doubts: list[str] = []
    suggestions: list[Suggestion] = []
    verdict: Verdict | None = None


def by_rules(rules: Rules, draft: Draft, loose: Loose, evidence: Evidence) -> Assessment:
    if draft.form == "empty":
        return Assessment(draft, loose, verdict=Verdict("rule", "rules", "drop", "it is empty"))
    draft, changes, doubts = rules.mend(draft, loose, evidence)
    assessment, terms = Assessment(draft, loose, changes, doubts), draft.terms()
    if stated := evidence.stated(terms):
        if differing := differences(terms, terms_of(stated)):
            assessment.doubts = [f"the ledger has this fact with another {', '.join(differing)}"]
        else:
            why = "the ledger has its fact, in the same terms"
            assessment.verdict = Verdict("rule", "rules", "close", why, fields=terms)
    elif not draft.lacking:
        why = reasons(changes) or _AS_IT_IS[draft.form]
        assessment.verdict = Verdict("rule", "rules", "repair", why, changes, terms)
    return assessment


def superseded(repair: Fields, own: Fields) -> Verdict:
    why = "the producer's own event"
    changes = replaced(repair, own, why)
    return Verdict("producer", "producer", "supersede", f"{why} contradicts it", changes, own)


def reasons(changes: list[Change]) -> str:
    return "; ".join(f"{change.field}: {change.why}" for change in changes)


class Adviser(NamedTuple):
    rules: Rules
    generators: "Generators"
    model: "Model"

    def by_model(self, assessment: Assessment, evidence: Evidence, *, act: bool) -> None:
        """Give a case that the rules left open its suggestions, and if one is sure, a verdict."""
        if assessment.verdict or evidence.stated(assessment.draft.fields):
            return
        start = Mended(assessment.draft, assessment.changes, [])
        found = list(self._complete(start, assessment.loose, evidence, 1.0, may_act=True))
        if assessment.draft.lacking and not found:
            drop = self.generators.drop(assessment.draft)
            if drop.signals.support:
                confidence = self.model.confidence(drop.signals)
                found.append(Suggestion("drop", confidence, drop.why, may_act=drop.may_act))

        def is_sure(each: Suggestion) -> bool:
            return each.may_act and each.confidence >= self.model.threshold

        for each in sorted(found, key=lambda each: (not is_sure(each), -each.confidence)):
            # Of two ways to the same event, the better is kept.
            if all(differences(each.fields, other.fields) for other in assessment.suggestions):
                assessment.suggestions.append(each)
        sure = [each for each in assessment.suggestions if is_sure(each)]
        del assessment.suggestions[_SUGGESTIONS:]
        if act and len(sure) == 1 and sure[0].fields.get(ACCRUAL) not in evidence.disputed:
            (best,) = sure
            details = best.evidence, best.changes, best.fields, best.confidence
            assessment.verdict = Verdict("model", "model", best.action, *details)

    def _complete(
        self, so_far: Mended, loose: Loose, evidence: Evidence, confidence: float, *, may_act: bool
    ) -> Iterator[Suggestion]:
        """Try the best values for one field. Each may let the rules fill in some of the others."""
        draft, changes, _ = so_far
        if not draft.lacking:
            stated, terms = evidence.stated(draft.fields), draft.terms()
            if stated is None or not differences(terms, terms_of(stated)):
                yield Suggestion("repair", confidence, reasons(changes), changes, terms, may_act)
            return
        witnesses = evidence.witnesses(draft.fields.get(ACCRUAL))
        for field in draft.lacking:
            if proposed := list(self.generators.propose(field, draft, loose, witnesses)):
                break
        scored = [(self.model.confidence(each.signals), each) for each in proposed]
        scored.sort(key=lambda pair: (not pair[1].may_act, -pair[0]))
        for score, candidate in scored[:_SUGGESTIONS]:
            change = Change(field, draft.shown(field), candidate.value, candidate.why)
            mended = self.rules.mend(draft.with_values({field: candidate.value}), loose, evidence)
            further = Mended(mended.draft, [*changes, change, *mended.changes], [])
            # The facts of an accrual that the model itself has named must agree too.
            foreign = field == ACCRUAL and evidence.is_anothers(candidate.value, draft.fields)
            sound = candidate.may_act and not foreign
            yield from self._complete(
                further, loose, evidence, confidence * score, may_act=may_act and sound
            )

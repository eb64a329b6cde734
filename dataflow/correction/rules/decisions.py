"""The first stage as one function, from a case and its evidence to a decision or to doubts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from dataflow.correction.intake.drafts import (
    AMOUNT,
    KIND,
    Change,
    Draft,
    Fields,
    Unverified,
    differences,
    terms_of,
)
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import edits, spellings
from dataflow.correction.rules.repairs import Evidence, Rules, alternatives, by_standing_rule
from dataflow.domain import values
from dataflow.domain.facts import CREATED, Fact

Stage = Literal["rule", "model", "person", "producer"]
Action = Literal[
    "repair", "drop", "close", "amend", "reopen", "supersede", "undo", "reinstate", "confirm"
]

SUSPECT = "Suspect"  # the reason of such a case; in lower case, the form of its draft
MAX_SUGGESTIONS = 3
_UNSCORED = 0.5  # the confidence of a suggestion that no model has weighed
_AS_IT_IS = {
    "json": "what the fact needs is valid as it stands",
    "double-encoded": "it was JSON inside a JSON string",
    "cut-short": "every field that the fact needs comes before the damage",
}


class Decision(Struct):
    stage: Stage
    decided_by: str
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
    may_act: bool = False  # its track record lets the model act alone


class Assessment(Struct):
    """What the stages have made of a case so far."""

    draft: Draft
    unverified: Unverified
    changes: list[Change] = []
    doubts: list[str] = []
    suggestions: list[Suggestion] = []
    decision: Decision | None = None


class Option(NamedTuple):
    """A value for one faulty field."""

    value: str
    why: str
    confidence: float = _UNSCORED
    may_act: bool = False


def by_rule(
    action: Action, why: str, fields: Fields | None = None, changes: Sequence[Change] = ()
) -> Decision:
    return Decision("rule", "rules", action, why, list(changes), fields or {})


def by_rules(rules: Rules, draft: Draft, unverified: Unverified, evidence: Evidence) -> Assessment:
    if draft.form == "empty":
        return Assessment(draft, unverified, decision=by_rule("drop", "it is empty"))
    if draft.form == SUSPECT.lower():  # its fact is in the ledger, and that settles nothing
        return Assessment(draft, unverified)
    if draft.is_blank and not evidence.knows(draft, unverified):
        rule = edits.symptom_of_whole(draft), edits.DROP
        if (approved := rules.learned.get(rule[0])) and rule not in rules.contested:
            why = by_standing_rule(edits.DROP, approved[edits.DROP])
            return Assessment(draft, unverified, decision=by_rule("drop", why))
    draft, changes, doubts = rules.mend(draft, unverified, evidence)
    assessment, terms = Assessment(draft, unverified, changes, doubts), draft.terms()
    if stated := evidence.stated(terms) or _sent_again(draft, unverified, evidence):
        if differing := _contradictions(draft, stated):
            assessment.doubts = [f"the ledger has this fact with another {', '.join(differing)}"]
        elif draft.lacking and (stated.voided or is_repair(stated.message_id)):
            assessment.doubts = ["the ledger has this fact, but voided or from a repair"]
        else:
            why = "the ledger has its fact, in the same terms"
            assessment.decision = by_rule("close", why, terms_of(stated))
    elif not draft.lacking and not draft.doubt:
        why = reasons(changes) or _AS_IT_IS[draft.form]
        assessment.decision = by_rule("repair", why, terms, changes)
    else:
        if draft.doubt:
            assessment.doubts.insert(0, draft.doubt)

        def options(field: str, draft: Draft) -> list[Option]:
            return [
                Option(e.value, e.why) for e in alternatives(field, draft, unverified, evidence)
            ]

        found = suggestions_from(rules, options, assessment, evidence)
        assessment.suggestions = distinct(found)[:MAX_SUGGESTIONS]
    return assessment


def _sent_again(draft: Draft, unverified: Unverified, evidence: Evidence) -> Fact | None:
    """The fact that the same message brought, when it came again whole."""
    if not (values.respell_guid(unverified.message_id or "") or "").strip("0-"):
        return None  # a producer's default or constant, which many messages share
    facts = evidence.facts.get(draft.accrual or unverified.key or "", ())
    sent = [each for each in facts if each.message_id == unverified.message_id]
    if len(sent) != 1:
        return None
    (fact,) = sent
    if KIND in draft.fields:
        return fact if fact.kind == draft.fields[KIND] else None
    return fact if draft.is_damaged and fact.kind != CREATED else None


def _contradictions(draft: Draft, fact: Fact) -> list[str]:
    """The fields in which the message says something else than the ledger's fact."""
    differing = differences(draft.terms(), terms_of(fact))
    seen = draft.faults[AMOUNT].seen if AMOUNT in draft.faults else None
    return (
        [*differing, AMOUNT] if seen and fact.amount not in spellings.amounts(seen) else differing
    )


def reasons(changes: list[Change]) -> str:
    return "; ".join(f"{change.field}: {change.why}" for change in changes)


def suggestions_from(
    rules: Rules,
    options: Callable[[str, Draft], list[Option]],
    assessment: Assessment,
    evidence: Evidence,
) -> Iterator[Suggestion]:
    """The whole events that the best options for the faulty fields make."""

    def complete(
        draft: Draft, changes: list[Change], confidence: float, *, may_act: bool
    ) -> Iterator[Suggestion]:
        if not draft.lacking:
            stated, terms = evidence.stated(draft.fields), draft.terms()
            if stated is None or not differences(terms, terms_of(stated)):
                why = reasons(changes) or _AS_IT_IS[draft.form]
                yield Suggestion("repair", confidence, why, changes, terms, may_act)
            return
        for field in draft.lacking:
            if proposed := [e for e in options(field, draft) if passes(field, e.value) is not None]:
                break
        proposed.sort(key=lambda each: (not each.may_act, -each.confidence))
        for value, why, score, is_sound in proposed[:MAX_SUGGESTIONS]:
            # One value may let the rules fill in some of the others.
            mended, filled, _ = rules.mend(draft.with_values({field: value}), unverified, evidence)
            further = [*changes, Change(field, draft.shown(field), value, why), *filled]
            # The faults of one message have one cause, so its edits are right or wrong together.
            least = min(confidence, score)
            yield from complete(mended, further, least, may_act=may_act and is_sound)

    passes, draft, unverified = rules.checker.passes, assessment.draft, assessment.unverified
    confidence = 1.0 if draft.lacking else _UNSCORED
    return complete(draft, assessment.changes, confidence, may_act=not draft.doubt)


def distinct(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    """Of two ways to the same event, the first."""
    kept: list[Suggestion] = []
    for each in suggestions:
        if all(each.action != e.action or differences(each.fields, e.fields) for e in kept):
            kept.append(each)
    return kept

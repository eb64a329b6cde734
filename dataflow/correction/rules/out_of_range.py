"""Holding back a repair that is out of range. Only a person may let one through."""

from collections.abc import Iterable, Sequence

from msgspec import structs

from dataflow.correction.intake.drafts import WAIVED, fact_of
from dataflow.correction.rules.decisions import Assessment, Suggestion
from dataflow.domain import batch
from dataflow.domain.limits import EXPLANATIONS, Limits


def hold(assessed: Iterable[tuple[Sequence[str], Assessment]], limits: Limits) -> None:
    """Turn each such repair into a suggestion that waives the limits. It is safe to repeat.

    Each comes with what the worker has said of its case, since its limits may not be ours.
    """
    offers = [(said, found, each) for said, found in assessed for each in _repairs(found)]
    facts = [
        structs.replace(fact_of(offer.fields), occurred_at=found.draft.occurred_at)
        for _, found, offer in offers
    ]
    faults = limits.faults(batch.of(facts)) if facts else {}
    for place, (said, found, offer) in enumerate(offers):
        reasons = [faults[place].reason] if place in faults else said
        why = next((w for r, w in EXPLANATIONS.items() if any(r in each for each in reasons)), None)
        if why is None:
            continue
        if why not in found.doubts:
            found.doubts.insert(0, why)
        if not offer.fields.items() >= WAIVED.items():
            how = f"{offer.evidence}; let it through" if offer.changes else "as it is"
            offer.evidence, offer.fields = f"{how}, although {why}", offer.fields | WAIVED
        offer.may_act = False
        if found.decision:
            found.decision, found.suggestions = None, [offer]


def _repairs(found: Assessment) -> list[Suggestion]:
    if not (decided := found.decision):
        return [each for each in found.suggestions if each.action == "repair"]
    if decided.action != "repair":
        return []
    return [Suggestion("repair", 0.5, decided.evidence, decided.changes, decided.fields)]

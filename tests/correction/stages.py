"""Messages through the corrector's pure stages, with no server."""

from dataflow.admin.backfill.message import DEFAULT_TOPICS
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import terms_of
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.recognition import recognise
from dataflow.correction.rules.decisions import by_rules
from dataflow.correction.rules.repairs import STANDING, WHOLE_PAYMENTS, Evidence, Rules

CHECKER = Checker({"RUB", "USD"})
RULES = Rules(CHECKER, {("ToStatus", "7"): "Paid"})
WITH_WHOLE_PAYMENTS = Rules(CHECKER, {(STANDING, WHOLE_PAYMENTS): "finance"})


def fact(event):
    return CHECKER.read("either", event.value(), [])


def terms(event):
    return terms_of(fact(event))


def ledger(*events):
    evidence = Evidence()
    for each in map(fact, events):
        evidence.facts.setdefault(each.accrual_id, []).append(each)
    return evidence


def reading(value, kind="Created", key=None, **headers):
    """With no `kind`, as an earlier consumer would have dead-lettered it."""
    topic = DEFAULT_TOPICS.created_topic if kind == "Created" else DEFAULT_TOPICS.status_topic
    if kind:
        headers |= {"dlq.topic": topic, "dlq.partition": 0, "dlq.offset": 0}
    headers = {name: str(text).encode() for name, text in headers.items()}
    letter = Letter(0, 0, 0, key and str(key).encode(), value, headers)
    return recognise(letter, DEFAULT_TOPICS.inputs, CHECKER)


def assess(read, evidence, rules=RULES):
    return by_rules(rules, read.draft, read.unverified, evidence)


def mended(event, *known, key=None, rules=RULES, **fields):
    """What the rules send for the event with those fields changed, or None."""
    decision = assess(
        reading(event.value(**fields), event.kind, key), ledger(*known), rules
    ).decision
    assert decision is None or decision.action == "repair"
    return decision and decision.fields


def suggested(event, *known, key=None, **fields):
    """What the rules leave for a person to choose from."""
    found = assess(reading(event.value(**fields), event.kind, key), ledger(*known))
    assert found.decision is None
    return [each.fields for each in found.suggestions]

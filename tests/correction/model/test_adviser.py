from uuid import uuid4

import pytest

from bench.correction.faults import KINDS
from bench.correction.later_faults import LATER_KINDS
from bench.correction.quality import SETUPS, measure
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import Book, Decided, Tally, symptoms
from dataflow.store.cases import Engagement
from tests.correction.samples import INVESTOR, money, new_deal
from tests.correction.stages import RULES, assess, ledger, reading, terms
from tests.support.events import ABSENT, created, encode

DEALS = [new_deal() for _ in range(40)]
DIRECTORY = Directory(Engagement(str(d.agent), str(d.tenant), "RUB", 9) for d in DEALS)
IN_A_ROW = 29  # 0.9 ** 29 < 0.05 < 0.9 ** 28


@pytest.fixture
def adviser():
    return Adviser(RULES, Book(), DIRECTORY)


def decide(adviser, read, event, action=None):
    action = action or ("repair" if event else "drop")
    return adviser.study(Decided(0, action, *read, event and terms(event)), ledger())


def earn_trust(adviser, fault):
    for _ in range(IN_A_ROW + 1):  # the first teaches the edit, and the others score it
        decide(adviser, *fault())


def approved(adviser, read):
    """The rules, with all that the model offers for this kind of case."""
    rules = RULES
    for symptom in symptoms(read.draft):
        for edit in adviser.book[symptom].offers():
            rules = rules.with_rule(symptom, edit, "alice")
    return rules


def advise(adviser, read, *known, act=True):
    found = assess(read, ledger(*known))
    adviser.by_model(found, ledger(*known), act=act)
    return found


def spoilt(event, **fields):
    return reading(event.value(**fields), event.kind), event


def a_deal():
    return created(7, at="2026-02-01T10:00:00+03:00", agent=uuid4())


FAULTS = {
    "status code": lambda: spoilt(a_deal().paid(), ToStatus=3),
    "renamed agent": lambda: spoilt(d := a_deal(), AgentUserId=ABSENT, Broker=d.agent),
    "renamed date": lambda: spoilt(d := a_deal(), DealCompletedAt=ABSENT, Closed=d.completed_at),
    "retired currency": lambda: spoilt(a_deal(), **money(7, "RUR")),
    "no offset": lambda: spoilt(a_deal(), DealCompletedAt="2026-02-01T10:00:00"),
    "heartbeat": lambda: (reading(encode({"Ping": 1})), None),
}


READINGS = {
    "month first": lambda: spoilt(a_deal(), DealCompletedAt="02/01/2026 10:00 +03:00"),
    "Unix time": lambda: spoilt(a_deal(), DealCompletedAt=1769929200),
}
AMOUNTS = {
    "negative": lambda: spoilt(a_deal(), **money(-7)),
    "renamed amount": lambda: spoilt(a_deal(), **money(None), Fee=7),
}
ALL = FAULTS | READINGS | AMOUNTS


def outcome(event):
    return ("repair", terms(event)) if event else ("drop", {})


@pytest.mark.parametrize("fault", ALL.values(), ids=ALL)
def test_one_decision_and_one_approval_clear_a_new_kind_of_fault(adviser, fault):
    decide(adviser, *fault())
    read, event = fault()
    found = advise(adviser, read)
    assert found.decision is None
    assert (found.suggestions[0].action, found.suggestions[0].fields) == outcome(event)
    decision = assess(read, ledger(), approved(adviser, read)).decision
    assert (decision.action, decision.fields) == outcome(event)
    assert "alice approved" in decision.evidence


@pytest.mark.parametrize("name", FAULTS | READINGS)
def test_the_model_acts_alone_only_once_its_record_meets_the_bound(adviser, name):
    # A reading is predicted even before the first decision.
    for _ in range(IN_A_ROW + (name in FAULTS)):
        assert advise(adviser, ALL[name]()[0]).decision is None
        decide(adviser, *ALL[name]())
    read, event = ALL[name]()
    decision = advise(adviser, read).decision
    assert (decision.action, decision.fields) == outcome(event)
    assert decision.confidence == pytest.approx(30 / 31)
    assert advise(adviser, read, act=False).decision is None


def test_each_miss_raises_what_trust_takes():
    assert [Tally(0, misses).lacking + misses for misses in range(4)] == [29, 46, 61, 76]
    assert Tally(150, 200).lacking is None


@pytest.mark.parametrize("action", ["undo", "supersede"])
def test_an_undo_or_the_producer_takes_trust_away_until_it_is_earned_again(adviser, action):
    fault = FAULTS["status code"]
    earn_trust(adviser, fault)
    decide(adviser, *fault(), action)
    for _ in range(IN_A_ROW):
        assert advise(adviser, fault()[0]).decision is None
        decide(adviser, *fault())
    assert advise(adviser, fault()[0]).decision


def test_confidence_is_the_share_of_decisions_that_agreed(adviser):
    for number in range(100):
        deal = a_deal()
        event = deal.status("Confirmed") if number % 4 == 3 else deal.paid()
        decide(adviser, *spoilt(event, ToStatus=3))
    found = advise(adviser, FAULTS["status code"]()[0])
    assert [e.confidence for e in found.suggestions] == pytest.approx([0.75, 0.25], abs=0.02)
    assert adviser.book["ToStatus.number=3"].offers() == []
    assert found.decision is None


def test_neither_trust_nor_a_rule_is_applied_against_the_accruals_own_facts(adviser):
    earn_trust(adviser, FAULTS["status code"])
    deal = a_deal()
    read, _ = spoilt(deal.paid(), ToStatus=3)
    assert advise(adviser, read, deal.cancelled()).decision is None
    assert assess(read, ledger(deal.cancelled()), approved(adviser, read)).decision is None


@pytest.mark.parametrize("fault", AMOUNTS.values(), ids=AMOUNTS)
def test_no_record_lets_the_model_touch_an_amount_without_approval(adviser, fault):
    earn_trust(adviser, fault)
    found = advise(adviser, fault()[0])
    assert (found.decision, bool(found.suggestions)) == (None, True)


@pytest.mark.parametrize(
    "fault",
    [
        lambda: spoilt(DEALS[0].but(accrual=uuid4()), TenantId=ABSENT),
        lambda: spoilt(DEALS[0].but(accrual=uuid4()), TenantId=0),
        lambda: (reading((e := a_deal().paid()).value(ToStatus=3)[:-1], "Paid"), e),
        lambda: spoilt(a_deal().paid(), ToStatus=ABSENT),
        lambda: spoilt(created(1234), **money("1,234")),
        lambda: (reading(b"\x08\x96\x01"), None),
        lambda: (spoilt(a_deal().paid(), ToStatus=3)[0], None),
    ],
    ids=[
        "history",
        "placeholder",
        "damaged",
        "blank",
        "two readings",
        "unreadable",
        "dropped money",
    ],
)
def test_no_number_of_decisions_lets_the_model_guess(adviser, fault):
    earn_trust(adviser, fault)
    read, _ = fault()
    assert assess(read, ledger(), approved(adviser, read)).decision is None
    found = advise(adviser, read)
    assert found.suggestions
    assert found.decision is None


def test_the_nearest_id_is_only_ever_suggested(adviser):
    for deal in DEALS:
        read, _ = spoilt(deal, AgentUserId=str(deal.agent)[:-1])
        found = advise(adviser, read)
        assert (found.decision, found.suggestions[0].fields) == (None, terms(deal))
        decide(adviser, read, deal)


def test_a_superseded_repair_that_had_no_faulty_field_teaches_nothing(adviser):
    deal = a_deal()
    read = reading(encode(deal.value().decode()))
    assert decide(adviser, read, deal, "supersede") == []


def test_a_lesson_does_not_take_the_investors_id_from_an_unknown_field(adviser):
    earn_trust(adviser, FAULTS["renamed agent"])
    read, _ = spoilt(a_deal(), AgentUserId=ABSENT, Broker=INVESTOR, InvestorUserId=INVESTOR)
    found = advise(adviser, read)
    assert (found.decision, found.suggestions) == (None, [])


def test_on_the_benchmarks_faults_it_saves_decisions_and_repairs_nothing_wrongly():
    setups = {name: SETUPS[name] for name in ("rules alone", "model")}
    alone, model = (e.total() for e in measure(7, 2_000, KINDS | LATER_KINDS, setups).values())
    assert (model["cases"], model["wrong"]) == (2_000, 0)
    assert model["decisions"] < alone["decisions"]

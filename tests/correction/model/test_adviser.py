from datetime import datetime
from uuid import uuid4

import pytest

from bench.correction.quality import Score, measure
from dataflow.correction.model import injection
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.candidates import LESSON, Generators, Signals
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import MEMORY, Book
from dataflow.correction.model.scorer import NEVER, Model
from dataflow.correction.model.teaching import teach
from dataflow.store.cases import Engagement
from tests.correction.samples import INVESTOR, money, new_deal
from tests.correction.stages import CHECKER, RULES, assess, fact, ledger, reading, terms
from tests.support.events import ABSENT, created, encode

DEALS = [new_deal() for _ in range(40)]
DIRECTORY = Directory(Engagement(str(d.agent), str(d.tenant), "RUB", 9, None, None) for d in DEALS)


@pytest.fixture(scope="module")
def model():
    return Model(injection.examples([[fact(d), fact(d.paid())] for d in DEALS], DIRECTORY), [])


@pytest.fixture
def adviser(model):
    return Adviser(RULES, Generators(CHECKER, Book(), DIRECTORY), model)


def decide(adviser, read, event):
    teach(adviser.generators, read.draft, read.unverified, ledger(), event and terms(event))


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


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_three_consistent_decisions_settle_a_new_kind_of_fault(adviser, fault):
    for decisions in range(3):
        found = advise(adviser, fault()[0])
        assert (found.decision, bool(found.suggestions)) == (None, decisions > 0)
        decide(adviser, *fault())
    read, event = fault()
    decision = advise(adviser, read).decision
    assert (decision.action, decision.fields) == (
        ("repair", terms(event)) if event else ("drop", {})
    )
    assert advise(adviser, read, act=False).decision is None


def test_one_contrary_decision_stops_a_lesson_until_it_is_outlived(adviser):
    fault = FAULTS["status code"]
    for _ in range(5):
        decide(adviser, *fault())
    decide(adviser, *spoilt(a_deal().status("Confirmed"), ToStatus=3))
    for _ in range(MEMORY):
        assert advise(adviser, fault()[0]).decision is None
        decide(adviser, *fault())
    assert advise(adviser, fault()[0]).decision


def test_a_lesson_is_not_applied_against_the_accruals_own_facts(adviser):
    for _ in range(3):
        decide(adviser, *FAULTS["status code"]())
    deal = a_deal()
    assert advise(adviser, spoilt(deal.paid(), ToStatus=3)[0], deal.cancelled()).decision is None


@pytest.mark.parametrize(
    "fault",
    [
        lambda: spoilt(DEALS[0].but(accrual=uuid4()), TenantId=ABSENT),
        lambda: spoilt(DEALS[0].but(accrual=uuid4()), TenantId=0),
        lambda: spoilt(created(1234), **money("1,234")),
        lambda: spoilt(a_deal(), CommissionAmount=ABSENT, Fee={"Sum": 7, "Currency": "RUB"}),
        lambda: (reading((e := a_deal().paid()).value(ToStatus=3)[:-1], "Paid"), e),
        lambda: spoilt(a_deal().paid(), ToStatus=ABSENT),
        lambda: (reading(b"\x08\x96\x01"), None),
        lambda: (spoilt(a_deal().paid(), ToStatus=3)[0], None),
    ],
    ids=[
        "history",
        "placeholder",
        "two readings",
        "renamed amount",
        "damaged",
        "blank",
        "unreadable",
        "dropped money",
    ],
)
def test_no_number_of_decisions_lets_the_model_guess(adviser, fault):
    for _ in range(MEMORY):
        decide(adviser, *fault())
    found = advise(adviser, fault()[0])
    assert found.suggestions
    assert found.decision is None


def test_the_nearest_id_is_only_ever_suggested(adviser):
    for deal in DEALS[: MEMORY + 1]:
        read, _ = spoilt(deal, AgentUserId=str(deal.agent)[:-1])
        found = advise(adviser, read)
        assert (found.decision, found.suggestions[0].fields) == (None, terms(deal))
        decide(adviser, read, deal)


@pytest.mark.parametrize("at", ["9999-12-31T23:59:59+00:00", "0002-01-01T00:00:00+00:00"])
def test_a_fact_at_the_end_of_the_calendar_does_not_stop_training(at):
    deal = fact(a_deal())
    deal.completed_at = datetime.fromisoformat(at)
    assert Model(injection.examples([[deal]], DIRECTORY), []).threshold < NEVER


def test_a_model_that_misses_the_precision_on_held_out_data_never_acts():
    examples = [(Signals(LESSON, support=n % 4), n % 4 > 0) for n in range(40_000)]
    assert Model(examples, []).threshold < NEVER
    assert Model(examples, [(Signals(LESSON, support=3), False)] * 100).threshold == NEVER


def test_the_benchmarks_faults_get_no_wrong_repair():
    score = Score()
    measure(score, seed=7, cases=600, model=True, sequential_ids=False)
    assert score.total["wrong"] == 0
    assert score.total["unattended"] > 350


def test_a_superseded_repair_that_had_no_faulty_field_teaches_nothing(adviser):
    deal = a_deal()
    read = reading(encode(deal.value().decode()))
    assert teach(adviser.generators, read.draft, read.unverified, ledger(), terms(deal)) == []


def test_a_lesson_does_not_take_the_investors_id_from_an_unknown_field(adviser):
    for _ in range(3):
        decide(adviser, *FAULTS["renamed agent"]())
    read, _ = spoilt(a_deal(), AgentUserId=ABSENT, Broker=INVESTOR, InvestorUserId=INVESTOR)
    found = advise(adviser, read)
    assert (found.decision, found.suggestions) == (None, [])

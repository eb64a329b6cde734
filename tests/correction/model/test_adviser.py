from base64 import b64encode
from collections import Counter
from datetime import datetime, timedelta
from uuid import UUID, uuid4

import pytest

from bench.correction.faults import KINDS
from bench.correction.later_faults import LATER_KINDS
from bench.correction.quality import SETUPS, measure, targets_of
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


def decide(adviser, read, event, action=None, known=()):
    action = action or ("repair" if event else "drop")
    return adviser.study(Decided(0, action, *read, event and terms(event)), ledger(*known))


def earn_trust(adviser, fault):
    for _ in range(IN_A_ROW + 1):  # the first teaches the edit, and the others score it
        decide(adviser, *fault())


def approved(adviser, read):
    """The rules, with all that the model offers for this kind of case."""
    rules = RULES
    for symptom in symptoms(read.draft):
        for edit in adviser.book[symptom].offers():
            rules = rules.with_rule(symptom, edit, "alice")
    return rules.with_lessons(adviser.book.lessons)


def advise(adviser, read, *known, act=True):
    found = assess(read, ledger(*known))
    adviser.by_model(found, ledger(*known), act=act)
    return found


def spoilt(event, sent=None, **fields):
    headers = {"OccurredAt": sent} if sent else {}
    return reading(event.value(**fields), event.kind, **headers), event


def dated(text, at="2026-02-01T10:00:00+03:00", after=timedelta(minutes=1)):
    """A deal whose date is written so, in an event that was sent some time after it."""
    sent = (datetime.fromisoformat(at) + after).isoformat()
    return spoilt(created(7, at=at, agent=uuid4()), sent, DealCompletedAt=text)


def with_agent(written):
    return spoilt(deal := a_deal(), AgentUserId=written(deal.agent))


def in_base64(guid):
    return b64encode(UUID(str(guid)).bytes_le).decode()


def a_deal():
    return created(7, at="2026-02-01T10:00:00+03:00", agent=uuid4())


FAULTS = {
    "status code": lambda: spoilt(a_deal().paid(), ToStatus=3),
    "renamed agent": lambda: spoilt(d := a_deal(), AgentUserId=ABSENT, Broker=d.agent),
    "renamed date": lambda: spoilt(d := a_deal(), DealCompletedAt=ABSENT, Closed=d.completed_at),
    "retired currency": lambda: spoilt(a_deal(), **money(7, "RUR")),
    "no offset": lambda: spoilt(a_deal(), DealCompletedAt="2026-02-01T10:00:00"),
    "heartbeat": lambda: (reading(encode({"Ping": 1})), None),
    "another service": lambda: (reading(encode({"TenantId": uuid4(), "Rooms": 2})), None),
    "prefix": lambda: with_agent("urn:user:{}".format),
    "second of two ids": lambda: with_agent(lambda agent: f"{uuid4()}/{agent}"),
    "base64": lambda: with_agent(in_base64),
    "list of one": lambda: with_agent(lambda agent: [agent]),
    "deep object": lambda: with_agent(lambda agent: {"Person": {"Key": agent, "Rank": 2}}),
    "JSON in a string": lambda: with_agent(lambda agent: encode({"Key": agent}).decode()),
    "two places": lambda: spoilt(d := a_deal(), AgentUserId=ABSENT, By=d.agent, For=d.agent),
    "renamed, with a prefix": lambda: spoilt(d := a_deal(), AgentUserId=ABSENT, By=f"u/{d.agent}"),
    "currency as an object": lambda: spoilt(a_deal(), **money(7, {"Code": "RUB", "Digits": 2})),
    "amount with its currency": lambda: spoilt(a_deal(), **money("7 ₽")),
    "money as one text": lambda: spoilt(a_deal(), CommissionAmount="7 RUB"),
    "long status": lambda: spoilt(a_deal().paid(), ToStatus="STATUS_PAID"),
    "month by name": lambda: dated("1 февраля 2026 10:00"),
    "zone by name": lambda: dated("Sun Feb 1 10:00:00 MSK 2026"),
    "short year": lambda: dated("01.02.26 10:00"),
    "local, month first": lambda: dated("2/1/2026 10:00:00 AM"),
    "digits": lambda: dated("20260201100000"),
    "ticks": lambda: dated(639055260000000000),
    "spreadsheet": lambda: dated("46054.4166666667"),
    "day and time apart": lambda: dated({"Day": "2026-02-01", "Time": "10:00"}),
    "renamed local date": lambda: spoilt(a_deal(), DealCompletedAt=ABSENT, On="01.02.2026 10:00"),
}


READINGS = {
    "month first": lambda: dated("02/01/2026 10:00 +03:00"),
    "Unix time": lambda: spoilt(a_deal(), DealCompletedAt=1769929200),
}
AMOUNTS = {
    "negative": lambda: spoilt(a_deal(), **money(-7)),
    "renamed amount": lambda: spoilt(a_deal(), **money(None), Fee=7),
    "minor units": lambda: spoilt(created("7.01"), **money(None), Kopecks=701),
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
    assert 0.96 < decision.confidence < 1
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
def test_no_record_lets_the_model_give_an_amount_that_nothing_confirms(adviser, fault):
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
        lambda: spoilt(a_deal().paid(), **money(-7)),
        lambda: (reading(encode({"Accrual": 1})), None),
        lambda: (reading(b"\x08\x96\x01"), None),
        lambda: (spoilt(a_deal().paid(), ToStatus=3)[0], None),
    ],
    ids=[
        "history",
        "placeholder",
        "damaged",
        "blank",
        "two readings",
        "clawback",
        "dropped accrual",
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


def unattended(adviser, read, *known):
    """What the approved offers make of a case, and what the model makes of it alone."""
    by_rule = assess(read, ledger(*known), approved(adviser, read)).decision
    return [each and each.fields for each in (by_rule, advise(adviser, read, *known).decision)]


@pytest.mark.parametrize("after", [timedelta(minutes=1), timedelta(days=200)])
def test_an_order_of_day_and_month_applies_only_where_the_events_time_confirms_it(adviser, after):
    earn_trust(adviser, READINGS["month first"])
    read, _ = dated("02/01/2026 10:00 +03:00", "2026-01-02T10:00:00+03:00", after)
    assert unattended(adviser, read) == [None, None]
    read, _ = dated("02/03/2026 10:00 +03:00", "2026-03-02T10:00:00+03:00", after)
    assert unattended(adviser, read) == [None, None]


def test_a_date_with_dots_waits_if_the_events_time_speaks_for_the_month_first():
    read, _ = dated("02.03.2026 10:00 +03:00", "2026-02-03T10:00:00+03:00")
    assert assess(read, ledger()).decision is None


@pytest.mark.parametrize("zone", ["+00:00", "+05:30"])
def test_an_offset_is_not_applied_where_the_events_time_speaks_for_another(adviser, zone):
    earn_trust(adviser, lambda: dated("2026-02-01T10:00:00"))
    read, _ = dated("2026-02-01T10:00:00", f"2026-02-01T10:00:00{zone}")
    assert unattended(adviser, read) == [None, None]


def test_once_people_show_a_second_cause_an_edit_needs_confirming(adviser):
    text, late = "2026-02-01T10:00:00", timedelta(days=9)
    earn_trust(adviser, lambda: dated(text))
    unconfirmed, event = dated(text, after=late)
    rules = approved(adviser, unconfirmed)

    def repairs(read):
        by_rule = assess(read, ledger(), rules.with_lessons(adviser.book.lessons)).decision
        return [each and each.fields for each in (by_rule, advise(adviser, read).decision)]

    for _ in range(2):  # one may be a slip
        assert repairs(unconfirmed) == [terms(event)] * 2
        decide(adviser, *dated(text, f"{text}+00:00"))
    assert repairs(unconfirmed) == [None, None]
    confirmed, event = dated(text)
    assert repairs(confirmed) == [terms(event)] * 2


def test_what_is_learnt_of_one_shape_is_not_applied_to_another(adviser):
    earn_trust(adviser, FAULTS["prefix"])
    earn_trust(adviser, FAULTS["no offset"])
    assert unattended(adviser, with_agent("urn:manager:{}".format)[0]) == [None, None]
    assert unattended(adviser, dated("2026-02-01 10:00:00")[0]) == [None, None]


@pytest.mark.parametrize("text", ["-7 RUB", "(7)", "7-", "$.7"])
def test_a_sign_or_a_point_is_never_cut_off_an_amount(adviser, text):
    earn_trust(adviser, lambda: spoilt(a_deal(), **money(text)))
    assert unattended(adviser, spoilt(a_deal(), **money(text))[0]) == [None, None]


@pytest.mark.parametrize(
    ("fields", "alone"),
    [
        ({"TenantId": 1017}, True),
        (money(None) | {"Kopecks": 123_456}, True),
        (money("1,234"), False),
        ({"AgentUserId": "ivanov"}, False),
    ],
    ids=["legacy code", "minor units", "two readings", "unreadable agent"],
)
def test_what_the_accruals_other_facts_confirm_is_learnt(adviser, fields, alone):
    deal = created("1234.56" if "Kopecks" in fields else 1234)
    read, event = spoilt(deal.paid(), **fields)
    for _ in range(IN_A_ROW + 1):
        decide(adviser, read, event, known=[deal])
    assert unattended(adviser, read, deal) == [terms(event), terms(event) if alone else None]
    assert advise(adviser, read).decision is None


def test_a_message_that_names_a_known_accrual_is_not_dropped(adviser):
    earn_trust(adviser, lambda: (reading(encode({"Ref": uuid4()})), None))
    deal = a_deal()
    assert unattended(adviser, reading(encode({"Ref": uuid4()})), deal) == [{}, {}]
    assert unattended(adviser, reading(encode({"Ref": deal.accrual})), deal) == [None, None]


def test_a_new_edit_starts_with_the_confidence_that_its_like_have_earned(adviser):
    def confidence_after_one(code):
        decide(adviser, *spoilt(a_deal().paid(), ToStatus=code))
        read, event = spoilt(a_deal().paid(), ToStatus=code)
        shown = advise(adviser, read).suggestions[0].confidence
        decide(adviser, read, event)
        return shown

    shown = [confidence_after_one(code) for code in range(10, 19)]
    assert (shown[0], shown[-1]) == (0.5, 0.9)


@pytest.mark.parametrize(
    "written",
    ["urn:user:{}".format, in_base64, lambda id: [id], lambda id: encode({"Key": id}).decode()],
)
def test_no_edit_uncovers_the_investors_id(adviser, written):
    earn_trust(adviser, lambda: with_agent(written))
    read, _ = spoilt(a_deal(), AgentUserId=written(INVESTOR), InvestorUserId=INVESTOR)
    assert unattended(adviser, read) == [None, None]
    assert INVESTOR.encode() not in encode([read.draft, advise(adviser, read).suggestions])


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


@pytest.mark.parametrize(("wrong", "is_beaten"), [(0, False), (1, True)])
def test_a_constant_with_fewer_decisions_is_beaten_only_if_it_repairs_wrongly(wrong, is_beaten):
    totals = {name: Counter(decisions=40 if "model" in name else 100) for name in SETUPS}
    totals["constant scorer, always sure"] = Counter(decisions=30, wrong=wrong)
    assert all(targets_of(totals).values()) == is_beaten

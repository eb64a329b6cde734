"""The real corrector, beside the real worker."""

from uuid import uuid4

import pytest

from dataflow.correction.cases import listing
from dataflow.correction.cases.plans import Planner
from tests.correction.office import ALICE
from tests.correction.samples import INVESTOR, money, new_deal
from tests.support import reference
from tests.support.events import ABSENT, encode
from tests.support.topics import Message


@pytest.fixture(scope="module", autouse=True)
def _corrector(office):
    office.launch_corrector().wait_for_log("live")


def fix(office, origin, values):
    case = office.case(origin)
    with office.service() as service:
        plans = Planner(service, ALICE).fix(listing.get(service.connection, [case.id]), values)
        service.decide(plans, ALICE)
    [outcome] = plans
    # New suggestions may have come between our look and our decision.
    if outcome.result == "refused" and "look again" in outcome.detail:
        fix(office, origin, values)
    else:
        assert outcome.result == "repaired", outcome


def test_a_rule_mends_an_event_once_its_evidence_arrives(office, deal):
    origin = office.spoil(deal.paid(), AgentUserId=ABSENT)
    assert "no other fact" in office.case(origin).doubts[0]

    office.record(deal)
    case = office.case(origin, "applied")
    assert office.deployment.row(deal) == reference.fold([deal, deal.paid()])[deal.row]
    [decision] = office.decisions(case)
    [change] = decision.changes
    assert (decision.stage, change["before"]) == ("rule", "(missing)")
    assert change["after"] == str(deal.agent)

    explained = office.command("explain", "--accrual", deal.accrual)
    assert "as in the accrual's Created" in explained
    office.corrector.wait_for(
        lambda: office.corrector.metric("rewards_correction_outcomes_total", outcome="applied"),
        "the metric",
    )
    assert office.corrector.metric("rewards_correction_decisions_total", stage="rule") >= 1
    assert "rewards_perf_live" not in office.corrector.get("/metrics")[1]


def kind(office, symptom, decisions):
    """Its record, once the corrector has studied so many decisions."""

    def studied():
        kinds = office.command_here("cases", "model", "--json")
        own = [e for e in kinds if e["symptom"].startswith(symptom) and e["decisions"] >= decisions]
        return own and own[0]

    return office.corrector.wait_for(studied, f"the record of {symptom}")


def test_one_decision_and_one_approval_clear_a_renamed_field(office):
    deals = [new_deal() for _ in range(5)]

    def spoil(deal):
        return office.spoil(deal, AgentUserId=ABSENT, RealtorId=str(deal.agent))

    origins = list(map(spoil, deals[:3]))
    fix(office, origins[0], {"AgentUserId": str(deals[0].agent)})
    [offer] = kind(office, "AgentUserId.missing beside", 1)["offers"]
    for origin in origins[1:]:
        office.case(origin, holds=lambda case: "RealtorId" in str(case.suggestions))
    assert offer["rule"] in office.command_here("cases", "model")

    approve = "cases", "model", "--approve", offer["rule"]
    assert len(office.command_here(*approve, "--dry-run", "--json")["rows"]) == 2
    assert office.find(origins[1]).state == "open"
    office.command_here(*approve, "--yes", "--by", "bob")
    for origin, deal in zip([*origins[1:], spoil(deals[3])], deals[1:], strict=False):
        [decision] = office.decisions(office.case(origin, "applied"))
        assert "bob approved" in decision.evidence
        assert office.deployment.row(deal) == reference.fold([deal])[deal.row]

    office.command_here("cases", "rule", offer["rule"], "--remove")
    assert office.case(spoil(deals[4])).suggestions


def test_a_rule_reads_a_prefixed_id_from_the_dlq_until_people_decide_against_it(office):
    def spoil():
        deal = new_deal()
        return office.spoil(deal, AgentUserId=f"user:{deal.agent}"), deal

    (first, deal), *others = (spoil() for _ in range(3))
    fix(office, first, {"AgentUserId": str(deal.agent)})
    [offer] = kind(office, "AgentUserId.malformed like user:#", 1)["offers"]
    office.command_here("cases", "model", "--approve", offer["rule"], "--yes")
    for origin, deal in (*others, spoil()):
        office.case(origin, "applied")
        assert office.deployment.row(deal) == reference.fold([deal])[deal.row]

    # The accrual's creation names another agent than the payment seems to, so people decide.
    for _ in range(2):
        office.record(deal := new_deal())
        origin = office.spoil(deal.paid(), AgentUserId=f"user:{new_deal().agent}")
        fix(office, origin, {"AgentUserId": str(deal.agent)})
    offers = kind(office, "AgentUserId.malformed like user:#", 3)["offers"]
    assert "decided otherwise" in offers[0]["status"]
    assert "against the standing rule" in office.case(spoil()[0]).doubts[0]


def test_the_model_earns_trust_click_by_click_and_the_producer_takes_it_away(office):
    events = [new_deal().paid() for _ in range(72)]
    origins = office.topics.send(*(office.topics.message(e, ToStatus=3) for e in events[:71]))
    ids = [office.case(origin).id for origin in origins]
    with office.service() as service:
        planner = Planner(service, ALICE)
        for some in (ids[:20], ids[20:40]):  # one click, in parts as the console takes a group
            plans = planner.fix(listing.get(service.connection, some), {"ToStatus": "Paid"})
            service.decide(plans, ALICE)
    office.case(origins[70], holds=lambda case: case.suggestions)
    record = kind(office, "ToStatus.number=3", 1)
    assert (record["decisions"], record["offers"][0]["lacking"]) == (1, 29)

    left = [origin for origin in origins if office.find(origin).state == "open"]
    for origin in left[:29]:
        fix(office, origin, {"ToStatus": "Paid"})
    [decision] = office.decisions(office.case(origins[70], "applied"))
    assert decision.stage == "model"
    assert office.deployment.row(events[70]) == reference.fold([events[70]])[events[70].row]

    office.topics.send(events[70].but(amount=7))
    assert kind(office, "ToStatus.number=3", 31)["offers"][0]["lacking"] == 29
    assert office.case(office.spoil(events[71], ToStatus=3)).suggestions


def test_an_agency_known_only_from_history_is_only_suggested(office, deal):
    office.record(*(deal.but(accrual=uuid4()) for _ in range(5)))
    case = office.case(office.spoil(deal, TenantId=ABSENT), holds=lambda case: case.suggestions)
    assert case.suggestions[0]["fields"]["TenantId"] == str(deal.tenant)
    assert office.database.facts(deal.accrual) == []

    [outcome] = office.command("cases", "accept", case.id, "--json")
    assert outcome["result"] == "applied"


def test_a_mapping_mends_the_open_cases_of_an_outdated_currency(office, deal):
    origin = office.spoil(deal.but(currency="rur"))
    office.case(origin)
    office.command("cases", "map", "CurrencyId", "RUR", "RUB")
    office.case(origin, "applied")
    assert office.deployment.row(deal) == reference.fold([deal])[deal.row]


def test_the_investor_never_reaches_postgres_or_the_log(office, deal):
    value = deal.value(TenantId=ABSENT, InvestorUserId=INVESTOR)
    headers = [(name, INVESTOR.encode()) for name in ("MessageId", "X-Buyer", "dlq.reason")]
    values = [
        value[:-1],
        f"investor={INVESTOR}".encode(),
        value.decode().encode("utf-16"),
        encode(value.decode()),
        deal.value(AgentUserId=ABSENT, BuyerId=INVESTOR),
        deal.value(AccrualId=ABSENT, BuyerId=INVESTOR),
        deal.value(AgentUserId=f"{INVESTOR}?", DealCompletedAt=INVESTOR),
        deal.value(TenantId=ABSENT, **{INVESTOR: 1}),
    ]
    topics = office.topics
    origins = topics.send(*(Message(topics.created, v, INVESTOR.encode(), headers) for v in values))
    for origin in origins:
        office.case(origin)
    for text in (office.database.contents(), office.corrector.output()):
        assert INVESTOR.replace("-", "")[:12] not in text.lower().replace("-", "")
    assert "1500.5" not in office.corrector.output()


def test_an_earlier_consumers_dead_letter_is_mended_without_our_headers(office, deal):
    office.topics.send(Message(office.topics.dlq, deal.value(**money("1 500,50"))))
    office.deployment.wait_for_facts(deal)
    assert office.deployment.row(deal) == reference.fold([deal])[deal.row]


def test_the_producers_event_supersedes_repairs_and_teaches(office):
    deals = [new_deal() for _ in range(2)]
    origins = [office.spoil(each, DealCompletedAt="2026-01-15T12:00:00.1234567") for each in deals]
    for origin in origins:
        fix(office, origin, {"DealCompletedAt": "2026-01-15T12:00:00Z"})
        office.case(origin, "applied")

    with office.corrector.counting("rewards_correction_outcomes_total", 2, outcome="superseded"):
        office.topics.send(*deals)
    for origin, deal in zip(origins, deals, strict=True):
        assert office.decisions(office.case(origin, "superseded"))[-1].stage == "producer"
        assert office.deployment.row(deal) == reference.fold([deal])[deal.row]
    lessons = "SELECT count(*) FROM rewards.agent_performance_lessons WHERE edit ~ 'offset:180'"
    office.corrector.wait_for(lambda: office.database.value(lessons) >= 2, "the lessons")


def test_the_producers_event_supersedes_one_that_was_sent_as_it_stood(office, deal):
    origin = office.spoil(deal.paid(), FromStatus=1)
    office.case(origin, "applied")
    office.topics.send(own := deal.paid(7))
    case = office.case(origin, "superseded")
    office.corrector.wait_for(lambda: not office.decisions(case)[-1].to_study, "its study")
    assert office.deployment.row(deal) == reference.fold([own])[deal.row]


def test_the_producers_event_does_not_revive_a_repair_that_a_person_voided(office, deal):
    office.case(office.spoil(deal, **money("1 500,50")), "applied")
    office.command_here("void", "--accrual", deal.accrual, "--reason", "a phantom", "--yes")
    conflict = office.conflict(deal.but(amount=7))

    # A later supersession shows that the corrector has had its chance.
    other = new_deal()
    repaired = office.spoil(other, **money("1 500,50"))
    office.case(repaired, "applied")
    office.topics.send(other.but(amount=7))
    office.case(repaired, "superseded")
    assert office.find(conflict).state == "open"
    assert office.deployment.row(deal).accrued == 0


def test_a_killed_corrector_loses_and_doubles_nothing(office):
    deals = [new_deal("7.50") for _ in range(300)]
    messages = [office.topics.message(each, **money("7,50")) for each in deals]
    mine = "FROM rewards.agent_performance_cases WHERE draft::text LIKE '%7,50%'"
    [first, *_] = office.topics.send(*messages[:150])
    office.corrector.wait_for(lambda: office.find(first), "the first case")
    office.corrector.kill()
    office.topics.send(*messages[150:])
    # A crash of the worker may dead-letter a message twice.
    again = next(e for e in office.topics.dead_letters() if e.value == messages[0].value)
    office.topics.send(Message(office.topics.dlq, again.value, again.key, again.headers))

    office.launch_corrector()
    applied = f"SELECT count(*) {mine} AND state = 'applied'"
    office.corrector.wait_for(lambda: office.database.value(applied) == 300, "every repair")
    assert office.database.value(f"SELECT count(*) {mine}") == 300
    assert reference.fold(deals).items() <= office.database.rows().items()

"""`dlq` and `cases`, with no corrector running."""

import os
import pwd
import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from unittest.mock import patch
from uuid import uuid4

import pytest
from click.testing import CliRunner

from dataflow.admin.amend.record import Author
from dataflow.cli.main import main
from dataflow.correction.cases import listing
from dataflow.correction.cases.plans import Planner
from dataflow.correction.intake.checker import Refused
from dataflow.demo.ports import HOST
from tests.correction.office import ALICE, CURRENCIES
from tests.support import reference
from tests.support.events import ABSENT


def filed(office, *origins):
    with office.service() as service:
        service.look()
        return listing.get(service.connection, [office.find(origin).id for origin in origins])


def test_dead_letters_are_listed_masked_and_replayed_once_they_are_valid(office, deal):
    euros, other = deal.but(currency="EUR"), deal.but(accrual=uuid4(), currency="EUR")
    origin = office.dead_letter(euros)
    office.dead_letter(other, TenantId=ABSENT)
    cause = "CommissionAmount.CurrencyId.not-allowed=EUR"
    groups = office.command("dlq", "list", "--json")
    assert {(g["cause"], g["cases"]) for g in groups} == {(cause, 1), ("TenantId.missing", 1)}
    case = office.find(origin).id
    assert "1500.5" not in str(office.command("dlq", "show", case, "--json"))
    assert "1500.50" in office.command("dlq", "show", case, "--amounts")

    allowed = {"currencies": "RUB,EUR"}
    preview = office.command("dlq", "replay", "--all", "--dry-run", code=1, **allowed)
    assert "still invalid: TenantId.missing" in preview
    assert "1 of 2 cases would be decided" in preview
    assert office.find(origin).state == "open"

    # The worker's own list still refuses it, and the command must say so.
    [outcome] = office.command("dlq", "replay", case, "--json", code=1, **allowed)
    assert outcome["result"] == "open"
    assert "the worker refused" in outcome["detail"]

    # Not even a corrector that finds it valid sends it round again.
    corrector = office.launch_corrector(stop_at_end="true", correction_model="off", **allowed)
    assert corrector.wait() == 0, corrector.tail()
    assert [each.action for each in office.decisions(office.find(origin))] == ["repair", "reopen"]

    assert "applied" in office.command("cases", "fix", case, "--set", "currency=rub")
    assert office.deployment.row(deal) == reference.fold([deal])[deal.row]


def test_a_group_takes_one_answer_only_if_it_has_one_cause(office, deal):
    office.record(deal)
    paid = [deal.paid(), deal.paid(accrual=uuid4())]
    origins = [office.dead_letter(each, ToStatus=3) for each in paid]
    chosen = filed(office, *origins, office.dead_letter(deal.cancelled(), ToStatus=4))
    with office.service() as service:
        with pytest.raises(Refused, match="different causes"):
            Planner(service, ALICE).fix(chosen, {"ToStatus": "Paid"})
        with pytest.raises(Refused, match="one case at a time"):
            Planner(service, ALICE).fix(chosen[:2], {"CommissionAmount.Value": "1"})
        with pytest.raises(Refused, match=r"ToStatus\.unknown"):
            Planner(service, ALICE).fix(chosen[:1], {"ToStatus": "Payed"})

    fix = ("cases", "fix", "--group", "ToStatus.number=3", "--set", "ToStatus=Paid")
    assert "0.00 -> 3,001.00" in office.command(*fix, "--dry-run", "--amounts")
    outcomes = office.command(*fix, "--yes", "--json")
    assert [each["result"] for each in outcomes] == ["applied", "applied"]
    assert office.deployment.row(deal) == reference.fold([deal, *paid])[deal.row]


def test_a_cause_that_is_not_text_is_refused(office):
    assert "give a cause" in office.command(
        "cases", "list", "--group", os.fsdecode(b"\xff"), code=2
    )


def test_a_user_with_no_name_is_recorded_by_number(office):
    environment = office.deployment.environment(currencies=CURRENCIES)
    nameless = dict.fromkeys(("LOGNAME", "USER", "LNAME", "USERNAME"), "")
    with (
        patch.dict(os.environ, environment | nameless, clear=True),
        patch.object(pwd, "getpwuid", side_effect=KeyError),
    ):
        result = CliRunner().invoke(main, ["cases", "map", "ToStatus", "9", "Paid"])
    assert f"uid {os.getuid()}" in result.stdout, result


def test_of_two_people_who_decide_one_case_the_second_is_told(office, deal):
    [case] = filed(office, office.dead_letter(deal, TenantId=ABSENT))
    both_have_looked = Barrier(2)

    def decide(name):
        with office.service() as service:
            author = Author(name, None)
            plans = Planner(service, author).fix([case], {"TenantId": str(uuid4())})
            both_have_looked.wait()
            service.decide(plans, author)
            return plans[0]

    with ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(decide, ("alice", "bob")))
    [decision] = office.decisions(case)
    [told] = [each for each in outcomes if each.result == "refused"]
    assert told.detail == f"already repaired, by {decision.decided_by}"
    with office.service() as service:
        service.follow(outcomes, 60)
    assert {each.result for each in outcomes} == {"refused", "applied"}


def test_a_person_picks_a_conflicts_winner_and_decisions_survive_a_rebuild(office, deal):
    kept, mended, dropped = (deal.but(accrual=uuid4()) for _ in range(3))
    office.record(deal, kept)
    winner, loser = deal.but(amount=7), kept.but(amount=8)
    origins = office.topics.send(winner, loser)
    origins += [office.dead_letter(each, TenantId=ABSENT) for each in (mended, dropped)]
    database = office.database
    office.worker.wait_for(
        lambda: database.conflicts(deal.accrual) and database.conflicts(kept.accrual), "conflicts"
    )
    chosen = {case.id: case for case in filed(office, *origins)}
    win, lose, mend, drop = (chosen[office.find(origin).id] for origin in origins)
    with office.service() as service:
        planner = Planner(service, ALICE)
        plans = planner.drop([lose, drop]) + planner.fix([mend], {"TenantId": str(deal.tenant)})
        service.decide(plans, ALICE)
        service.follow(plans, 60)
        assert [each.result for each in plans] == ["dropped", "dropped", "applied"]
        service.decide(planner.accept([win]), ALICE)
    expected = reference.fold([winner, kept, mended])[deal.row]
    assert office.deployment.row(deal) == expected

    office.rebuild()
    filed(office)
    assert office.deployment.row(deal) == expected
    states = [office.find(origin).state for origin in origins]
    assert states == ["applied", "dropped", "applied", "dropped"]


def test_looking_and_dry_runs_send_nothing_and_decide_nothing(office, deal):
    [case] = filed(office, office.dead_letter(deal, TenantId=ABSENT))
    with office.service() as service:  # as if Kafka had been down when this was decided
        service.decide(Planner(service, ALICE).fix([case], {"TenantId": str(deal.tenant)}), ALICE)
    new = office.dead_letter(deal.but(accrual=uuid4()), AgentUserId="x")

    before = office.stored()
    drop = "cases", "drop", "--group", "AgentUserId.malformed", "--dry-run", "--json"
    assert [each["case"] for each in office.command_here(*drop)["cases"]] == [None]
    assert office.stored() == before

    for look in ("list",), ("show", case.id), ("history",):
        office.command_here("cases", *look)
    assert office.find(new).state == "open"
    assert office.topics.ends(office.topics.corrected) == before[1]

    office.command_here("cases", "drop", office.find(new).id)
    office.deployment.wait_for_facts(deal)


def test_accepting_the_resend_of_a_voided_accrual_counts_it_as_previewed(office, deal):
    office.record(deal)
    office.command_here("void", "--accrual", deal.accrual, "--reason", "wrong", "--yes")
    [case] = filed(office, office.conflict(resent := deal.but(amount=70)))
    preview = office.command_here("cases", "accept", case.id, "--dry-run", "--amounts", "--json")
    assert preview["rows"][0]["accrued"] == "0.00 -> 70.00"
    assert "applied" in office.command_here("cases", "accept", case.id, "--yes")
    assert office.deployment.row(deal) == reference.fold([resent])[deal.row]


def test_mending_an_event_whose_fact_is_voided_is_refused(office, deal):
    office.record(deal)
    office.command_here("void", "--accrual", deal.accrual, "--reason", "wrong", "--yes")
    [case] = filed(office, office.dead_letter(deal, TenantId=ABSENT))
    fix = "cases", "fix", case.id, "--set", f"TenantId={deal.tenant}"
    assert "void --restore" in office.command_here(*fix, code=1)


def test_a_repair_in_a_currency_that_its_row_does_not_show_is_said_to_be_set_aside(office, deal):
    office.record(deal, deal.but(accrual=uuid4()))
    [case] = filed(office, office.dead_letter(deal.but(accrual=uuid4(), currency="XXX")))
    assert "set aside" in office.command_here("cases", "fix", case.id, "--set", "currency=USD")


def test_conflicts_in_the_same_terms_share_a_case_until_it_is_decided(office, deal):
    office.record(deal)
    first, twin = office.conflict(deal.but(amount="7")), office.conflict(deal.but(amount="7.00"))
    [case] = filed(office, first)
    assert office.find(twin) is None
    office.command_here("cases", "drop", case.id, "--yes")
    [again] = filed(office, office.conflict(deal.but(amount="7")))
    assert again.state == "open"

    office.command_here("supersede", "--accrual", deal.accrual, "--reason", "right", "--yes")
    assert "by a change to the ledger" in office.command_here(
        "cases", "accept", again.id, "--yes", code=1
    )


def test_a_repair_that_kafka_does_not_take_is_said_to_be_unsent_and_goes_later(office, deal):
    [case] = filed(office, office.dead_letter(deal, TenantId=ABSENT))
    with socket.create_server((HOST, 0)) as silent:
        brokers = f"{HOST}:{silent.getsockname()[1]}"
        with office.service(kafka_brokers=brokers) as service:
            plans = Planner(service, ALICE).fix([case], {"TenantId": str(deal.tenant)})
            service.decide(plans, ALICE)
            service.follow(plans, 60)
    assert plans[0].result == "unsent"
    with office.service() as service:
        service.advance()
    office.deployment.wait_for_facts(deal)

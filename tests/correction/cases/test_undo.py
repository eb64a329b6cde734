"""`cases undo`, beside a real worker."""

from uuid import uuid4

import pytest

from dataflow.correction.cases import listing
from dataflow.correction.cases.plans import Planner
from tests.correction.office import ALICE
from tests.support import reference
from tests.support.events import ABSENT, MARCH


def case_of(office, origin):
    office.command_here("cases", "list")
    return office.find(origin).id


def cases(office, *arguments, code=0):
    return office.command_here("cases", *arguments, "--yes", code=code)


def amountless(office, event):
    money = {"CurrencyId": event.currency}
    return case_of(office, office.dead_letter(event, CommissionAmount=money))


def actions(office, case):
    shown = office.command_here("cases", "show", case, "--json")
    return shown["case"]["state"], [each["action"] for each in shown["decisions"]]


def is_fold_of(office, *events):
    return office.deployment.row(events[0]) == reference.fold(events)[events[0].row]


def test_undone_repair_stays_out_through_a_rebuild_and_the_next_decision_counts(office, deal):
    later = deal.but(accrual=uuid4(), amount=500, completed_at=MARCH)
    office.record(deal)
    case = amountless(office, later)
    cases(office, "fix", case, "--set", "Amount=50000")
    before = office.stored()
    assert "51,500.50 -> 1,500.50" in cases(office, "undo", case, "--dry-run", "--amounts")
    assert office.stored() == before

    cases(office, "undo", case, "--note", "a typo")
    assert is_fold_of(office, deal)
    assert "nothing to undo" in cases(office, "undo", case, code=1)
    office.rebuild()
    assert is_fold_of(office, deal)

    cases(office, "fix", case, "--set", "Amount=500")
    assert is_fold_of(office, deal, later)
    assert actions(office, case) == ("applied", ["repair", "undo", "repair"])
    assert office.database.conflicts(later.accrual) == []
    office.command_here("verify")


@pytest.mark.parametrize("when", ["after the undo", "as a duplicate", "as a conflict"])
def test_producers_own_event_counts_once_the_repair_is_undone(office, deal, when):
    case = amountless(office, deal)
    cases(office, "fix", case, "--set", f"Amount={deal.amount if 'duplicate' in when else 9}")
    if when != "after the undo":
        office.deployment.feed(deal)
    with office.service() as service:  # a command would let the conflict win first
        chosen = listing.get(service.connection, [case])
        service.decide(Planner(service, ALICE).undo(chosen), ALICE)
    if when == "after the undo":
        office.topics.send(deal)

    office.worker.wait_for(lambda: is_fold_of(office, deal), "the producer's event")
    [fact] = office.database.facts(deal.accrual)
    assert not (fact.message_id or "").startswith("repair:")
    assert office.database.conflicts(deal.accrual) == []


def test_repair_that_is_undone_on_its_way_never_counts(office, deal):
    case = amountless(office, deal)
    office.worker.kill()
    cases(office, "fix", case, "--set", "Amount=9", "--wait", 0, code=3)
    cases(office, "undo", case)
    office.worker = office.deployment.start(currencies="RUB,USD")
    office.deployment.settle()
    assert office.database.facts(deal.accrual) == []


def test_undo_holds_if_the_repair_arrives_between_its_preview_and_its_confirmation(office, deal):
    case = amountless(office, deal)
    with office.service() as service:
        planner, connection = Planner(service, ALICE), service.connection
        fixed = planner.fix(listing.get(connection, [case]), {"CommissionAmount.Value": "9"})
        service.decide(fixed, ALICE)
        undone = planner.undo(listing.get(connection, [case]))
        service.follow(fixed, 60)
        service.decide(undone, ALICE)
    assert [fixed[0].result, undone[0].result] == ["applied", "open"]
    office.deployment.settle()
    assert office.database.facts(deal.accrual) == []


def test_case_that_was_closed_by_a_repair_opens_with_it(office, deal):
    first, second = amountless(office, deal), amountless(office, deal)
    for case in first, second:
        cases(office, "fix", case, "--set", "Amount=9")
    cases(office, "undo", first)
    assert actions(office, second) == ("open", ["close", "reopen"])


def test_undone_win_puts_back_the_fact_and_opens_its_rivals(office, deal):
    office.record(deal)
    one, two = (case_of(office, office.conflict(deal.but(amount=n))) for n in (1, 2))
    assert f"case {two} states this fact too" in cases(office, "accept", one)
    assert actions(office, two) == ("dropped", ["drop"])

    cases(office, "undo", one)
    assert is_fold_of(office, deal)
    assert [actions(office, case)[0] for case in (one, two)] == ["open", "open"]
    cases(office, "accept", two)
    assert is_fold_of(office, deal.but(amount=2))

    cases(office, "undo", one)  # it has lost to the other, and now contradicts that
    cases(office, "accept", one)
    assert "take that back first" in cases(office, "undo", two, code=1)
    cases(office, "undo", one, two)
    office.rebuild()
    assert is_fold_of(office, deal)
    assert sorted(each.amount for each in office.database.conflicts(deal.accrual)) == [1, 2]


def test_undone_win_over_a_voided_fact_leaves_it_voided(office, deal):
    office.record(deal)
    office.command_here("void", "--accrual", deal.accrual, "--reason", "a test", "--yes")
    case = case_of(office, office.conflict(deal.but(amount=1)))
    cases(office, "accept", case)
    cases(office, "undo", case)
    [fact] = office.database.facts(deal.accrual)
    assert (fact.voided, office.deployment.row(deal).won) == (True, 0)


def test_dropped_conflict_opens_by_an_undo_and_has_a_new_case_if_it_is_sent_again(office, deal):
    office.record(deal)
    message = office.topics.message(deal.but(amount=1), OccurredAt=MARCH)
    case = case_of(office, office.deployment.feed(message)[0])
    cases(office, "drop", case)
    cases(office, "undo", case)
    assert actions(office, case) == ("open", ["drop", "undo"])
    cases(office, "drop", case)

    again = case_of(office, office.deployment.feed(message)[0])
    cases(office, "accept", again)
    assert is_fold_of(office, deal.but(amount=1))


def test_event_that_a_mapping_counted_is_undone_once_the_mapping_is_gone(office, deal):
    office.record(deal)
    case = case_of(office, office.unknown(deal.paid(), "Settled"))
    office.command_here("cases", "map", "ToStatus", "Settled", "Paid")
    assert "its status is mapped" in cases(office, "undo", case, code=1)
    office.command_here("cases", "map", "ToStatus", "Settled", "--remove")
    cases(office, "undo", case)
    office.deployment.settle()
    assert is_fold_of(office, deal)
    assert actions(office, case) == ("open", ["amend", "undo"])


def test_corrector_forgets_undone_decisions_and_leaves_their_cases_to_a_person(office, deal):
    lessons = """SELECT count(*) FROM rewards.agent_performance_lessons
                 JOIN rewards.agent_performance_decisions d ON d.id = decision_id
                 WHERE case_id = %s AND NOT resets"""
    other, contradicted = (deal.but(accrual=uuid4(), tenant=uuid4()) for _ in range(2))
    office.record(deal)
    corrector = office.launch_corrector()
    by_rule = office.case(office.spoil(deal.paid(), TenantId=ABSENT), "applied")
    by_hand = office.case(origin := office.spoil(other, TenantId=ABSENT))
    cases(office, "drop", by_hand.id, "--by", "bob")
    corrector.wait_for(lambda: office.database.value(lessons, by_hand.id), "the lesson")
    repair = amountless(office, contradicted)
    cases(office, "fix", repair, "--set", "Amount=9")
    winner = office.case(office.topics.send(contradicted)[0], "applied")

    cases(office, "undo", "--group", "TenantId.missing", "--decided-by", "bob")
    assert (office.find(origin).state, actions(office, by_rule.id)[0]) == ("open", "applied")
    assert office.database.value(lessons, by_hand.id) == 0
    resets = lessons.replace("NOT resets", "resets")
    corrector.wait_for(lambda: office.database.value(resets, by_hand.id), "the loss of trust")
    cases(office, "undo", "--group", "TenantId.missing")
    cases(office, "undo", winner.id)
    corrector.kill()
    assert office.launch_corrector(stop_at_end="true").wait() == 0
    assert is_fold_of(office, deal)
    assert is_fold_of(office, contradicted.but(amount=9))
    assert actions(office, by_rule.id) == ("open", ["repair", "undo"])
    assert actions(office, repair) == ("applied", ["repair", "supersede", "reinstate"])


def test_cases_and_history_are_found_by_agent_accrual_and_note(office, deal):
    case = amountless(office, deal)
    cases(office, "drop", case, "--note", "Ticket 4711")
    for text in str(deal.agent)[:8].upper(), deal.accrual.hex, f"#{case}":
        found = office.command_here("cases", "list", "--search", text, "--state", "all", "--json")
        assert [each["id"] for each in found] == [case]
    [made] = office.command_here("cases", "history", "--search", "ticket 4711", "--json")
    assert (made["agent_user_id"], made["accrual_id"]) == (str(deal.agent), str(deal.accrual))

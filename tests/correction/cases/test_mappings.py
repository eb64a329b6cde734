"""`cases map`, with no corrector running."""

from datetime import UTC, datetime
from uuid import uuid4

import pytest

from tests.correction.office import Office
from tests.support import reference
from tests.support.deployment import Deployment

LAST_SPRING = datetime(2026, 4, 1, 9, 30, tzinfo=UTC)


def test_a_mapped_status_counts_past_and_future_events_and_a_rebuild_agrees(office, deal):
    paid = deal.paid(400)
    known, dropped, later = (deal.paid(each, accrual=uuid4()) for each in (20, 3, 50_000))
    office.record(deal, known)
    first = office.unknown(paid, "Payed", OccurredAt=LAST_SPRING.isoformat())
    again, other_terms = office.unknown(paid, "PAYED"), office.unknown(deal.paid(401), "Payed")
    counted_already, unwanted = office.unknown(known, "Payed"), office.unknown(dropped, "Payed")
    assert office.causes("cases") == {"ToStatus.unknown=Payed": 4, "ToStatus.unknown=PAYED": 1}
    assert office.causes("dlq") == {}
    office.command("cases", "drop", office.find(unwanted).id)

    before = office.stored()
    preview = office.command("cases", "map", "ToStatus", "Payed", "Paid", "--dry-run", "--amounts")
    assert "20.00 -> 420.00" in preview
    assert office.stored() == before

    said = office.command("cases", "map", "ToStatus", "Payed", "Paid")
    for line in (
        "ledger as Paid: 1.",
        "Already in the ledger: 2.",
        "Conflict`): 1.",
        "counted: 1.",
    ):
        assert line in said
    assert office.deployment.row(deal) == reference.fold([deal, known, paid])[deal.row]
    assert office.database.facts(deal.accrual)[1].occurred_at == LAST_SPRING
    states = [office.find(each).state for each in (first, again, counted_already, unwanted)]
    assert states == ["applied", "redundant", "redundant", "dropped"]
    [conflict] = office.command("cases", "list", "--group", "Conflict", "--json")
    assert conflict["origin"] == other_terms._asdict()

    office.spoil(later, ToStatus="payed")
    office.deployment.wait_for_facts(later)
    expected = reference.fold([deal, known, paid, later])[deal.row]
    assert office.deployment.row(deal) == expected

    office.rebuild()
    assert office.launch_corrector(stop_at_end="true", correction_model="off").wait() == 0
    assert office.deployment.row(deal) == expected
    assert office.causes("cases") == {"Conflict": 1}
    office.command("verify")

    assert "counted as Paid stay so" in office.command(
        "cases", "map", "ToStatus", "payed", "--remove"
    )
    office.unknown(deal.paid(accrual=uuid4()), "Payed")
    office.rebuild()
    assert office.deployment.row(deal) == expected
    assert office.causes("cases") == {"Conflict": 1, "ToStatus.unknown=Payed": 1}


def test_correcting_a_mapping_counts_past_events_in_their_new_meaning(office, deal):
    office.unknown(deal.paid(), "Settled")
    office.command_here("cases", "map", "ToStatus", "Settled", "Confirmed")
    assert office.deployment.row(deal) is None
    said = office.command_here("cases", "map", "ToStatus", "Settled", "Paid")
    assert "counted as Confirmed stay so" in said
    assert office.deployment.row(deal) == reference.fold([deal.paid()])[deal.row]


def test_a_mapped_reason_changes_past_facts_and_removing_it_changes_them_back(office, deal):
    def row_with(reason):
        return reference.fold([deal, deal.cancelled(reason=reason)])[deal.row]

    office.record(deal, deal.cancelled(reason="DealFellThrough"))
    mapping = "cases", "map", "CancelReason", "deal_fell_through"
    assert "reason DealCancelled: 1." in office.command(*mapping, "DealCancelled")
    assert office.deployment.row(deal) == row_with("DealCancelled")
    said = office.command(*mapping, "--remove")
    assert "own reason again: 1." in said
    assert "arrived while it was mapped keep the reason DealCancelled" in said
    assert office.deployment.row(deal) == row_with("DealFellThrough")


def test_an_unknown_status_keeps_its_reason_which_may_be_mapped_too(office, deal):
    office.record(deal)
    office.unknown(deal.cancelled(reason="Off"), "Annulled")
    office.command("cases", "map", "CancelReason", "Off", "DealCancelled")
    office.command("cases", "map", "ToStatus", "Annulled", "Cancelled")
    assert office.deployment.row(deal) == reference.fold([deal, deal.cancelled()])[deal.row]


def test_a_mapped_code_mends_its_dead_letters_and_teaches_the_model_nothing(office, deal):
    origin = office.dead_letter(deal.but(currency="rur"))
    # This shell has no allow-list, but the case shows that the worker has.
    assert "applied" in office.command("dlq", "map", "CurrencyId", "RUR", "RUB", currencies=None)
    assert office.deployment.row(deal) == reference.fold([deal])[deal.row]
    assert [each.to_study for each in office.decisions(office.find(origin))] == [False]


@pytest.mark.parametrize(
    ("mapping", "why"),
    [
        (("ToStatus", "paid", "Cancelled"), "is valid"),
        (("ToStatus", "Opened", "Created"), "no ToStatus that an event can have"),
        (("CancelReason", "DealCanceled", "Other"), "is valid"),
        (("CancelReason", "Some_Reason", "SomeReason"), "the same value"),
        (("CurrencyId", "usd", "USD"), "the same value"),
        (("AgentUserId", "somebody", uuid4()), "Only a short number"),
        (("Amount", "1", "2"), "Only these"),
        (("ToStatus", "Never", "--remove"), "no such mapping"),
    ],
)
def test_a_mapping_that_can_have_no_effect_is_refused(office, mapping, why):
    assert why in office.command_here("cases", "map", *mapping, code=1)


def test_in_shadow_a_mapped_status_changes_the_ledger_and_no_row(postgres, kafka, tmp_path, deal):
    with Deployment.anew(postgres, kafka, tmp_path) as deployment:
        database = deployment.database
        deployment.command("init")
        database.execute("INSERT INTO rewards.agent_performance VALUES (%s, %s, 7)", *deal.row)
        office = Office(deployment)
        office.unknown(deal.paid(), "Payed")
        before = database.image()
        assert "shadow" in office.command("cases", "map", "ToStatus", "Payed", "Paid")
        assert [fact.kind for fact in database.facts()] == ["Paid"]
        office.record(deal)
        assert database.image() == before

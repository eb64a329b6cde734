"""What is odd but not invalid gets a log line and a count."""

from uuid import uuid4

import pytest

from tests.support.events import created


@pytest.mark.parametrize("step", [1, -1], ids=["paid first", "cancelled first"])
def test_cancelling_a_paid_accrual_is_an_anomaly(live, deal, step):
    live.record(deal)

    with live.worker.counting("rewards_perf_anomalies_total"):
        for event in [deal.paid(), deal.cancelled()][::step]:
            live.record(event)

    live.worker.wait_for_log("anomaly", AccrualId=deal.accrual, level="warning")


def test_fact_in_another_currency_stays_in_the_ledger_and_is_counted_for_an_alert(live, deal):
    live.record(deal)
    before = live.database.image()

    with live.worker.counting("rewards_perf_currency_clashes_total"):
        live.record(deal.paid(7, currency="USD"))

    assert live.database.image() == before
    assert [fact.currency_id for fact in live.database.facts(deal.accrual)] == ["RUB", "USD"]


def test_unknown_status_is_skipped_with_a_warning_and_not_dead_lettered(live, deal):
    with live.worker.counting("rewards_perf_unknown_status_total"):
        [origin] = live.feed(deal.status("Disputed"))

    assert live.worker.logged("unknown-status", AccrualId=deal.accrual, level="warning")
    assert live.row(deal) is None
    assert origin not in {letter.origin for letter in live.topics.dead_letters()}


@pytest.mark.parametrize(
    "version",
    [{"ContractVersion": 2}, {"Version": "2"}, {"headers": [("contract-version", b"2")]}],
    ids=["ContractVersion", "Version", "header"],
)
def test_other_contract_version_is_processed_with_a_warning(live, deal, version):
    usual = deal.but(accrual=uuid4())

    with live.worker.counting("rewards_contract_mismatch_total"):
        live.topics.send(
            live.topics.message(usual, ContractVersion=1, Version=7),
            live.topics.message(deal, **version),
        )
        live.wait_for_facts(usual, deal)

    live.worker.wait_for_log("contract-mismatch", AccrualId=deal.accrual, level="warning")
    assert live.row(deal).counters == (2, 0, 200, 0)


def test_row_is_missing_only_once_and_not_when_another_accrual_made_it(live, deal):
    known = created(agent=uuid4())
    live.record(known)

    with live.worker.counting("rewards_perf_row_missing_total"):
        live.record(known.paid(accrual=uuid4()))
        live.record(deal.cancelled())
        live.feed(deal.paid(accrual=uuid4()))

    assert live.worker.logged("perf-row-missing", AgentUserId=known.agent) == []


def test_while_catching_up_only_rows_that_end_with_no_creation_are_missing(deployment, deal):
    topics = deployment.topics
    late = [created(agent=uuid4()) for _ in range(20)]
    topics.send(deal.paid(), *(each.paid() for each in late))
    # The creations come last in a long partition, so the payments are read long before them.
    backlog = [*(created() for _ in range(8000)), *late]
    topics.send(*(topics.message(each, partition=0) for each in backlog))

    worker = deployment.start()

    worker.wait_for_log("perf-row-missing")
    deployment.settle()
    assert [line["AgentUserId"] for line in worker.logged("perf-row-missing")] == [str(deal.agent)]
    assert worker.metric("rewards_perf_row_missing_total") == 1

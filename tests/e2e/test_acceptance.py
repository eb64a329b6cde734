"""The acceptance criteria of the original requirements, one test each."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest

from tests.support.events import EMPTY_ID, MARCH, created
from tests.support.reference import Row, fold


def summary(deployment, agent):
    return deployment.database.query(
        """SELECT currency_id, deals_won_count, deals_lost_count,
                  commission_accrued_total, commission_paid_total
           FROM rewards.agent_performance_summary WHERE agent_user_id = %s ORDER BY currency_id""",
        agent,
    )


def test_creation_counts_a_won_deal_with_its_commission_and_time(live, deal):
    later = created("1500.50", at=MARCH, agent=deal.agent)

    live.record(later)
    [origin] = live.feed(deal)

    first = datetime(2026, 1, 15, 9, 0, 0, 123456, UTC)
    last = datetime(2026, 3, 15, 9, tzinfo=UTC)
    assert live.row(deal) == Row(2, 0, Decimal("1600.50"), 0, "RUB", first, last)
    [fact] = live.database.facts(deal.accrual)
    assert (fact.kind, fact.amount, fact.currency_id) == ("Created", 100, "RUB")
    assert (fact.agent_user_id, fact.tenant_id) == deal.row
    assert str(fact.message_id) == str(deal.message_id)
    assert (fact.kafka_partition, fact.kafka_offset) == (origin.partition, origin.offset)


def test_payment_adds_to_the_paid_total(live, deal):
    live.record(deal)
    live.record(deal.paid())

    assert live.row(deal).counters == (1, 0, 100, 100)
    assert [fact.kind for fact in live.database.facts(deal.accrual)] == ["Created", "Paid"]


def test_cancelled_deal_is_reversed_and_counted_as_lost(live, deal):
    live.record(deal)
    live.record(deal.cancelled())

    assert live.row(deal).counters == (0, 1, 0, 0)


def test_neutral_status_is_recorded_and_neither_touches_nor_creates_a_row(live, deal):
    live.record(deal)
    before = live.database.image()
    stranger = created(agent=uuid4())

    live.record(
        deal.status("Confirmed"), deal.status("MoneyReceived"), stranger.status("Confirmed")
    )

    assert live.database.image() == before


def test_repeated_fact_is_skipped_whatever_its_message_id(live, deal):
    payment = deal.paid()
    live.record(deal, payment)
    before = live.database.image()

    live.feed(deal, payment, deal.but(), payment.but())

    assert live.database.image() == before
    assert len(live.database.facts(deal.accrual)) == 2
    assert len(live.worker.logged("skipped-duplicate", AccrualId=deal.accrual)) == 4


def test_status_change_with_no_row_makes_one_from_zero_and_reports_it(live, deal):
    with live.worker.counting("rewards_perf_row_missing_total"):
        live.record(deal.paid())

    live.worker.wait_for_log("perf-row-missing", AgentUserId=deal.agent, TenantId=deal.tenant)
    assert live.row(deal) == Row(0, 0, 0, 100, "RUB", None, None)

    live.record(deal)
    assert live.row(deal) == fold([deal, deal.paid()])[deal.row]


@pytest.mark.parametrize(
    ("breach", "field"),
    [({"agent": EMPTY_ID}, "AgentUserId"), ({"amount": -1}, "CommissionAmount")],
)
def test_breach_of_contract_is_dead_lettered_and_counted(live, deal, breach, field):
    with live.worker.counting("rewards_agent_performance_dlq_total"):
        [origin] = live.topics.send(deal.but(**breach))

    live.settle()
    letter = live.topics.dead_letter(origin)
    assert letter.note("code") == "REWARDS_ACCRUAL_EVENT_INVALID"
    assert field in letter.note("reason")
    assert live.database.facts(deal.accrual) == []


def test_each_agency_has_its_own_row_and_the_summary_adds_them_by_currency(live, deal):
    elsewhere = created("0.5", agent=deal.agent, tenant=uuid4())
    abroad = created(7, "USD", agent=deal.agent, tenant=uuid4())
    lost = created(30, agent=deal.agent, tenant=elsewhere.tenant)

    live.record(deal, deal.paid(), elsewhere, abroad, lost, lost.cancelled())

    assert live.row(deal).counters == (1, 0, 100, 100)
    assert live.row(elsewhere).counters == (1, 1, Decimal("0.5"), 0)
    assert summary(live, deal.agent) == [("RUB", 2, 1, Decimal("100.5"), 100), ("USD", 1, 0, 7, 0)]


def test_earnings_survive_leaving_the_agency(live, deal):
    live.record(deal)
    live.database.execute(
        "UPDATE rewards.agent_performance SET membership_status = 'Left' WHERE agent_user_id = %s",
        deal.agent,
    )
    assert summary(live, deal.agent) == [("RUB", 1, 0, 100, 0)]

    live.record(deal.paid())

    assert live.database.columns(deal.row).membership_status == "Left"
    assert summary(live, deal.agent) == [("RUB", 1, 0, 100, 100)]


def test_rebuild_restores_zeroed_and_deleted_rows_and_leaves_right_ones_alone(deployment):
    zeroed, deleted, right = (created(100, agent=uuid4()) for _ in range(3))
    events = [zeroed, zeroed.paid(), deleted, deleted.cancelled(40, reason=None), right]
    deployment.topics.send(*events)
    deployment.run()
    database = deployment.database
    untouched = database.columns(right.row)
    database.execute(
        """UPDATE rewards.agent_performance
           SET deals_won_count = 0, commission_accrued_total = 0, commission_paid_total = 0
           WHERE agent_user_id = %s""",
        zeroed.agent,
    )
    database.execute(
        "DELETE FROM rewards.agent_performance WHERE agent_user_id = %s", deleted.agent
    )

    deployment.wipe()
    deployment.run()

    assert database.rows() == fold(events)
    assert database.columns(right.row) == untouched

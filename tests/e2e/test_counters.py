"""The counter rules, from Kafka to the table."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import pytest

from tests.support.events import ABSENT, FEBRUARY, JANUARY, MARCH, created
from tests.support.reference import fold

# Each line makes its events from two accruals of one row, each 100 RUB in January.
RULES = {
    "created": (lambda a, b: [a], (1, 0, 100, 0)),
    "paid in the end": (
        lambda a, b: [a, a.status("Confirmed"), a.status("MoneyReceived"), a.paid()],
        (1, 0, 100, 100),
    ),
    "deal cancelled": (lambda a, b: [a, a.cancelled()], (0, 1, 0, 0)),
    "cancelled for another reason": (lambda a, b: [a, a.cancelled(reason="Manual")], (1, 0, 0, 0)),
    "cancelled for no reason": (lambda a, b: [a, a.cancelled(reason=None)], (1, 0, 0, 0)),
    "only paid": (lambda a, b: [a.paid()], (0, 0, 0, 100)),
    "nothing to reverse": (lambda a, b: [a.cancelled(), b.but(amount=50)], (1, 1, 50, 0)),
    "floor for each accrual": (
        lambda a, b: [a, a.cancelled(150), b.but(amount=200)],
        (1, 1, 200, 0),
    ),
    "cancelled in part": (lambda a, b: [a, a.cancelled(40, "Manual")], (1, 0, 60, 0)),
    "paid and cancelled": (lambda a, b: [a, a.paid(), a.cancelled()], (0, 1, 0, 100)),
    "no floats": (
        lambda a, b: [a.but(amount="0.1"), b.but(amount="0.2")],
        (2, 0, Decimal("0.3"), 0),
    ),
    "two currencies": (
        lambda a, b: [a, b.but(amount=7, currency="USD", completed_at=MARCH)],
        (1, 0, 100, 0),
    ),
}


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("rule", RULES)
def test_rule_holds_with_each_fact_repeated_and_in_a_commit_of_its_own(live, deal, rule, step):
    make_events, counters = RULES[rule]
    events = make_events(deal, deal.but(accrual=uuid4()))

    for event in events[::step]:
        live.record(event, event)

    assert live.row(deal).counters == counters
    assert live.row(deal) == fold(events)[deal.row]


CLASHES = {
    "the most creations": ([("USD", JANUARY), ("RUB", FEBRUARY), ("RUB", MARCH)], "RUB"),
    "in a tie the earliest": ([("USD", JANUARY), ("RUB", MARCH)], "USD"),
    "then the smallest id": ([("USD", JANUARY), ("EUR", JANUARY)], "EUR"),
}


@pytest.mark.parametrize("step", [1, -1], ids=["forwards", "backwards"])
@pytest.mark.parametrize("rule", CLASHES)
def test_row_is_the_same_whichever_currency_arrives_first(live, deal, rule, step):
    deals, shown = CLASHES[rule]
    events = [created(100, currency, at, agent=deal.agent) for currency, at in deals]

    for event in events[::step]:
        live.record(event, event.paid())

    assert live.row(deal).currency == shown
    assert live.row(deal) == fold([*events, *(event.paid() for event in events)])[deal.row]
    live.worker.wait_for_log("currency-clash", AgentUserId=deal.agent)


def test_cancellation_that_names_another_row_counts_alone_there(live, deal):
    astray = deal.cancelled(tenant=uuid4())

    live.record(deal)
    live.record(astray)

    assert live.row(deal).counters == (1, 0, 100, 0)
    assert live.row(astray).counters == (0, 1, 0, 0)
    live.worker.wait_for_log("anomaly", AccrualId=deal.accrual)


def test_two_facts_that_share_a_message_id_both_count(live, deal):
    live.record(deal, deal.paid(message_id=deal.message_id))

    assert live.row(deal).counters == (1, 0, 100, 100)


def test_kafka_key_is_never_the_identity(live, deal):
    other = deal.but(accrual=uuid4())

    live.topics.send(*(live.topics.message(each)._replace(key=b"same") for each in (deal, other)))
    live.wait_for_facts(deal, other)

    assert live.row(deal).counters == (2, 0, 200, 0)


def test_metadata_may_come_in_headers_and_kafka_time_stands_in_for_a_missing_one(live, deal):
    payment, sent_at = deal.paid(), datetime(2026, 5, 1, tzinfo=UTC)
    headers = [
        ("message-id", str(payment.message_id).encode()),
        ("aggregate_id", deal.accrual.hex.encode()),
        ("OccurredAt", MARCH.encode()),
    ]
    bare = live.topics.message(payment, headers=headers, MessageId=ABSENT, AccrualId=ABSENT)

    live.topics.send(deal, bare, timestamp=int(sent_at.timestamp()) * 1000)
    live.wait_for_facts(deal, payment)

    creation, paid = live.database.facts(deal.accrual)
    assert creation.occurred_at == sent_at
    assert paid.occurred_at == datetime.fromisoformat(MARCH)
    assert paid.message_id == str(payment.message_id)


def test_cancel_reason_in_another_letter_case_still_loses_the_deal(live, deal):
    cancellation = deal.cancelled()
    respelt = {"CancelReason": ABSENT, "cancelReason": "deal_cancelled"}

    live.topics.send(deal, live.topics.message(cancellation, **respelt))
    live.wait_for_facts(deal, cancellation)

    assert live.row(deal).counters == (0, 1, 0, 0)


def test_seventh_fractional_digit_of_a_time_is_cut_off(live, deal):
    live.record(deal.but(completed_at="2026-12-31T23:59:59.9999999Z"))

    assert live.row(deal).last_activity == datetime(2026, 12, 31, 23, 59, 59, 999999, UTC)


def test_version_rises_by_one_with_each_write_that_changes_the_row(live, deal):
    live.record(deal)
    live.database.execute(
        "UPDATE rewards.agent_performance SET version = 40 WHERE agent_user_id = %s", deal.agent
    )
    before = live.database.columns(deal.row)

    live.record(deal.paid(0))
    assert live.database.columns(deal.row) == before

    live.record(deal.cancelled())
    after = live.database.columns(deal.row)
    assert after.version == 41
    assert after.updated_at > before.updated_at


def test_sums_keep_every_digit_on_every_thread(deployment):
    """Python's decimal context rounds at 28 digits, and each thread has its own."""
    largest = "9" * 18 + "." + "9" * 28
    deals = [created(largest, agent=agent) for agent in [uuid4() for _ in range(20)] * 3]
    events = [*deals, *(each.paid() for each in deals)]
    events += [each.cancelled("1e-28", "Manual") for each in deals[:20]]
    deployment.topics.send(*events)

    deployment.run("-w", "2")

    assert deployment.row(deals[0]).paid == Decimal("2" + "9" * 18 + "." + "9" * 27 + "7")
    assert deployment.database.rows() == fold(events)

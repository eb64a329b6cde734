from datetime import datetime
from decimal import Decimal
from itertools import permutations
from uuid import uuid4

import pytest

from dataflow.domain import batch, folding
from dataflow.domain.accruals import Accruals
from dataflow.domain.totals import CANCELLED_ELSEWHERE, PAID_AND_CANCELLED
from tests.domain.reading import facts_of, rows_of
from tests.support.events import FEBRUARY, JANUARY, MARCH, created

A = created(100)
LARGEST = "9" * 18 + "." + "9" * 28

TABLE = {
    "created": ([A], (1, 0, 100, 0)),
    "paid": ([A, A.status("Confirmed"), A.status("MoneyReceived"), A.paid()], (1, 0, 100, 100)),
    "deal cancelled": ([A, A.cancelled()], (0, 1, 0, 0)),
    "another reason": ([A, A.cancelled(reason="Recalculated")], (1, 0, 0, 0)),
    "no reason": ([A, A.cancelled(reason=None)], (1, 0, 0, 0)),
    "paid alone": ([A.paid()], (0, 0, 0, 100)),
    "cancelled alone": ([A.cancelled(), created(50)], (1, 1, 50, 0)),
    "cancelled for more": ([A, A.cancelled(150), created(200)], (1, 1, 200, 0)),
    "cancelled for less": ([A, A.cancelled(40, reason="Recalculated")], (1, 0, 60, 0)),
    "paid and cancelled": ([A, A.paid(), A.cancelled()], (0, 1, 0, 100)),
    "tenths": ([created("0.1"), created("0.2")], (2, 0, Decimal("0.3"), 0)),
    "two currencies": ([A, created(7, "USD", MARCH)], (1, 0, 100, 0)),
    "47 digits": (
        [created(LARGEST), created(LARGEST)],
        (2, 0, Decimal("1" + "9" * 18 + "." + "9" * 27 + "8"), 0),
    ),
}


def sift(*events):
    return Accruals().sift(facts_of(events))


def anomalies(events):
    """As they are reported when the events come one by one, which must be as in one batch."""

    def reported(sifted):
        return [name for name, mask in sifted.entries.anomalies.items() for _ in range(mask.sum())]

    accruals = Accruals()
    singly = [name for event in events for name in reported(accruals.sift(facts_of([event])))]
    assert singly == reported(sift(*events))
    return singly


@pytest.mark.parametrize(("events", "counters"), TABLE.values(), ids=TABLE)
def test_line_holds_in_every_order_and_with_any_message_repeated(events, counters):
    for repeated in [[], *([event] for event in events)]:
        for order in permutations(events + repeated):
            assert rows_of(order)[A.row].counters == counters


def test_neutral_facts_make_no_row():
    assert rows_of([A.status("Confirmed"), A.status("MoneyReceived")]) == {}


def test_activity_spans_all_deals_even_cancelled_ones():
    late = created(at=MARCH)
    for order in permutations([A, created(at=FEBRUARY), late, late.cancelled()]):
        row = rows_of(order)[A.row]
        assert row.first_activity == datetime.fromisoformat(JANUARY)
        assert row.last_activity == datetime.fromisoformat(MARCH)


@pytest.mark.parametrize(
    ("events", "currency"),
    [
        ([A, created(1, "USD", MARCH), created(1, "USD", MARCH)], "USD"),
        ([created(1, "EUR", MARCH), A], "RUB"),
        ([created(1, "EUR"), A], "EUR"),
        ([A.paid(), created(1, "EUR").paid()], "EUR"),
        ([A, created(1, "EUR").paid()], "RUB"),
    ],
)
def test_row_shows_the_currency_with_most_creations_then_earliest_then_smallest(events, currency):
    assert {rows_of(order)[A.row].currency for order in permutations(events)} == {currency}


@pytest.mark.parametrize("elsewhere", [{"tenant": uuid4()}, {"currency": "USD"}])
def test_cancellation_naming_another_row_or_currency_reverses_nothing(elsewhere):
    for order in permutations([A, A.cancelled(**elsewhere)]):
        assert rows_of(order)[A.row].counters == (1, 0, 100, 0)
        assert anomalies(order) == [CANCELLED_ELSEWHERE]


def test_paid_and_cancelled_is_reported_once_in_any_order():
    for order in permutations([A, A.paid(), A.cancelled(), A.paid()]):
        assert anomalies(order) == [PAID_AND_CANCELLED]


@pytest.mark.parametrize(
    ("first", "other_terms"),
    [
        (A, {"agent": uuid4()}),
        (A, {"tenant": uuid4()}),
        (A, {"currency": "USD"}),
        (A, {"amount": "100.0000000000000000000000000001"}),
        (A, {"completed_at": MARCH}),
        (A.cancelled(), {"reason": None}),
        (A.status("Confirmed"), {"amount": 1}),
    ],
)
def test_duplicate_in_other_terms_is_a_conflict_and_loses(first, other_terms):
    second = first.but(**other_terms)
    assert sift(first, second).conflicts.tolist() == [False, True]
    assert rows_of([first, second]) == rows_of([first])


@pytest.mark.parametrize(
    ("first", "same_terms"),
    [
        (A, {"amount": "100.00"}),
        (A, {"currency": "rub"}),
        (A, {"completed_at": "2026-01-15T09:00:00.1234567Z"}),
        (A.cancelled(reason="ManualFix"), {"reason": "manual_fix"}),
    ],
)
def test_duplicate_in_another_spelling_is_no_conflict(first, same_terms):
    sifted = sift(first, first.but(**same_terms))
    assert (sifted.duplicates.tolist(), sifted.conflicts.any()) == ([False, True], False)


def test_two_facts_with_one_message_id_both_count():
    assert rows_of([A, created(50).but(message_id=A.message_id)])[A.row].accrued == 150


def test_voided_fact_counts_for_nothing_and_a_replay_cannot_bring_it_back():
    voided, replayed = batch.objects(facts_of([A, A]))
    voided.voided = True
    sifted = Accruals().sift(batch.of([voided, replayed]))
    assert (sifted.duplicates.tolist(), sifted.conflicts.any()) == ([False, True], False)
    assert not any(adds.any() for adds in sifted.entries.adds.values())


def test_voided_fact_is_neither_reversed_nor_part_of_an_anomaly():
    creation, payment, cancellation = batch.objects(facts_of([A, A.paid(), A.cancelled()]))
    creation.voided = payment.voided = True
    for order in permutations([creation, payment, cancellation]):
        [line] = folding.totals(order)
        assert (line.deals_won_count, line.deals_lost_count, line.facts) == (0, 1, 1)
        assert (line.commission_accrued_total, line.commission_paid_total) == (0, 0)
        assert (line.anomalies, line.awaiting_creation, line.first_activity_at) == (0, 0, None)


def test_canceled_is_a_spelling_of_cancelled_in_statuses_and_reasons():
    american = A.cancelled().but(kind="Canceled", reason="DealCanceled")
    assert rows_of([A, american])[A.row].counters == (0, 1, 0, 0)


def test_totals_keep_the_decimal_places_of_their_amounts():
    assert str(rows_of([created("1500.50"), created(7)])[A.row].accrued) == "1507.50"

from decimal import Decimal

import pytest

from dataflow.domain.contract import Contract, event_for
from dataflow.domain.limits import Limits
from tests.domain.reading import read
from tests.domain.test_invalid_forms import reason
from tests.support.events import created

LIMITED = Contract(limits=Limits({"RUB": Decimal(50_000_000), "USD": Decimal("500.5")}))
SENT = {"OccurredAt": "2020-03-01T00:00:00Z"}


@pytest.mark.parametrize(
    ("at", "sent", "problem"),
    [
        ("1999-12-31T23:59:59.999999Z", SENT, "too-early"),
        ("1900-01-01T00:00:00Z", {}, "too-early"),
        ("2021-03-02T00:00:01Z", SENT, "too-late"),
        ("2999-01-01T00:00:00Z", {}, "too-late"),
    ],
)
def test_implausible_completion_is_invalid_by_default(at, sent, problem):
    assert reason(created(at=at).value(**sent)) == f"DealCompletedAt.{problem}"


@pytest.mark.parametrize("at", ["2000-01-01T00:00:00Z", "2021-03-01T00:00:00Z"])
def test_completion_at_the_edge_of_the_range_is_valid(at):
    assert read(created(at=at).value(**SENT)).kind == "Created"


@pytest.mark.parametrize(
    ("amount", "currency"),
    [("50000000." + "0" * 27 + "1", "rub"), ("150000000000", "RUB"), ("500.51", "USD")],
)
def test_amount_over_its_currencys_limit_is_invalid(amount, currency):
    deal = created(amount, currency)
    for event in (deal, deal.paid()):
        assert reason(event.value(), contract=LIMITED) == "CommissionAmount.Value.over-limit"


@pytest.mark.parametrize(
    ("amount", "currency"), [("50000000.00", "RUB"), ("499.99", "USD"), ("9" * 18, "EUR")]
)
def test_amount_within_its_limit_or_with_none_is_valid(amount, currency):
    assert read(created(amount, currency).value(), contract=LIMITED).amount == Decimal(amount)


def test_waiver_holds_only_on_the_corrected_topic():
    fact = read(created(10**12, at="2999-01-01T00:00:00Z").value(), contract=Contract(limits=None))
    waived = event_for(fact, waived=True)
    assert read(waived, contract=LIMITED) == fact
    assert reason(waived, contract=LIMITED, carries="creations") == "DealCompletedAt.too-late"
    assert reason(event_for(fact), contract=LIMITED) == "DealCompletedAt.too-late"

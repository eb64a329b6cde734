from decimal import Decimal
from math import log
from random import Random

import pytest

from bench.correction.suspects import measure
from dataflow.correction.rules.levels import MIN_HISTORY, Levels, about
from dataflow.domain.facts import Fact

AGENCIES = [f"agency {number}" for number in range(20)]


def judge(levels, amount, tenant=AGENCIES[0], kind="Created", created=None, currency="RUB"):
    return levels.judge(Fact("a", kind, "agent", tenant, currency, Decimal(amount)), created)


@pytest.fixture
def levels():
    """Amounts are about 1,000 everywhere."""
    levels, random = Levels(), Random(0)
    for tenant in AGENCIES * 100:
        judge(levels, random.lognormvariate(log(1000), 0.5), tenant)
    levels.summarise()
    return levels


def confirm(levels, tenants):
    for tenant in tenants:
        levels.learn("RUB", tenant, log(100_000))
    levels.summarise()


def test_most_amounts_that_are_100_times_off_are_caught_with_few_false_alarms():
    n = measure(seed=7, accruals=60_000)
    assert n["caught"] >= 0.95 * n["wrong"] > 0
    assert n["false alarms"] <= 2 * n["sound"] / 10_000


def test_nothing_is_suspect_in_a_currency_with_too_little_history(levels):
    for _ in range(MIN_HISTORY - 2):
        judge(levels, 10, currency="USD")
    assert judge(levels, 10**9, currency="USD") is None
    assert judge(levels, 10**9)


def test_a_flood_never_becomes_the_usual_by_itself(levels):
    assert all(judge(levels, 100_000) for _ in range(1_000))
    assert judge(levels, 1_000) is None


def test_a_level_confirmed_at_one_agency_is_usual_only_there_and_until_that_is_undone(levels):
    confirm(levels, AGENCIES[:1] * 3)
    assert (judge(levels, 120_000), judge(levels, 1_000)) == (None, None)
    assert judge(levels, 120_000, AGENCIES[1])
    assert judge(levels, 10**7)
    levels.forget("RUB", AGENCIES[0], log(100_000))
    levels.summarise()
    assert judge(levels, 120_000)


def test_a_level_confirmed_at_many_agencies_is_usual_in_the_currency(levels):
    confirm(levels, AGENCIES[:2])
    assert judge(levels, 120_000, AGENCIES[9])
    confirm(levels, AGENCIES[2:3])
    assert judge(levels, 120_000, AGENCIES[9]) is None


def test_a_payment_is_compared_with_its_accrual_unless_that_is_itself_suspect(levels):
    assert "creation" in str(judge(levels, 3_000, kind="Paid", created=Decimal(300)))
    assert judge(levels, 30, kind="Paid", created=Decimal(300)) is None
    assert judge(levels, 1_000, kind="Paid", created=Decimal(100_000)) is None
    assert judge(levels, 100_000, kind="Paid", created=Decimal(100_000))
    assert judge(levels, 0, kind="Cancelled", created=Decimal(300)) is None


def test_a_factor_is_put_roughly():
    said = [about(log(factor)) for factor in (87, 1 / 130, 31)]
    assert said == ["about 100 times", "about 1/100 of", "about 30 times"]

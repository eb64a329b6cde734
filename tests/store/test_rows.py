"""Totals on their way to PostgreSQL, which they take as binary columns."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import UUID, uuid4

from dataflow.domain.lines import Lines
from dataflow.domain.totals import Totals
from dataflow.store import rows
from tests.support.events import created
from tests.support.reference import fold
from tests.support.steps import Steps

LARGEST = Decimal("9" * 18 + "." + "9" * 28)


def test_totals_come_back_as_they_were_written(database):
    steps, key = Steps(database, []), (str(uuid4()), str(uuid4()))
    first, last = datetime(1, 1, 2, tzinfo=UTC), datetime(9999, 12, 31, 0, 0, 0, 1, tzinfo=UTC)
    written = [
        Totals(*key, "RUB", 2**40, 0, Decimal("1500.50"), LARGEST, 9, 5, -1, 2, first, last, True),
        Totals(*key, "₽", commission_accrued_total=Decimal("1e-28"), facts=1),
        Totals(*key, str(uuid4()), commission_paid_total=Decimal(10**27), facts=1),
    ]

    for part in Lines.of(written).whole_rows():
        rows.Table(shadow=True, guid_currencies=False).write(steps.session, part)

    assert sorted(map(repr, rows.totals_of(steps.session, [key]))) == sorted(map(repr, written))


def test_sums_carry_and_borrow_across_every_digit(database):
    deals = [created(LARGEST) for _ in range(150)]
    log = [*deals, deals[0].cancelled(Decimal("1e-28")), deals[1].cancelled(Decimal("0.5"))]
    steps = Steps(database, log)
    steps.drain()

    steps.drain(steps.read(len(log)))

    assert database.rows() == fold(log)


def test_no_row_is_parted_from_its_other_currencies():
    keys = [
        (str(UUID(int=number << shift)), str(uuid4())) for number in (1, 2) for shift in (0, 99)
    ]
    totals = [Totals(*key, code, facts=1) for code in ("USD", "EUR") for key in keys]

    parts = list(Lines.of(totals).whole_rows(at_once=3))

    assert [len(part.shown) for part in parts] == [6, 2]
    shown = [line for lines, is_shown in parts for line in lines.at(is_shown).totals()]
    assert [(line.key, line.currency_id) for line in shown] == [(k, "EUR") for k in sorted(keys)]

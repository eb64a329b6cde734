"""The pages and the writer on a real database, against the reference fold."""

from contextlib import suppress
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from dataflow.admin.reports.verification import Tally, differences
from dataflow.errors import Unavailable
from dataflow.store.connection import session
from tests.support import reference
from tests.support.events import FEBRUARY, JANUARY, MARCH, created
from tests.support.steps import Steps


def history(random):
    """Messages in any order, some repeated, for a few rows that they fight over."""

    def terms():
        return {
            "agent": UUID(int=random.randint(1, 3)),
            "tenant": UUID(int=random.randint(1, 2)),
            "currency": random.choice(["RUB", "RUB", "USD"]),
            "amount": Decimal(f"{random.randrange(10**17)}e-{random.choice([0, 2, 28])}"),
        }

    events = []
    for number in range(1, 60):
        deal = created(at=random.choice([JANUARY, FEBRUARY, MARCH]), accrual=UUID(int=number))
        deal = deal.but(**terms())
        reason = random.choice(["DealCancelled", "Recalculated", None])
        for event in (deal, deal.status("Confirmed"), deal.paid(), deal.cancelled(reason=reason)):
            if random.random() < 0.2:
                event = event.but(**dict([random.choice(list(terms().items()))]))
            events += [event] * random.choice([0, 1, 1, 1, 2, 3])
    random.shuffle(events)
    return events


@pytest.mark.parametrize("seed", range(12))
def test_any_order_batches_forgetting_and_failed_commits_give_the_reference_rows(seed, database):
    random = Random(seed)
    kept = random.choice([0, 5, 1_000])
    steps = Steps(database, history(random), workers=random.randint(1, 3), kept_in_memory=kept)
    steps.drain()
    lose_session = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE datname = current_database() AND pid = %s"""

    while sum(database.positions().values()) < len(steps.log):
        items = [item for _ in range(3) for item in steps.read(random.randint(1, 15))]
        if random.random() < 0.15:
            database.execute(lose_session, steps.lease.session().info.backend_pid)
            with suppress(Unavailable):
                steps.commit(items)
            items = []
        steps.drain(items)
        for page in steps.dedup + steps.fold:
            page.snapshot()

    assert database.rows() == reference.fold(steps.log)
    with session(steps.run.settings) as connection:
        assert list(differences(connection, Tally())) == []

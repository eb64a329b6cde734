"""Dedup and the fold, in Bytewax with its real recovery store, against the reference fold."""

from datetime import timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

import bytewax.operators as op
import pytest
from bytewax import testing
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir

from dataflow.operators.dedup import dedup
from dataflow.operators.fold import fold
from dataflow.worker.items import Facts
from tests.domain.reading import comparable, facts_of
from tests.support import reference
from tests.support.events import FEBRUARY, JANUARY, MARCH, created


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


def batches(random, events):
    cuts = sorted(random.sample(range(1, len(events)), random.randint(1, 25)))
    return [Facts(facts_of(events[a:b])) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]


@pytest.mark.parametrize("seed", range(30))
def test_any_order_repeats_batches_and_crashes_give_the_reference_rows(seed, tmp_path):
    random = Random(seed)
    events = history(random)
    items, crashes = batches(random, events), random.randint(1, 3)
    for _ in range(crashes):
        items.insert(random.randint(0, len(items)), testing.TestingSource.ABORT())

    written = []
    flow = Dataflow("history")
    changes, _ = dedup("dedup", op.input("facts", flow, testing.TestingSource(items)))
    op.output("rows", fold("fold", changes), testing.TestingSink(written))
    init_db_dir(tmp_path, 1)
    epoch = timedelta(milliseconds=random.choice([0, 0, 3]))
    for _ in range(crashes + 1):
        testing.run_main(flow, epoch_interval=epoch, recovery_config=RecoveryConfig(tmp_path))

    table = {key: row for folded in written for key, row in folded.rows.items()}
    assert comparable(table) == reference.fold(events)

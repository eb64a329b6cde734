from collections import Counter
from hashlib import sha256
from uuid import UUID

import pytest

from dataflow.errors import BadState
from dataflow.operators.dedup import DedupPage
from dataflow.operators.fold import FoldPage
from dataflow.operators.pages import pages_of
from dataflow.worker import snapshots
from dataflow.worker.items import Stamp, Stated
from tests.domain.reading import facts_of
from tests.support.events import created
from tests.support.reference import fold
from tests.support.steps import Steps

DEAL = created("1500.50", accrual=UUID(int=1))
LOG = [DEAL, created(7, "USD", accrual=UUID(int=2)).cancelled(), DEAL.paid(), DEAL.cancelled(40)]


def stopped_after(database, count):
    """The snapshots of a run's pages and sink, at its clean stop."""
    steps = Steps(database, LOG)
    steps.drain()
    steps.drain(steps.read(count))
    run = steps.run
    number = database.value("SELECT commit_number FROM rewards.agent_performance_runs")
    sink = snapshots.SinkSnapshot(run.id, number, run.generation.number, 1)
    steps.lease.close()
    return steps.dedup[0].snapshot(), steps.fold[0].snapshot(), sink


def resumed(database, dedup, rows, sink, **options):
    steps = Steps(database, LOG, resumed=True, **options)
    steps.dedup[0], steps.fold[0] = DedupPage(steps.run, dedup), FoldPage(steps.run, rows)
    steps.writer.resume_from(sink)
    steps.drain()
    return steps


def test_pages_of_a_clean_stop_go_on_with_no_look_up(database):
    steps = resumed(database, *stopped_after(database, 2))
    steps.dedup[0].ask = steps.fold[0].ask = lambda query: pytest.fail("it asked")

    steps.drain(steps.read(2))

    assert database.rows() == fold(LOG)


def test_pages_that_the_ledger_has_moved_past_are_not_trusted(database):
    old = stopped_after(database, 2)
    later = resumed(database, *old)
    later.drain(later.read(1))
    later.lease.close()

    steps = resumed(database, *old)
    steps.drain(steps.read(1))

    assert database.rows() == fold(LOG)


def test_long_look_up_finds_every_accrual(database):
    deals = [created() for _ in range(1_501)]
    log = [*deals, *(deal.cancelled() for deal in deals)]
    first = Steps(database, deals)
    first.drain()
    first.drain(first.read(len(deals)))
    first.lease.close()

    steps = Steps(database, log, resumed=True)
    steps.drain()
    steps.drain(steps.read(len(deals)))

    assert database.rows() == fold(log)


def test_page_forgets_nothing_during_a_first_load_and_all_afterwards(database):
    steps = Steps(database, LOG, kept_in_memory=0)
    steps.drain()
    [page] = steps.dedup

    steps.drain(steps.read(len(LOG)))
    assert len(page.snapshot()) < 20
    assert len(page) == 2

    steps.log = [*LOG, DEAL]
    steps.drain(steps.read(1))
    page.snapshot()
    assert len(page) == 0


def test_batch_of_a_past_generation_changes_no_page(database):
    [page] = Steps(database, []).dedup
    now, past = Stamp(2, "", 1, first_load=True), Stamp(1, "", 1, first_load=True)
    page.on_batch([Stated(now, facts_of(LOG[:1]))])

    assert page.on_batch([Stated(past, facts_of(LOG[1:]))])[0] == []
    assert len(page) == 1


def test_any_flipped_bit_is_noticed_and_the_format_changes_only_with_its_version(database):
    saved = [
        snapshots.unseal(each, snapshots.PageSnapshot) for each in stopped_after(database, 4)[:2]
    ]
    sealed = snapshots.seal(saved[0])
    for at in range(len(sealed)):
        flipped = sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]
        with pytest.raises(BadState):
            snapshots.unseal(flipped, snapshots.PageSnapshot)

    digest = sha256(b"".join(each.records for each in saved)).hexdigest()[:12]
    assert (snapshots.VERSION, digest) == (2, "8b39441810e5")


@pytest.mark.parametrize("shift", [0, 64, 112], ids=["tail", "middle", "head"])
@pytest.mark.parametrize("pages", [2, 3, 16])
def test_sequential_guids_spread_over_the_pages(shift, pages):
    facts = facts_of([created(accrual=UUID(int=number << shift)) for number in range(1, 2_001)])
    sizes = Counter({page: mask.sum() for page, mask in pages_of(facts, ["accrual_id"], pages)})
    assert sizes.total() == len(facts)
    assert max(sizes.values()) < 1.5 * len(facts) / pages

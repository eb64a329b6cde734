from collections import Counter
from hashlib import sha256
from uuid import UUID

import pytest

from dataflow.domain.accruals import Accruals
from dataflow.domain.rows import Rows
from dataflow.errors import BadState
from dataflow.operators.dedup import _by_accrual
from dataflow.operators.fold import _by_row
from dataflow.operators.pages import PAGES
from dataflow.worker import snapshots
from dataflow.worker.items import Changes, Facts
from tests.domain.reading import facts_of
from tests.support.events import created

DEAL = created("1500.50", accrual=UUID(int=1))


def state():
    accruals, rows = Accruals(), Rows()
    other = created(7, "USD", accrual=UUID(int=2))
    rows.fold(accruals.sift(facts_of([DEAL, DEAL.paid(), other.cancelled()])).changes)
    return accruals, rows


def test_state_comes_back_as_it_was():
    for page in state():
        assert snapshots.unseal(snapshots.seal(page), type(page)) == page


def test_restored_rows_go_on_counting_in_each_currency():
    rows = snapshots.unseal(snapshots.seal(state()[1]), Rows)
    dollars = facts_of([created(3, "USD", accrual=UUID(int=number)) for number in (3, 4)])
    (row,) = rows.fold([(fact, None) for fact in dollars]).rows.values()
    assert (row.currency_id, row.deals_won_count, row.deals_lost_count) == ("USD", 2, 1)


def test_any_flipped_bit_is_noticed():
    sealed = snapshots.seal(state()[0])
    for at in range(len(sealed)):
        with pytest.raises(BadState):
            snapshots.unseal(sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :], Accruals)


def test_format_does_not_change_without_its_version():
    (fact,) = facts_of([DEAL])
    pages = _by_accrual([Facts([fact])])[0][0], _by_row([Changes([(fact, None)])])[0][0]
    digest = sha256(b"".join(map(snapshots.seal, state()))).hexdigest()[:12]
    assert (snapshots.VERSION, pages, digest) == (1, ("5", "13"), "f50bd7954540")


@pytest.mark.parametrize("shift", [0, 64, 112], ids=["tail", "middle", "head"])
def test_sequential_guids_spread_over_the_pages(shift):
    deals = [created(accrual=UUID(int=number << shift)) for number in range(1, 5_121)]
    sizes = Counter({page: len(part.facts) for page, part in _by_accrual([Facts(facts_of(deals))])})
    assert len(sizes) > 0.95 * len(PAGES)
    assert max(sizes.values()) < 3 * len(deals) / len(PAGES)

import pickle

from dataflow.domain.accruals import Accruals
from dataflow.domain.rows import Rows
from dataflow.worker.bytewax_compat import handover
from dataflow.worker.items import Changes, Facts, Report, Uncounted
from tests.domain.reading import facts_of
from tests.support.events import MARCH, created


def test_batches_cross_between_processes_unchanged():
    deal = created("9" * 18 + "." + "9" * 28)
    facts = facts_of([deal, deal.cancelled("1e-28"), created(7, "USD", MARCH)])
    changes, rows = Accruals().sift(facts).changes, Rows()
    folded = rows.fold(changes)
    handover.use_msgpack()

    for item in (
        Facts(facts),
        Changes(changes),
        Uncounted(facts),
        folded,
        Report(folded.rows, 3, 3),
    ):
        assert pickle.loads(pickle.dumps(item)) == item

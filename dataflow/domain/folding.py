"""The worker's rules for those who hold facts as objects: previews, amendments and explanations."""

from collections.abc import Sequence

from dataflow.domain import batch
from dataflow.domain.accruals import Accruals
from dataflow.domain.facts import COUNTED_KINDS, Fact
from dataflow.domain.rows import Rows
from dataflow.domain.totals import Totals


def totals(facts: Sequence[Fact]) -> list[Totals]:
    """`facts` are distinct, and are all that their accruals have."""
    rows = Rows()
    if facts:
        rows.add(Accruals().sift(batch.of(facts)).entries)
    return rows.lines().totals()


def anomalies(facts: Sequence[Fact]) -> list[tuple[str, str]]:
    """Each accrual whose facts don't fit together, with the name of the anomaly."""
    counted = [fact for fact in facts if fact.kind in COUNTED_KINDS and not fact.voided]
    odd = Accruals().sift(batch.of(counted)).entries.anomalies if counted else {}
    return [(counted[at].accrual_id, name) for name in odd for at in odd[name].nonzero()[0]]

"""What is odd in the ledger. A full count reads all of it, so each count builds on the last."""

from msgspec import Struct

from dataflow.domain.facts import COUNTED_KINDS
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import queries


class Findings(Struct):
    anomalies: int  # accruals both paid and cancelled, or cancelled in another row or currency
    currency_clashes: int  # rows with facts in more than one currency
    awaiting_creation: int  # payments and cancellations of accruals with no Created fact


def findings(connection: Connection) -> Findings:
    """Reads the facts committed since the last call, or all of them after an amendment.

    It saves its counts for the next call, if this role may.
    """
    with snapshot(connection), connection.unhurried():
        queries.allow_memory(connection)
        run = runs.latest(connection)
        now = run.commit_number if run else 0
        amendment = queries.last_amendment(connection)
        saved = queries.saved_findings(connection, amendment=amendment)
        since, anomalies, awaiting, clashing = saved or (0, 0, 0, [])
        if since == now:
            return Findings(anomalies, len(clashing), awaiting)

        span = {"since": since, "kinds": list(COUNTED_KINDS)}
        for commit, sign in ((now, 1), (since, -1)) if since else ((now, 1),):
            odd, waiting = queries.count_odd_accruals(connection, **span, until=commit)
            anomalies, awaiting = anomalies + sign * odd, awaiting + sign * waiting
        clashing = sorted({*clashing, *queries.clashing_rows(connection, **span)})

    if queries.may_save_findings(connection):
        queries.save_findings(
            connection,
            commit_number=now,
            amendment=amendment,
            anomalies=anomalies,
            awaiting=awaiting,
            clashing=clashing,
        )
    return Findings(anomalies, len(clashing), awaiting)

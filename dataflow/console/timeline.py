"""Accrued and paid, day by day. The first count reads the whole ledger; later ones, what is new."""

from datetime import UTC, date, datetime
from decimal import Decimal, localcontext

from msgspec import Struct

from dataflow.domain.facts import EXACT
from dataflow.store import amendments, ledger, runs, whole_ledger
from dataflow.store.connection import Connection, snapshot

Days = dict[date | None, tuple[Decimal, Decimal]]  # accrued and paid; under None, the undated


class Timeline(Struct, frozen=True):
    commit_number: int = 0
    amendment: int = 0
    currencies: dict[str, Days] = {}


def advanced(connection: Connection, known: Timeline) -> Timeline:
    """A new timeline, as of the latest commit. Days are in UTC."""
    with snapshot(connection), connection.unhurried():
        run = runs.latest(connection)
        if run is None:
            return Timeline()
        amendment = amendments.latest(connection)
        if amendment != known.amendment or run.commit_number < known.commit_number:
            known = Timeline(amendment=amendment)
        if run.commit_number == known.commit_number:
            return known
        # A first load has no indexes yet, and is about to need the table's lock to build them.
        if not ledger.has_indexes(connection):
            return Timeline()
        steps = whole_ledger.days(connection, since=known.commit_number)

    currencies = {currency: days.copy() for currency, days in known.currencies.items()}
    with localcontext(EXACT):
        for step in steps:
            day = step.day and min(step.day, datetime.now(UTC).date())
            days = currencies.setdefault(step.currency_id, {})
            accrued, paid = days.get(day, (0, 0))
            days[day] = accrued + step.accrued, paid + step.paid
            if not any(days[day]):
                del days[day]
    return Timeline(run.commit_number, amendment, currencies)

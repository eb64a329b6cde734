"""Accrued and paid, day by day. The first count reads the whole ledger; later ones, what is new."""

from datetime import date
from decimal import Decimal, localcontext

from msgspec import Struct

from dataflow.domain.facts import EXACT
from dataflow.store import amendments, explanations, runs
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
        if (steps := explanations.daily_totals(connection, known.commit_number)) is None:
            return Timeline()

    currencies = {currency: days.copy() for currency, days in known.currencies.items()}
    with localcontext(EXACT):
        for step in steps:
            days = currencies.setdefault(step.currency_id, {})
            accrued, paid = days.get(step.day, (0, 0))
            days[step.day] = accrued + step.accrued, paid + step.paid
    return Timeline(run.commit_number, amendment, currencies)

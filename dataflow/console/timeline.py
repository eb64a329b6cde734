"""Accrued and paid, day by day. The first count reads the whole ledger; later ones, what is new."""

from datetime import date
from decimal import Decimal, localcontext

from msgspec import Struct

from dataflow.domain.facts import EXACT
from dataflow.store import runs
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import queries

Days = dict[date, tuple[Decimal, Decimal]]  # accrued, paid


class Timeline(Struct, frozen=True):
    commit_number: int = 0
    amendment: int = 0
    currencies: dict[str, Days] = {}


def advanced(connection: Connection, known: Timeline) -> Timeline:
    """A new timeline, as of the latest commit. Days are in UTC."""
    with snapshot(connection), connection.unhurried():
        run = runs.latest(connection)
        # A first load has no indexes yet, and is about to need the table's lock to build them.
        if run is None or not queries.has_indexes(connection):
            return Timeline()
        amendment = queries.last_amendment(connection)
        if amendment != known.amendment or run.commit_number < known.commit_number:
            known = Timeline(amendment=amendment)
        if run.commit_number == known.commit_number:
            return known
        queries.allow_memory(connection)
        steps = list(queries.daily_totals(connection, since=known.commit_number))

    currencies = {currency: days.copy() for currency, days in known.currencies.items()}
    with localcontext(EXACT):
        for currency, day, accrued, paid in steps:
            days = currencies.setdefault(currency, {})
            before = days.get(day, (0, 0))
            days[day] = before[0] + accrued, before[1] + paid
    return Timeline(run.commit_number, amendment, currencies)

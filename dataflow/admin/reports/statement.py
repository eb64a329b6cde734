"""Any period, as it is known or as it was known: balances, rankings, and what has changed."""

from collections.abc import Iterator
from datetime import datetime
from typing import Final

from msgspec import Struct, structs

from dataflow.domain.periods import BadPeriod, Period
from dataflow.domain.totals import COUNTERS
from dataflow.store import entries, ledger, periods, schema
from dataflow.store.connection import Connection, snapshot
from dataflow.store.entries import EVERYONE, Scope
from dataflow.store.periods import Balance, Change, Question, Ranked

PARTS: Final = ("opening", "change", "closing", "undated")
COLUMNS: Final = (
    *("agent_user_id", "tenant_id", "currency_id", "set_aside"),
    *(f"{part}_{name}" for part in PARTS for name in COUNTERS),
    *("since", "until", "time_zone", "known_at"),
)
CHANGE_COLUMNS: Final = (
    *("recorded_at", "cause", "agent_user_id", "tenant_id", "currency_id", "accrual_id", "kind"),
    *("at", *COUNTERS, "detail"),
)


class Answer(Struct):
    period: Period
    known_at: datetime | None  # asking for this moment gives the same answer again
    shadow: bool  # the table isn't ours yet, so it may say otherwise


class Report(Answer):
    rows: list[Balance]
    set_aside: list[Balance]  # in a currency that their row doesn't show

    def of_agent(self, agent: str) -> "Report":
        rows, aside = (
            [r for r in rows if r.agent_user_id == agent] for rows in (self.rows, self.set_aside)
        )
        return structs.replace(self, rows=rows, set_aside=aside)

    def lines(self) -> Iterator[tuple[object, ...]]:
        """In COLUMNS."""
        about = (*structs.astuple(self.period)[1:], self.period.time_zone, self.known_at)
        for aside, balances in ((False, self.rows), (True, self.set_aside)):
            for row in balances:
                sums = (each for part in PARTS for each in structs.astuple(getattr(row, part)))
                yield row.agent_user_id, row.tenant_id, row.currency_id, aside, *sums, *about


class Ranking(Answer):
    agents: list[Ranked]


class Changes(Answer):
    changed_since: datetime
    changes: list[Change]

    def lines(self) -> Iterator[tuple[object, ...]]:
        """In CHANGE_COLUMNS."""
        return (tuple(getattr(each, name) for name in CHANGE_COLUMNS) for each in self.changes)


def report(
    connection: Connection,
    period: Period,
    scope: Scope = EVERYONE,
    known_at: datetime | None = None,
) -> Report:
    """Here and below, a time that we can't speak of raises BadPeriod."""
    known = entries.version_at(connection, known_at) if known_at else None
    with snapshot(connection):
        found = Report(*_about(connection, period, known_at), [], [])
        aside = periods.set_aside(connection, scope, known)
        for row in periods.balances(connection, Question(period, scope, known)):
            is_aside = (row.agent_user_id, row.tenant_id, row.currency_id) in aside
            (found.set_aside if is_aside else found.rows).append(row)
    return found


def ranking(
    connection: Connection,
    period: Period,
    by: str,
    *,
    tenant: str | None = None,
    currency: str | None = None,
    known_at: datetime | None = None,
    skip: int = 0,
    limit: int,
) -> Ranking:
    """Of the agents who have entries in the period. Each currency has its own."""
    known = entries.version_at(connection, known_at) if known_at else None
    question = Question(period, Scope(tenant=tenant), known)
    with snapshot(connection):
        best = periods.ranking(connection, question, by, currency=currency, skip=skip, limit=limit)
        return Ranking(*_about(connection, period, known_at), best)


def changes(connection: Connection, period: Period, scope: Scope, since: datetime) -> Changes:
    """They add up to the difference between the period's change then and now."""
    known = entries.version_at(connection, since)
    with snapshot(connection), connection.unhurried():
        if not ledger.has_indexes(connection):
            raise BadPeriod("Changes can be listed once the worker's first load has ended.")
        found = periods.changes(connection, period, scope, known)
        return Changes(*_about(connection, period, None), since, found)


def _about(
    connection: Connection, period: Period, known_at: datetime | None
) -> tuple[Period, datetime | None, bool]:
    # Not the clock's time: a transaction that we can't see yet may bear an earlier one.
    return period, known_at or entries.latest(connection).at, schema.is_shadow(connection)

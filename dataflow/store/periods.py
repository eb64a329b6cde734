"""Entries summed over a period. Each function needs a snapshot."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from dataflow.domain import counters
from dataflow.domain.facts import ACCOUNT, IMPORT_PREFIX, REPAIR_PREFIX
from dataflow.domain.periods import Period, Sums
from dataflow.domain.totals import COUNTERS, SUMS, Totals
from dataflow.store import entries
from dataflow.store.connection import Connection
from dataflow.store.entries import EVERYONE, SCOPE, Entry, Scope, Version, fetch, fill
from dataflow.store.sql import as_json, queries

Account = tuple[str, str, str]  # agent, tenant, currency

_account = attrgetter(*ACCOUNT)
_COUNTED: str = queries.is_counted.sql
_SUMS = ", ".join(
    f"sum({name}){'::bigint' if SUMS[column] is int else ''} AS {name}"
    for name, column in COUNTERS.items()
)


class Question(NamedTuple):
    period: Period
    scope: Scope = EVERYONE
    known: Version | None = None  # None for now


class Balance(Struct, gc=False):
    """`closing` is `opening` and `change` together. What is undated is in none of the three."""

    agent_user_id: str
    tenant_id: str
    currency_id: str
    opening: Sums
    change: Sums
    closing: Sums
    undated: Sums


class Ranked(Struct):
    """An agent's place among those with the same currency, and what the period added."""

    rank: int
    agent_user_id: str
    currency_id: str
    deals_won_count: int
    deals_lost_count: int
    commission_accrued_total: Decimal
    commission_paid_total: Decimal
    tenant_count: int


class Day(Sums, frozen=True, kw_only=True):
    currency_id: str
    day: date | None  # None for what is undated


class Change(Entry, frozen=True, kw_only=True):
    """What an entry has added to its row, or taken from it, since some time."""

    # With "currency" the fact is as it was, but its row has come to show another currency.
    cause: Literal["event", "repair", "import", "amendment", "currency"]
    recorded_at: datetime | None
    detail: str | None


class _Part(Sums, frozen=True, kw_only=True):
    agent_user_id: str
    tenant_id: str
    currency_id: str
    part: str


def balances(connection: Connection, question: Question) -> Iterator[Balance]:
    """Of every account that has entries, set aside or not, in the order of their ids."""
    parts = _ask(connection, queries.balances, _Part, question)
    for account, its_parts in groupby(parts, _account):
        sums = {p.part: Sums(p.won, p.lost, p.accrued, p.paid) for p in its_parts}
        opening, change, undated = (sums.get(n, Sums()) for n in ("opening", "change", "undated"))
        yield Balance(*account, opening, change, Sums.total([opening, change]), undated)


def set_aside(connection: Connection, scope: Scope, known: Version | None = None) -> set[Account]:
    """The accounts that are in another currency than their row shows, or showed."""
    if known is None or known.numbers == entries.latest(connection).numbers:
        return set(connection.execute(fill(queries.accounts_set_aside).encode(), scope._asdict()))
    statement = fill(queries.agents_with_many_currencies).encode()
    agents = [a for (a,) in connection.execute(statement, scope._asdict() | known.numbers)]
    if not agents:
        return set()
    then = fill(queries.account_precedence, entries=entries.of(entries.facts(SCOPE, known)))
    rows = counters.by_row(fetch(connection, then, Totals, agents=agents, tenant=scope.tenant))
    return {_account(line) for currencies in rows.values() for line in currencies[1:]}


def ranking(
    connection: Connection,
    question: Question,
    by: str,
    *,
    currency: str | None = None,
    skip: int = 0,
    limit: int,
) -> list[Ranked]:
    """Places `skip` + 1 to `skip` + `limit` of each currency, by one of COUNTERS."""
    parts = {
        "by": next(name for name in COUNTERS if name == by),
        "as_counters": ", ".join(f"{name} AS {column}" for name, column in COUNTERS.items()),
    }
    aside = as_json(set_aside(connection, question.scope, question.known))
    wanted = {"currency": currency, "skip": skip, "limit": limit, "set_aside": aside}
    return _ask(connection, queries.period_ranking, Ranked, question, parts, **wanted)


def days(connection: Connection, time_zone: str, tenant: str | None = None) -> list[Day]:
    """What each day added to the rows."""
    question = Question(Period(time_zone), Scope(tenant=tenant))
    aside = as_json(set_aside(connection, question.scope))
    return _ask(connection, queries.sums_by_day, Day, question, set_aside=aside)


def unbalanced(connection: Connection, time_zone: str) -> list[Account]:
    """The accounts whose entries don't add up to their totals."""
    found = _ask(connection, queries.unbalanced_accounts, Totals, Question(Period(time_zone)))
    return list(map(_account, found))


def changes(connection: Connection, period: Period, scope: Scope, known: Version) -> list[Change]:
    """All that makes the period's change differ from what it was in that version."""
    now, then = set_aside(connection, scope), set_aside(connection, scope, known)
    switched = entries.facts("agent_user_id = ANY(%(switched)s::uuid[])", known)
    statement = fill(
        queries.period_changes,
        since=entries.since(known),
        then=entries.of(switched),
        is_counted=_COUNTED,
        was_counted=_COUNTED.replace("set_aside", "set_aside_then"),
        sums=_SUMS,
    )
    parameters = _parameters(Question(period, scope)) | known.numbers
    parameters |= {"set_aside": as_json(now), "set_aside_then": as_json(then)}
    parameters |= {"repaired": REPAIR_PREFIX, "imported": IMPORT_PREFIX}
    queries.allow_memory(connection)
    return fetch(
        connection, statement, Change, switched=[a for a, _, _ in now ^ then], **parameters
    )


def latest_facts(
    connection: Connection,
    question: Question,
    *,
    currency: str | None,
    counter: str | None,
    skip: int = 0,
    limit: int | None = None,
) -> list[tuple[str, str]]:
    """The accrual and kind of each. With a counter, only the facts that have changed it."""
    statement = fill(
        queries.latest_facts,
        entries=entries.of("TABLE chosen"),
        counted=f"{counter} <> 0 AND {_COUNTED}" if counter in COUNTERS else "true",
        others=counter not in COUNTERS,
    )
    queries.allow_memory(connection)
    wanted = {"currency": currency, "skip": skip, "limit": limit}
    aside = {"set_aside": as_json(set_aside(connection, question.scope))}
    queries.join_in_bulk(connection)
    found = connection.execute(
        statement.encode(), _parameters(question) | wanted | aside
    ).fetchall()
    queries.join_as_usual(connection)
    return found


def currencies(connection: Connection, tenant: str | None) -> list[str]:
    """Those that some row shows, the commonest first."""
    return [each for (each,) in queries.currencies_shown(connection, tenant=tenant)]


def largest_tenants(connection: Connection, limit: int) -> list[str]:
    return [each for (each,) in queries.largest_tenants(connection, limit=limit)]


def _ask(
    connection: Connection,
    query: Any,
    into: Any,
    question: Question,
    parts: dict[str, str] | None = None,
    **parameters: object,
) -> list[Any]:
    lines = entries.lines(connection, *question)
    within = f"at > '-infinity' AND at >= {lines.since} AND at < {lines.until}"
    statement = fill(
        query,
        in_period="true" if question.period.is_lifetime else within,
        is_counted=_COUNTED,
        sums=_SUMS,
        **lines._asdict(),
        **parts or {},
    )
    queries.allow_memory(connection)
    with connection.unhurried():
        return fetch(connection, statement, into, **_parameters(question), **parameters)


def _parameters(question: Question) -> dict[str, Any]:
    period = question.period
    ends = {"since": period.since, "until": period.until, "zone": period.time_zone}
    return question.scope._asdict() | ends

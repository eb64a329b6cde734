"""Entries: what each fact adds, and when. They are read from the ledger as it is, or as it was.

The worker keeps their sums by day. A reader adds what has changed since, so its answer is exact
however far behind the sums are.
"""

from datetime import datetime
from typing import Any, NamedTuple

from msgspec import Struct

from dataflow.domain.facts import Fact
from dataflow.domain.periods import BadPeriod, Period, Sums
from dataflow.store import ledger, runs
from dataflow.store.connection import Connection
from dataflow.store.sql import by_name, queries, select

SCOPE: str = queries.in_scope.sql
_COLUMNS = ", ".join((*Fact.__struct_fields__, "commit_number"))
_DAY = "coalesce(({} AT TIME ZONE %(zone)s)::date, '-infinity')"


class Scope(NamedTuple):
    """Whose entries. None stands for all."""

    agents: list[str] | None = None
    tenant: str | None = None


EVERYONE = Scope()


class Version(Struct, frozen=True):
    """The ledger as it was after this commit and this amendment."""

    commit_number: int
    amendment: int
    at: datetime | None = None  # a moment at which it was so

    @property
    def numbers(self) -> dict[str, int]:
        return {"commit_number": self.commit_number, "amendment": self.amendment}


class Entry(Sums, frozen=True, kw_only=True):
    agent_user_id: str
    tenant_id: str
    currency_id: str
    accrual_id: str
    kind: str
    at: datetime | None

    @property
    def added(self) -> Sums:
        return Sums.total([self])


class Lines(NamedTuple):
    """SQL for the lines that make up some entries, and for a line's time in their terms."""

    lines: str
    since: str
    until: str
    day: str


def view_sql() -> str:
    return fill(queries.create_entries_view, entries=of(facts("true")))


def of_accruals(connection: Connection, accruals: list[str]) -> list[Entry]:
    """Set-aside ones too."""
    chosen = of(facts("accrual_id = ANY(%(accruals)s::uuid[])"))
    return fetch(connection, chosen, Entry, accruals=accruals)


def latest(connection: Connection) -> Version:
    return select(connection, queries.latest_version, Version)[0]


def version_at(connection: Connection, at: datetime) -> Version:
    """Call it before taking a snapshot. Raises BadPeriod for a time that we can't speak of."""
    upgraded, now = queries.known_span(connection)
    if at > now:
        raise BadPeriod(f"That time is yet to come. Give one up to {now.isoformat()}.")
    if upgraded and at < upgraded:
        raise BadPeriod(
            "The moment of recording isn't known for facts that were stored before the upgrade "
            f"at {upgraded.isoformat()}. Give that time, or a later one."
        )
    last = latest(connection).at
    if last is None or last < at:
        # A transaction may have taken its time before `at`, and be yet to commit. Wait for it.
        runs.lock_ledger(connection)
    return select(connection, queries.version_at, Version, at=at)[0]


def lines(connection: Connection, period: Period, scope: Scope, known: Version | None) -> Lines:
    """The quickest way to sum the entries over this period. Needs a snapshot."""
    now, kept = latest(connection), _kept(connection, period)
    if kept is None or (known and _is_long_ago(connection, scope, known)):
        return Lines(
            _as_lines(of(facts(SCOPE, known)), at="coalesce(at, '-infinity')"),
            "coalesce(%(since)s::timestamptz, '-infinity')",
            "coalesce(%(until)s::timestamptz, 'infinity')",
            _DAY.format("at"),
        )
    parts = [fill(queries.daily_lines)]
    if kept.numbers != (known or now).numbers:
        for version, sign in ((kept, 1), (known or now, -1)):
            if version.numbers != now.numbers:
                parts.append(_as_lines(since(version), count="entries", sign=sign))
    return Lines(
        "\nUNION ALL\n".join(parts),
        _DAY.format("%(since)s::timestamptz"),
        _DAY.format("coalesce(%(until)s::timestamptz, 'infinity')"),
        "at",
    )


def catch_up(connection: Connection, time_zone: str) -> None:
    """Bring the daily sums up to the ledger, in one transaction that holds up no writer."""
    with connection.transaction(), connection.unhurried():
        queries.begin_daily_sums(connection)
        now, kept = latest(connection), _kept(connection, Period(time_zone))
        if (kept and kept.numbers == now.numbers) or not ledger.has_indexes(connection):
            return
        queries.set_daily_state(connection, zone=time_zone, **now.numbers)
        queries.allow_memory(connection)
        if kept is None:
            queries.empty_daily_sums(connection)
        new = _as_lines(since(kept), count="entries") if kept else _as_lines(of(facts("true")))
        statement = fill(queries.add_daily_sums, lines=new)
        connection.execute(statement.encode(), EVERYONE._asdict() | {"zone": time_zone})


def forget_daily_sums(connection: Connection) -> None:
    """Nobody uses them until the worker has made them anew."""
    queries.forget_daily_state(connection)


def facts(chosen: str, known: Version | None = None) -> str:
    """SQL for the facts that meet a condition: now, or in that version of the ledger."""
    if known is None:
        return fill(queries.facts_now, chosen=chosen)
    return fill(queries.facts_then, chosen=chosen, columns=_COLUMNS, **known.numbers)


def of(some_facts: str) -> str:
    """SQL for their entries."""
    return fill(queries.entries_of, facts=some_facts)


def since(known: Version) -> str:
    """SQL for what the entries have gained and lost after that version."""
    return fill(
        queries.entries_since,
        facts_now=facts("accrual_id = changed.id"),
        facts_then=facts("accrual_id = changed.id", known),
        entries_now=of("TABLE now"),
        entries_then=of("TABLE earlier"),
        **known.numbers,
    )


def fill(query: Any, /, **parts: object) -> str:
    return str(query.sql).format(scope=SCOPE, **parts)


def fetch(connection: Connection, statement: str, into: Any, /, **parameters: object) -> list[Any]:
    with connection.cursor(row_factory=by_name(into)) as cursor:
        return cursor.execute(statement.encode(), parameters).fetchall()


def _as_lines(entries: str, *, at: str = _DAY.format("at"), count: str = "1", sign: int = 1) -> str:
    return fill(queries.entries_as_lines, entries=entries, at=at, count=count, sign=sign)


def _is_long_ago(connection: Connection, scope: Scope, known: Version) -> bool:
    statement = fill(queries.is_long_ago, **known.numbers).encode()
    return connection.execute(statement, scope._asdict()).fetchone() == (True,)


def _kept(connection: Connection, period: Period) -> Version | None:
    """The version that the daily sums are of, if they can answer for this period."""
    ends = {"since": period.since, "until": period.until, "zone": period.time_zone}
    found = select(connection, queries.daily_state, Version, **ends)
    # A first load has no indexes, and without them each changed accrual would cost a whole scan.
    return found[0] if found and ledger.has_indexes(connection) else None

"""New facts as the check for suspect amounts reads them, and what that check keeps."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from decimal import Decimal

from msgspec import Struct, structs

from dataflow.domain.facts import COUNTED_KINDS, CREATED, Fact
from dataflow.domain.origin import Origin
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, by_name, queries, select

_FACTS_PER_TURN, _FACTS_AT_ONCE = 50_000, 10_000
_FIRST_PAGES = 4_000  # a first start reads half of these: about the latest 90,000 facts

Window = tuple[str, str, list[float]]  # a currency, a tenant, and logarithms of amounts


class NewFact(Fact, kw_only=True):
    topic: str
    created: Decimal | None  # the amount of its accrual's creation, if in the same currency


class Suspect(Struct):
    """A new case, and what its group and a confirmation need to know of it."""

    identity: str
    reason: str
    cause: str
    origin: Origin
    draft: Struct
    doubts: list[str]
    accrual_id: str
    kind: str
    currency_id: str
    tenant_id: str
    occurred_at: datetime
    log_amount: float | None
    distance: float


class Verdict(Struct):
    currency_id: str
    tenant_id: str
    log_amount: float
    confirmed: bool  # otherwise its confirmation has been undone


class Group(Struct):
    cause: str
    cases: int
    currency_id: str
    distance: float  # the median. The rest is about the cases that are near it
    since: datetime
    agencies: int
    tenant_id: str


def lock_position(connection: Connection) -> tuple[int, int]:
    """The commit up to which facts have been judged, and the version of the windows."""
    if (found := queries.lock_suspect_position(connection)) is None:
        first_page = max(queries.ledger_pages(connection) - _FIRST_PAGES, 0)
        queries.add_suspect_position(connection, page=f"({first_page},0)", whole=not first_page)
        found = queries.lock_suspect_position(connection)
    position, version = found
    return position, version


def next_position(connection: Connection, position: int, commit: int) -> int:
    """Whole commits, with about as many facts as one turn should take."""
    if commit <= position:
        return position
    bounds = {"since": position, "until": commit, "limit": _FACTS_PER_TURN}
    return int(queries.next_suspect_position(connection, **bounds))


def facts_between(connection: Connection, since: int, until: int) -> Iterator[list[NewFact]]:
    """The counted facts of these commits. Needs a transaction."""
    if until <= since:
        return
    wanted = {"since": since, "until": until, "kinds": list(COUNTED_KINDS), "created": CREATED}
    with connection.cursor("new_facts", row_factory=by_name(NewFact)) as cursor:
        cursor.execute(queries.facts_between.sql, wanted)
        while found := cursor.fetchmany(_FACTS_AT_ONCE):
            yield found


def windows(connection: Connection) -> list[Window]:
    return list(queries.amount_windows(connection))


def history(connection: Connection) -> dict[str, int]:
    """How many deals the windows of each currency hold."""
    return dict(queries.amount_history(connection))


def save(connection: Connection, position: int, changed: Sequence[Window]) -> int:
    """Returns the new version."""
    rows = [{"currency_id": c, "tenant_id": t, "log_amounts": values} for c, t, values in changed]
    queries.save_amount_windows(connection, windows=as_json(rows))
    return int(queries.save_suspect_position(connection, position=position))


def file(connection: Connection, new: Sequence[Suspect]) -> None:
    queries.file_suspects(connection, suspects=as_json(list(map(structs.asdict, new))))


def recent_causes(connection: Connection) -> dict[tuple[str, bool], str]:
    """The groups that new suspects join: by currency, and whether their amounts are too high."""
    found = queries.recent_suspect_causes(connection)
    return {(currency, is_high): cause for currency, is_high, cause in found}


def confirmed_creations(connection: Connection, accruals: list[str]) -> set[str]:
    found = queries.confirmed_creations(connection, accruals=accruals, created=CREATED)
    return {accrual for (accrual,) in found}


def take_verdicts(connection: Connection) -> list[Verdict]:
    """On creations. Each is returned once."""
    return select(connection, queries.take_verdicts, Verdict)


def groups(connection: Connection, limit: int) -> list[Group]:
    return select(connection, queries.suspect_groups, Group, limit=limit)


def latest_amendment(connection: Connection) -> int:
    return int(queries.latest_amendment_of_any_kind(connection))


def end_settled(connection: Connection) -> None:
    """End the cases whose fact an amendment has voided, removed, or given another amount."""
    queries.end_settled_suspects(connection)

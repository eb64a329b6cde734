"""Changing the ledger's facts, and the record of who changed them and why."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Final, Literal, NamedTuple

from msgspec import Struct, structs

from dataflow.domain.columns import batches
from dataflow.domain.facts import IMPORT_PREFIX, Fact
from dataflow.domain.spelling import fold_name
from dataflow.errors import Fatal
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select

# In the record, the outcome of a statement whose cancel reason was changed by a mapping.
MAPPED: Final = "mapped"

_FACTS_PER_STATEMENT = 50_000
_CHANGE_NOTHING = ("imported", "overruled")  # outcomes that leave the ledger's fact as it is
_ABSENT = {"voided": True, "commit_number": 0}
_FACT_COLUMNS = ", ".join(Fact.__struct_fields__)


class Offsets(NamedTuple):
    """Both ends are included. Of topics that have had this name, the latest is meant."""

    topic: str
    partition: int
    first: int
    last: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.partition}:{self.first}-{self.last}"


class Selection(Struct, frozen=True, kw_only=True):
    """Facts that meet every condition that is given. No range of time has an undated fact."""

    accruals: list[str] | None = None
    since: datetime | None = None  # event time, included
    until: datetime | None = None  # event time, left out
    offsets: list[Offsets] | None = None
    kinds: list[str] | None = None

    def __post_init__(self) -> None:
        if (self.since is None) != (self.until is None):
            raise Fatal("A range of event time needs both of its ends.")
        if self.since and self.until and self.since >= self.until:
            raise Fatal("The range of event time must start before it ends.")
        if self.accruals is None and self.since is None and self.offsets is None:
            raise Fatal("Name the facts: by accrual, by a range of event time, or by offsets.")

    def __str__(self) -> str:
        accruals = self.accruals or ()
        parts = [
            f"accrual {accruals[0]}" if len(accruals) == 1 else f"{len(accruals)} accruals",
            f"event time from {self.since} until {self.until}",
            f"offsets {', '.join(map(str, self.offsets or ()))}",
            f"kind {' or '.join(self.kinds or ())}",
        ]
        given = (self.accruals, self.since, self.offsets, self.kinds)
        return "; ".join(part for part, value in zip(parts, given, strict=True) if value)


class Touched(Fact, kw_only=True):
    """A line of the record: a fact or a conflict, as it stood before an amendment."""

    amendment: int
    outcome: str
    made_at: datetime

    @property
    def fact(self) -> Fact:
        return Fact(**{name: getattr(self, name) for name in Fact.__struct_fields__})


def record_of(connection: Connection, accruals: list[str]) -> list[Touched]:
    """The earliest first."""
    return select(connection, queries.record_of, Touched, accruals=accruals)


def selected(
    connection: Connection, selection: Selection, state: Literal["counted", "voided", "disputed"]
) -> list[Fact]:
    conditions = structs.asdict(selection)
    conditions["offsets"] = selection.offsets and as_json([o._asdict() for o in selection.offsets])
    with connection.unhurried():
        return select(connection, queries.select_facts, Fact, state=state, **conditions)


def rivals(connection: Connection, accruals: Iterable[str]) -> list[Fact]:
    """These accruals' conflicts, the latest last. An import is as late as the day it was made."""
    return select(connection, queries.rivals, Fact, accruals=list(accruals), prefix=IMPORT_PREFIX)


def accruals_with_reason(connection: Connection, reason: str) -> list[str]:
    """Those with a fact or conflict that has this cancel reason, or had it before a mapping."""
    with connection.unhurried():
        found = queries.accruals_by_reason(connection, mapped=MAPPED)
        return [a for each, ids in found if fold_name(each) == fold_name(reason) for a in ids]


def before_mapping(connection: Connection, accruals: list[str]) -> list[Fact]:
    """Facts and conflicts as they stood before each mapping changed them, the earliest last."""
    return select(connection, queries.amended_facts, Fact, accruals=accruals, outcome=MAPPED)


def lock_rows(connection: Connection) -> None:
    queries.lock_rows(connection)


def replace_facts(connection: Connection, facts: Iterable[Fact]) -> None:
    _replace(connection, queries.replace_facts, facts)


def replace_conflicts(connection: Connection, conflicts: Iterable[Fact]) -> None:
    _replace(connection, queries.replace_conflicts, conflicts)


def close_conflicts(connection: Connection, conflicts: Sequence[Fact]) -> None:
    queries.close_conflicts(connection, conflicts=as_json(list(map(structs.asdict, conflicts))))


def reopen_conflicts(connection: Connection, conflicts: Sequence[tuple[Fact, datetime]]) -> None:
    """Each has the time when it was first recorded, by which its case knows it."""
    if rows := [structs.asdict(each) | {"recorded_at": at} for each, at in conflicts]:
        queries.reopen_conflicts(connection, conflicts=as_json(rows))


def remove_withdrawn_facts(connection: Connection, amendment: int) -> None:
    queries.remove_withdrawn_facts(connection, amendment=amendment)


def withdrawn_repairs(connection: Connection) -> frozenset[str]:
    """The MessageIds of repairs that were sent, and must not count."""
    return frozenset(each for (each,) in queries.withdrawn_repairs(connection))


def record(
    connection: Connection,
    action: str,
    subject: str,
    made_by: str,
    reason: str | None,
    facts: Iterable[tuple[str, Fact]],
) -> int:
    """Call it before the ledger changes: it keeps what the ledger holds, for past reports."""
    number: int = queries.add_amendment(
        connection, action=action, subject=subject, made_by=made_by, reason=reason
    )
    touched = (structs.asdict(f) | {"amendment": number, "outcome": said} for said, f in facts)
    for batch in batches(touched, _FACTS_PER_STATEMENT):
        queries.add_amended_facts(connection, facts=as_json(batch))
        changing = [each | _ABSENT for each in batch if each["outcome"] not in _CHANGE_NOTHING]
        queries.keep_earlier_facts(connection, facts=as_json(changing), amendment=number)
    return number


def _replace(connection: Connection, query: Any, facts: Iterable[Fact]) -> None:
    statement = query.sql.format(columns=_FACT_COLUMNS).encode()
    for batch in batches(map(structs.asdict, facts), _FACTS_PER_STATEMENT):
        connection.execute(statement, {"facts": as_json(batch)})

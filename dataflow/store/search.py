"""Finding things by their ids, whole or by their first characters."""

import re
from typing import Any, Final, Self
from uuid import UUID

from msgspec import Struct, structs

from dataflow.domain.totals import Totals
from dataflow.store import ledger
from dataflow.store.connection import Connection, snapshot
from dataflow.store.sql import by_name, queries, select

SHORTEST: Final = 4  # characters of an id; a case's number may have fewer
LIMIT: Final = 11  # of each kind

# So many messages that aren't indexed yet are read from the ledger by the search itself.
_NEWEST: Final = 10_000
_CASE_DIGITS: Final = 15
_UNINDEXED: Final = queries.unindexed_messages.sql

_AGENTS: Final = [
    queries.agents_in_totals,
    queries.agents_in_rows,
    queries.agents_in_conflicts,
    queries.agents_in_open_cases,
]
_AGENCIES: Final = [queries.agencies_in_totals, queries.agencies_in_rows]
_UNCOUNTED_ACCRUALS: Final = [queries.accruals_in_cases, queries.accruals_withheld]


class Sought(Struct):
    """What was typed. The console's short form of an id has an ending too."""

    start: str
    ending: str

    @classmethod
    def of(cls, text: str) -> Self:
        start, _, ending = text.strip(" \t\"'`«»").replace("...", "…").partition("…")
        return cls(start.strip(), ending.strip().lower())

    @property
    def key(self) -> str:
        return re.sub("[-{}]", "", self.start).lower()

    @property
    def is_long_enough(self) -> bool:
        return len(self.key) >= SHORTEST

    @property
    def like(self) -> str:
        return "%" + re.sub(r"[%_\\]", r"\\\g<0>", self.ending)


class Message(Struct):
    message_id: str
    accrual_id: str | None
    case_id: int | None


class Case(Struct):
    id: int
    cause: str
    state: str


class Found(Struct):
    agents: list[str] = []
    agencies: list[str] = []
    accruals: list[str] = []
    messages: list[Message] = []
    cases: list[Case] = []
    missed_accruals: bool = False  # the ledger has no indexes, as during a first load
    missed_messages: bool = False  # too many have yet to be indexed


class Position(Struct):
    commit_number: int = -1
    amendment: int = 0


def find(connection: Connection, sought: Sought) -> Found:
    found = Found()
    with snapshot(connection):
        if number := re.fullmatch(rf"(#?)([1-9][0-9]{{0,{_CASE_DIGITS - 1}}})", sought.start):
            more = 0 if number[1] else _CASE_DIGITS - len(number[2])
            wanted = {"number": int(number[2]), "more_digits": more, "limit": LIMIT}
            found.cases = select(connection, queries.find_cases, Case, **wanted)
        if not sought.is_long_enough or (number and number[1]):
            return found

        in_ledger = ledger.has_indexes(connection)
        if re.fullmatch("[0-9a-f]{1,32}", sought.key):
            found.agents = _ids(connection, sought, _AGENTS)
            found.agencies = _ids(connection, sought, _AGENCIES)
            counted = [queries.accruals_in_ledger] if in_ledger else []
            found.accruals = _ids(connection, sought, _UNCOUNTED_ACCRUALS + counted)
            found.missed_accruals = not in_ledger
        found.messages, found.missed_messages = _messages(connection, sought, in_ledger)
    return found


def _ids(connection: Connection, sought: Sought, sources: list[Any]) -> list[str]:
    """The first GUIDs with that start and ending."""
    low, high = (str(UUID(sought.key.ljust(32, digit))) for digit in "0f")
    wanted = {"low": low, "high": high, "ending": sought.like, "limit": LIMIT}
    statements = (queries.find_ids.sql.format(source=source.sql) for source in sources)
    return sorted({id for each in statements for (id,) in connection.execute(each, wanted)})[:LIMIT]


def _messages(
    connection: Connection, sought: Sought, in_ledger: bool
) -> tuple[list[Message], bool]:
    parts = {"unindexed": _UNINDEXED, "is_sought": queries.message_is_sought.sql}
    wanted = structs.asdict(_indexed(connection)) | {
        "until": _latest(connection).commit_number,
        "newest": _NEWEST if in_ledger else 0,
        "start": sought.start,
        "last_character": chr(0x10FFFF),
        "ending": sought.like,
        "limit": LIMIT,
    }
    queries.prefer_indexes(connection)
    count = connection.execute(queries.count_unindexed_messages.sql.format(**parts), wanted)
    is_behind = count.fetchall()[0][0] >= wanted["newest"]
    with connection.cursor(row_factory=by_name(Message)) as cursor:
        cursor.execute(queries.find_messages.sql.format(**parts), wanted)
        return cursor.fetchall(), is_behind


def index_messages(connection: Connection, commits: int) -> int | None:
    """Indexes the messages of up to that many further commits, and returns how many there were.

    None if there is nothing to do, or if another replica is doing it.
    """
    with connection.transaction(), connection.unhurried():
        if not (ledger.has_indexes(connection) and queries.try_to_lock_message_ids(connection)):
            return None
        indexed, goal = _indexed(connection), _latest(connection)
        goal.commit_number = min(goal.commit_number, indexed.commit_number + commits)
        if goal == indexed:
            return None
        statement = queries.index_messages.sql.format(unindexed=_UNINDEXED)
        queries.prefer_indexes(connection)
        done = connection.execute(
            statement, structs.asdict(indexed) | {"until": goal.commit_number}
        )
        queries.set_message_ids_position(connection, **structs.asdict(goal))
        return done.rowcount


def agency_rows(connection: Connection, tenant: str, skip: int, limit: int) -> list[Totals]:
    """In each currency, the most accrued first."""
    return select(connection, queries.agency_rows, Totals, tenant=tenant, skip=skip, limit=limit)


def _indexed(connection: Connection) -> Position:
    return next(iter(select(connection, queries.message_ids_position, Position)), Position())


def _latest(connection: Connection) -> Position:
    return select(connection, queries.ledger_position, Position)[0]

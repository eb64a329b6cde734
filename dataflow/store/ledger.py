"""The ledger's facts as objects, its indexes, and the messages that are kept beside it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from msgspec import Struct

from dataflow.domain.facts import IMPORT_PREFIX, KINDS, Fact, differing_terms
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, queries, select

_import_number = re.compile(f"{IMPORT_PREFIX}([0-9]+)").match


class Withheld(Struct):
    """An invalid message that a shadow run didn't dead-letter, with the ids that it could read."""

    topic_number: int
    kafka_partition: int
    kafka_offset: int
    reason: str
    accrual_id: str | None
    agent_user_id: str | None
    tenant_id: str | None


class _Overruled(Fact, kw_only=True):
    """A statement that an amendment has ruled against."""

    amendment: int
    outcome: str
    until: datetime

    def covers(self, met: Fact, *, is_news: bool) -> bool:
        """Whether that is the same statement, and was made before the amendment."""
        if differing_terms(self, met):
            return False
        if imported := _import_number(met.message_id or ""):
            return int(imported[1]) < self.amendment  # its event time isn't when it was made
        if is_news and self.outcome == "overruled" and met.origin[1:] != self.origin[1:]:
            return False  # the producer insists, whatever time the event states
        return (met.occurred_at or self.until) <= self.until


def facts_of(connection: Connection, accruals: Iterable[str]) -> list[Fact]:
    """Voided ones too. Accrual by accrual, the oldest first, each in the order of its life."""
    return select(connection, queries.facts_of, Fact, accruals=list(accruals), kinds=list(KINDS))


def conflicts_of(connection: Connection, accruals: Iterable[str]) -> list[Fact]:
    """The latest last: by event time, then in the order that they were read."""
    return select(connection, queries.conflicts_of, Fact, accruals=list(accruals))


def add_conflicts(connection: Connection, conflicts: list[Fact], commit_number: int) -> list[Fact]:
    """Store conflicts, and return those that are new.

    A replay meets every conflict again, and also each message that an amendment has ruled against.
    """
    overruled: defaultdict[tuple[str, str], list[_Overruled]] = defaultdict(list)
    accruals = list({each.accrual_id for each in conflicts})
    for lost in select(connection, queries.overruled_statements, _Overruled, accruals=accruals):
        overruled[lost.accrual_id, lost.kind].append(lost)

    read_to = {(topic, part): at for topic, part, at in queries.read_so_far(connection)}

    def is_settled(met: Fact) -> bool:
        is_news = met.kafka_offset >= read_to.get(met.origin[:2], 0)
        rulings = overruled.get((met.accrual_id, met.kind), ())
        return any(lost.covers(met, is_news=is_news) for lost in rulings)

    conflicts = [each for each in conflicts if not is_settled(each)]
    new = set(queries.add_conflicts(connection, **_beside_the_ledger(conflicts, commit_number)))
    return [fact for fact in conflicts if fact.origin in new]


def add_unknown_statuses(connection: Connection, events: list[Fact], commit_number: int) -> None:
    queries.add_unknown_statuses(connection, **_beside_the_ledger(events, commit_number))


def add_cancel_reasons(connection: Connection, reasons: Iterable[str]) -> list[str]:
    """Returns those that had never been seen."""
    return [reason for (reason,) in queries.add_cancel_reasons(connection, reasons=list(reasons))]


def add_withheld(connection: Connection, messages: list[Withheld]) -> None:
    queries.add_withheld(connection, messages=as_json(messages))


def has_indexes(connection: Connection) -> bool:
    """If not, a first load is under way, and each look-up would read the whole ledger."""
    return bool(queries.has_indexes(connection))


def is_empty(connection: Connection) -> bool:
    return bool(queries.ledger_is_empty(connection))


def defer_indexes(connection: Connection) -> None:
    """Drop the indexes of an empty ledger, where we will be allowed to build them again."""
    if is_empty(connection) and queries.may_index(connection):
        queries.drop_indexes(connection)


def build_indexes(connection: Connection) -> None:
    if not has_indexes(connection):
        with connection.unhurried():
            queries.create_indexes(connection)


def _beside_the_ledger(statements: list[Fact], commit_number: int) -> dict[str, Any]:
    return {"statements": as_json(statements), "commit_number": commit_number}

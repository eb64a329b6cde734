"""Deleting old dead letters, which hold personal data, once their cases no longer need them."""

from collections.abc import Iterator
from contextlib import closing
from datetime import datetime

from msgspec import Struct

from dataflow.correction.cases.listing import UNFINISHED
from dataflow.correction.intake.dlq import Dlq
from dataflow.correction.intake.letters import Letter
from dataflow.store.connection import Connection
from dataflow.store.sql import queries, select


class Trim(Struct):
    """Of one partition. Kafka deletes only from its start, so one letter keeps all later ones."""

    partition: int
    keep_from: int  # an offset
    letters: int = 0  # before that offset
    held_back: int = 0  # old enough, but kept
    waits_for_case: int | None = None  # None too if the first letter held back has no case yet


class _Case(Struct):
    identity: str
    id: int
    state: str


def preview(connection: Connection, dlq: Dlq, before: datetime) -> list[Trim]:
    """For each partition that has letters from before that time."""
    dlq.survey()
    trims = []
    for partition, offsets in sorted(dlq.offsets.items()):
        trim = Trim(partition, offsets.start)
        for letters in _old_letters(dlq, partition, before):
            for letter, case in zip(letters, _cases_of(connection, letters), strict=True):
                if trim.held_back:
                    trim.held_back += 1
                elif case is None or case.state in UNFINISHED:
                    trim.held_back, trim.waits_for_case = 1, case.id if case else None
                else:
                    trim.letters, trim.keep_from = trim.letters + 1, letter.offset + 1
        if trim.letters or trim.held_back:
            trims.append(trim)
    return trims


def apply(
    connection: Connection, dlq: Dlq, before: datetime, shown: list[Trim] | None
) -> list[Trim]:
    """Looks again, since a case may have been reopened, and deletes no more than was `shown`."""
    trims = preview(connection, dlq, before)
    if shown is not None:
        agreed = {trim.partition: trim for trim in shown}
        trims = [
            min(trim, agreed[trim.partition], key=lambda each: each.keep_from)
            for trim in trims
            if trim.partition in agreed
        ]
    if offsets := {trim.partition: trim.keep_from for trim in trims if trim.letters}:
        dlq.delete_before(dlq.topic, offsets)
    return trims


def _old_letters(dlq: Dlq, partition: int, before: datetime) -> Iterator[list[Letter]]:
    """Batches, up to the first letter that is too young."""
    with closing(dlq.scan(partition)) as batches:
        for letters in batches:
            young = next(
                (at for at, each in enumerate(letters) if each.received_at >= before), None
            )
            yield letters[:young]
            if young is not None:
                return


def _cases_of(connection: Connection, letters: list[Letter]) -> list[_Case | None]:
    """A repair that the worker refused belongs to the case that sent it, unless it has its own."""
    senders = [each.repair_id.split(":")[1] if each.repair_id else "" for each in letters]
    own = [each.identity for each in letters]
    wanted = own + list(filter(None, senders))
    found = select(connection, queries.cases_by_identity, _Case, identities=wanted)
    cases = {case.identity: case for case in found}
    return [cases.get(a) or cases.get(b) for a, b in zip(own, senders, strict=True)]

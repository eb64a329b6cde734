"""Comparing the ledger with the source of truth."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterator
from typing import Literal

from msgspec import Struct, field

from dataflow.admin.backfill.statements import LINES_AT_ONCE, BadLine, Line, Stated
from dataflow.domain.columns import batches
from dataflow.domain.facts import COUNTED_KINDS, Fact, differing_terms
from dataflow.store import explanations
from dataflow.store.connection import Connection, snapshot
from dataflow.store.ledger import facts_of


class Term(Struct):
    name: str
    ledger: object
    file: object


class Mismatch(Struct):
    problem: Literal["missing", "differs", "voided", "not-in-file", "bad-line"]
    accrual_id: str | None
    kind: str | None = None  # None where it is about the whole accrual
    line: int | None = None
    terms: list[Term] = []
    detail: str | None = None


class Tally(Struct):
    """Complete once the mismatches have been read to their end."""

    accruals: int = 0
    problems: Counter[str] = field(default_factory=Counter)


def mismatches(
    connection: Connection, lines: Iterator[Line], tally: Tally, *, partial: bool
) -> Generator[Mismatch, None, None]:
    """From one snapshot. Unless the file is `partial`, an accrual that it lacks is one too."""
    with snapshot(connection), connection.unhurried():
        for mismatch in _mismatches(connection, lines, tally, partial=partial):
            tally.problems[mismatch.problem] += 1
            yield mismatch


def _mismatches(
    connection: Connection, lines: Iterator[Line], tally: Tally, *, partial: bool
) -> Iterator[Mismatch]:
    listed: set[str | None] = set()
    for batch in batches(lines, LINES_AT_ONCE):
        accruals = [line.facts[0].accrual_id for line in batch if isinstance(line, Stated)]
        tally.accruals += len(accruals)
        listed.update(accruals)
        ledger: defaultdict[str, dict[str, Fact]] = defaultdict(dict)
        for fact in facts_of(connection, accruals):
            ledger[fact.accrual_id][fact.kind] = fact
        for line in batch:
            if isinstance(line, BadLine):
                listed.add(line.accrual_id)
                yield Mismatch("bad-line", line.accrual_id, line=line.line, detail=line.reason)
            else:
                yield from _compare(line, ledger[line.facts[0].accrual_id])
    if not partial:
        counted = explanations.counted_accruals(connection)
        yield from (Mismatch("not-in-file", each) for each in counted if each not in listed)


def _compare(line: Stated, ledger: dict[str, Fact]) -> Iterator[Mismatch]:
    accrual, stated = line.facts[0].accrual_id, {fact.kind: fact for fact in line.facts}
    for kind in COUNTED_KINDS:
        ours, true = ledger.get(kind), stated.get(kind)
        if true is None:
            if ours and not ours.voided and kind not in line.open:
                yield Mismatch("not-in-file", accrual, kind, line.line)
        elif ours is None or ours.voided:
            yield Mismatch("voided" if ours else "missing", accrual, kind, line.line)
        elif names := differing_terms(ours, line.beside(true, ours)):
            terms = [Term(name, getattr(ours, name), getattr(true, name)) for name in names]
            yield Mismatch("differs", accrual, kind, line.line, terms)

"""What a line of a file states, and how that is compared with the ledger."""

import re
from collections.abc import Collection
from datetime import timedelta
from typing import Final

from msgspec import Struct, structs

from dataflow.domain.contract import Contract
from dataflow.domain.facts import Fact
from dataflow.store import mappings, runs, shared_table
from dataflow.store.connection import Connection

LINES_AT_ONCE: Final = 10_000

_MICROSECOND = timedelta(microseconds=1)
_clock = re.compile(r"[T ]\d\d:?\d\d(:?\d\d(?:[.,](\d{1,6}))?)?").search


class Stated(Struct, gc=False):
    """The facts that one line states, all of one accrual."""

    line: int
    facts: list[Fact]
    precision: timedelta  # of the completion time, as the file writes it
    assumed: Collection[str] = ()  # kinds with no amount of their own, which have the accrual's
    open: Collection[str] = ()  # kinds that the line neither states nor denies

    def beside(self, fact: Fact, known: Fact) -> Fact:
        """One of `facts`, with the values of `known` wherever the file doesn't contradict them."""
        completed = fact.completed_at
        if completed and known.completed_at:
            # An export may cut or round. PostgreSQL rounds the seventh digit, which we cut.
            early = known.completed_at - completed
            if -self.precision / 2 - _MICROSECOND <= early < self.precision:
                completed = known.completed_at
        return structs.replace(
            fact,
            amount=known.amount if fact.kind in self.assumed else fact.amount,
            cancel_reason=fact.cancel_reason or known.cancel_reason,
            completed_at=completed,
        )


class BadLine(Struct, gc=False):
    line: int
    reason: str  # it never quotes an amount
    accrual_id: str | None = None


Line = Stated | BadLine


def precision_of(time: object) -> timedelta:
    """The step of an ISO 8601 time's last digit: a minute at most, a microsecond at least."""
    clock = _clock(str(time))
    if not (clock and clock[1]):
        return timedelta(minutes=1)
    return timedelta(seconds=0.1 ** len(clock[2] or ""))


def contract_for(connection: Connection, currencies: Collection[str] = ()) -> Contract:
    """The worker's, so that a file is read here as its events would be read there."""
    runs.latest(connection)  # says so, if the tables aren't there
    return Contract(
        currencies,
        guid_currencies=shared_table.needs_guid_currencies(connection),
        meanings=mappings.meanings(connection),
        limits=None,  # the ledger may hold what is out of range; `import` judges what it would send
    )

"""What a line of a file turns out to be."""

from collections.abc import Collection
from typing import Final

from msgspec import Struct

from dataflow.domain.contract import Contract
from dataflow.domain.facts import Fact
from dataflow.store import runs, shared_table
from dataflow.store.connection import Connection

LINES_AT_ONCE: Final = 10_000


class Stated(Struct, gc=False):
    """The facts that one line states, all of one accrual."""

    line: int
    facts: list[Fact]


class BadLine(Struct, gc=False):
    line: int
    reason: str  # it never quotes an amount
    accrual_id: str | None = None


Line = Stated | BadLine


def contract_for(connection: Connection, currencies: Collection[str] = ()) -> Contract:
    """The worker's, so that what passes here isn't dead-lettered there."""
    runs.latest(connection)  # says so, if the tables aren't there
    return Contract(currencies, guid_currencies=shared_table.needs_guid_currencies(connection))

"""Sends messages through a sandbox, and finds out what became of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from heapq import nsmallest
from pathlib import Path
from typing import Any, NamedTuple, cast
from uuid import UUID

import aiosql
import psycopg

from dataflow.admin.backfill.message import Message
from dataflow.demo.rounds import rounds
from dataflow.demo.sandbox import LINE_HEADER, Sandbox
from dataflow.errors import Fatal

_TOP_AGENTS = 10
_LINES_SHOWN = 3

_queries: Any = aiosql.from_path(Path(__file__).with_suffix(".sql"), "psycopg")


class Agent(NamedTuple):
    id: UUID
    won: int
    lost: int
    accrued: Decimal
    paid: Decimal
    currency: str


@dataclass
class Outcome:
    sent: int = 0
    rows: int = 0
    facts: int = 0
    conflicts: int = 0
    unknown_statuses: Counter[str] = field(default_factory=Counter)
    dead_letters: Counter[str] = field(default_factory=Counter)  # By reason.
    first_lines: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    top_agents: list[Agent] = field(default_factory=list)

    @property
    def duplicates(self) -> int:
        """The valid messages that added nothing to the ledger. Conflicts are among them."""
        return self.sent - self.dead_letters.total() - self.unknown_statuses.total() - self.facts


def process(
    sandbox: Sandbox, messages: Iterable[Message], on_round: Callable[[int], None]
) -> Outcome:
    """`on_round` is told how many messages have been sent. Raises Fatal if any was not read."""
    outcome, invalid = Outcome(), 0
    for batch in rounds(messages):
        sandbox.send(batch.messages)
        outcome.sent += len(batch.messages)
        outcome.unknown_statuses += batch.unknown_statuses
        invalid += batch.invalid
        on_round(outcome.sent)
        sandbox.catch_up()
        _read_dead_letters(sandbox, outcome)

    with psycopg.connect(sandbox.database_url) as connection:
        outcome.rows, outcome.facts, outcome.conflicts, read = _queries.totals(connection)
        outcome.top_agents = [Agent(*row) for row in _queries.best(connection, limit=_TOP_AGENTS)]

    if (read, outcome.dead_letters.total()) != (outcome.sent, invalid):
        raise Fatal(
            f"The worker read {read:,} of {outcome.sent:,} events, and dead-lettered "
            f"{outcome.dead_letters.total():,} where {invalid:,} are invalid. Please report this."
        )
    return outcome


def _read_dead_letters(sandbox: Sandbox, outcome: Outcome) -> None:
    for letter in sandbox.new_dead_letters():
        headers = dict(letter.headers() or ())
        reason = cast(bytes, headers["dlq.reason"]).decode()
        outcome.dead_letters[reason] += 1
        if line := headers.get(LINE_HEADER):
            lines = [*outcome.first_lines[reason], int(line)]
            outcome.first_lines[reason] = nsmallest(_LINES_SHOWN, lines)

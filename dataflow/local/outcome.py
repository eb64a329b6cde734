"""Sends messages through a sandbox, and finds out what became of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from heapq import nsmallest
from typing import NamedTuple, cast
from uuid import UUID

import psycopg
from psycopg.rows import args_row

from dataflow.errors import Fatal
from dataflow.local.message import Message
from dataflow.local.rounds import rounds
from dataflow.local.sandbox import LINE_HEADER, Sandbox

_TOP_AGENTS = 10
_LINES_SHOWN = 3

_TOTALS = """
select (select count(*) from rewards.agent_performance),
       (select count(*) from rewards.agent_performance_facts),
       (select count(*) from rewards.agent_performance_conflicts),
       (select coalesce(sum(position), 0) from rewards.agent_performance_positions)
"""
# By deals first, since amounts in different currencies can't be compared.
_BEST = """
select agent_user_id, deals_won_count, deals_lost_count,
       commission_accrued_total, commission_paid_total, currency_id
from rewards.agent_performance_summary
order by deals_won_count desc, currency_id, commission_accrued_total desc, agent_user_id
limit %s
"""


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
        ((outcome.rows, outcome.facts, outcome.conflicts, read),) = connection.execute(_TOTALS)
        best = connection.cursor(row_factory=args_row(Agent))
        outcome.top_agents = best.execute(_BEST, [_TOP_AGENTS]).fetchall()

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

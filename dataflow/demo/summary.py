"""Sends messages through a sandbox, and finds out what became of them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from heapq import nlargest, nsmallest
from typing import cast

from dataflow.admin.backfill.message import Message
from dataflow.demo.rounds import rounds
from dataflow.demo.sandbox import LINE_HEADER, Sandbox
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store import explanations, table
from dataflow.store.connection import session

_TOP_AGENTS = 10
_LINES_SHOWN = 3


@dataclass
class Summary:
    sent: int = 0
    rows: int = 0
    facts: int = 0
    conflicts: int = 0
    unknown_statuses: Counter[str] = field(default_factory=Counter)
    dead_letters: Counter[str] = field(default_factory=Counter)  # By reason.
    first_lines: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    top_agents: list[table.Lifetime] = field(default_factory=list)

    @property
    def duplicates(self) -> int:
        """The valid messages that added nothing to the ledger. Conflicts are among them."""
        return self.sent - self.dead_letters.total() - self.unknown_statuses.total() - self.facts


def process(
    sandbox: Sandbox, messages: Iterable[Message], on_round: Callable[[int], None]
) -> Summary:
    """`on_round` is told how many messages have been sent. Raises Fatal if any was not read."""
    summary, invalid = Summary(), 0
    for batch in rounds(messages):
        sandbox.send(batch.messages)
        summary.sent += len(batch.messages)
        summary.unknown_statuses += batch.unknown_statuses
        invalid += batch.invalid
        on_round(summary.sent)
        sandbox.catch_up()
        _read_dead_letters(sandbox, summary)

    settings = DatabaseSettings.model_validate({"database_url": sandbox.database_url})
    with session(settings) as connection:
        sizes, agents = explanations.sizes(connection), table.top(connection, limit=2**62)
    summary.rows, summary.facts, summary.conflicts = sizes.rows, sizes.facts, sizes.conflicts
    # By deals, since amounts in different currencies can't be compared.
    summary.top_agents = nlargest(_TOP_AGENTS, agents, key=lambda agent: agent.deals_won_count)

    read = sizes.messages_read
    if (read, summary.dead_letters.total()) != (summary.sent, invalid):
        raise Fatal(
            f"The worker read {read:,} of {summary.sent:,} events, and dead-lettered "
            f"{summary.dead_letters.total():,} where {invalid:,} are invalid. Please report this."
        )
    return summary


def _read_dead_letters(sandbox: Sandbox, summary: Summary) -> None:
    for letter in sandbox.new_dead_letters():
        headers = dict(letter.headers() or ())
        reason = cast(bytes, headers["dlq.reason"]).decode()
        summary.dead_letters[reason] += 1
        if line := headers.get(LINE_HEADER):
            lines = [*summary.first_lines[reason], int(line)]
            summary.first_lines[reason] = nsmallest(_LINES_SHOWN, lines)

"""The demo's summary, as tables for a terminal."""

from collections.abc import Iterator

from rich import box
from rich.table import Column, Table
from rich.text import Text

from dataflow.admin.reports.display import figure
from dataflow.correction.settings import NEEDS_EXTRA, has_model
from dataflow.demo.mending import Mending
from dataflow.demo.summary import Summary
from dataflow.domain.totals import COUNTERS


def tables(summary: Summary) -> Iterator[Table]:
    if summary.top_agents:
        yield _top_agents(summary)
    yield _fates(summary)
    if summary.dead_letters:
        yield _dead_letters(summary)


def corrections(mending: Mending, dead_letters: int) -> Iterator[Table | Text]:
    table = _table("Then the corrector ran", _numbers("Cases"), _words("Were"), _words("Such as"))
    for fate in mending:
        table.add_row(f"{fate.cases:,}", fate.name, Text(fate.example))
    yield table
    if (seen := sum(fate.cases for fate in mending)) < dead_letters:
        yield Text(f"It saw only {seen:,} dead letters: this Kafka keeps 5 MB of each partition.")
    if not has_model():
        yield Text(NEEDS_EXTRA)


def _top_agents(summary: Summary) -> Table:
    numbers = map(_numbers, map(str.title, COUNTERS))
    table = _table("Top agents, across their agencies", _words("Agent"), *numbers, _words(""))
    for agent in summary.top_agents:
        figures = [figure(getattr(agent, column)) for column in COUNTERS.values()]
        table.add_row(agent.agent_user_id, *figures, Text(agent.currency_id or ""))
    return table


def _fates(summary: Summary) -> Table:
    title = f"What became of {summary.sent:,} event{'' if summary.sent == 1 else 's'}"
    table = _table(title, _numbers("Events"), _words("Were"), _words("And so"))
    statuses = ", ".join(status for status, _ in summary.unknown_statuses.most_common(3))
    fates = (
        (summary.facts, "new facts", f"recorded; rows in the table: {summary.rows:,}"),
        (summary.duplicates - summary.conflicts, "duplicates", "skipped"),
        (summary.conflicts, "conflicts", "skipped, and stored for a person"),
        (
            summary.unknown_statuses.total(),
            "unknown statuses",
            f"kept until someone maps them{f': {statuses}' if statuses else ''}",
        ),
        (summary.dead_letters.total(), "invalid", "sent to the DLQ"),
    )
    for count, kind, fate in fates:
        table.add_row(f"{count:,}", kind, Text(fate), style=None if count else "dim")
    return table


def _dead_letters(summary: Summary) -> Table:
    table = _table("Dead letters, read back from the DLQ", _numbers("Events"), _words("Reason"))
    if summary.first_lines:
        table.add_column("Lines")
    for reason, count in sorted(summary.dead_letters.items(), key=lambda item: (-item[1], item[0])):
        cells = [f"{count:,}", reason]
        if lines := summary.first_lines.get(reason):
            cells.append(", ".join(map(str, lines)) + (", ..." if count > len(lines) else ""))
        table.add_row(*map(Text, cells))
    return table


def _table(title: str, *columns: Column) -> Table:
    return Table(
        *columns,
        title=title,
        title_justify="left",
        title_style="bold",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        min_width=len(title),
    )


def _numbers(header: str) -> Column:
    return Column(header, justify="right", overflow="fold")


def _words(header: str) -> Column:
    return Column(header, overflow="fold")

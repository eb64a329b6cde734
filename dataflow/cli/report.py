"""`agent-performance report`."""

import sys
from collections.abc import Iterator, Sequence
from io import BytesIO
from pathlib import Path

import click

from dataflow.admin.reports import spreadsheets, statement
from dataflow.admin.reports.statement import CHANGE_COLUMNS, COLUMNS, Changes, Report
from dataflow.cli.conventions import json_option, print_json, print_table, progress
from dataflow.cli.parameters import GUID
from dataflow.cli.periods import print_report, with_period
from dataflow.domain.periods import Period, moment
from dataflow.domain.totals import COUNTERS
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import session
from dataflow.store.entries import Scope

_CHANGE_HEADERS = (
    *("Recorded", "Cause", "Agent", "Tenant", "Currency", "Accrual", "Fact", "Dated"),
    *(*map(str.title, COUNTERS), "Detail"),
)


@click.command()
@with_period
@click.option("--tenant", type=GUID, help="Only this agency.")
@click.option("--agent", type=GUID, help="Only this agent.")
@click.option("--known-at", metavar="TIME", help="As the report would have been at that moment.")
@click.option("--changed-since", metavar="TIME", help="List the later changes to the period.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@click.option("--xlsx", type=click.Path(dir_okay=False, path_type=Path), help="Write a workbook.")
@json_option
def report(
    period: Period,
    tenant: str | None,
    agent: str | None,
    known_at: str | None,
    changed_since: str | None,
    as_csv: bool,
    xlsx: Path | None,
    as_json: bool,
) -> None:
    """Give each row's opening totals, change and closing totals for a period.

    A date with no time begins in REWARDS_TIME_ZONE. Undated and set-aside amounts are shown apart.

    \b
    Examples:
      agent-performance report --period 2026-Q1 --xlsx q1.xlsx
      agent-performance report --period 2026-Q1 --known-at 2026-04-05
      agent-performance report --period 2026-Q1 --changed-since 2026-04-05
    """
    if period.is_lifetime:
        raise click.UsageError("Give --period, such as 2026-Q1, or --since and --until.")
    if as_csv + as_json + bool(xlsx) > 1:
        raise click.UsageError("Give only one of --csv, --xlsx and --json.")
    if known_at is not None and changed_since is not None:
        raise click.UsageError("Give --known-at or --changed-since, not both.")
    settings, scope = DatabaseSettings.load(), Scope([agent] if agent else None, tenant)
    then, since = (
        None if each is None else moment(each, settings.time_zone)
        for each in (known_at, changed_since)
    )
    found: Report | Changes
    with session(settings) as connection, progress("Adding up the entries"):
        if since:
            found = statement.changes(connection, period, scope, since)
        else:
            found = statement.report(connection, period, scope, then)

    if as_json:
        print_json(found)
    elif as_csv:
        columns = CHANGE_COLUMNS if since else COLUMNS
        spreadsheets.write_csv(sys.stdout, columns, found.lines(), lineterminator="\n")
    elif xlsx:
        _write_workbook(xlsx, found)
    else:
        _print(found)


def _print(found: Report | Changes) -> None:
    if isinstance(found, Report):
        print_report(found)
        if found.known_at:
            known_at = found.period.local(found.known_at).isoformat()
            click.echo(f"To get this report again, add --known-at {known_at}")
        return
    since = found.period.local(found.changed_since).isoformat(" ")
    print_table(f"Changes since {since} to the rows {found.period}", _CHANGE_HEADERS, found.lines())
    if not found.changes:
        click.echo(f"Nothing has changed since {since} in the rows {found.period}.")


def _write_workbook(path: Path, found: Report | Changes) -> None:
    lines = list(found.lines())
    with progress("Writing the workbook") as advance:

        def between(first: int, end: int) -> Iterator[Sequence[object]]:
            for done in range(first, end):
                advance(done, len(lines))
                yield lines[done]

        book, columns = BytesIO(), COLUMNS if isinstance(found, Report) else CHANGE_COLUMNS
        sheets: dict[str, spreadsheets.Lines] = {"Changes": between(0, len(lines))}
        if isinstance(found, Report):
            counted = len(found.rows)
            sheets = {"Rows": between(0, counted), "Set aside": between(counted, len(lines))}
        too_long = spreadsheets.write_workbook(book, columns, sheets)
    try:
        path.write_bytes(book.getvalue())
    except OSError as error:
        raise Fatal(f"Couldn't write {path}: {error.strerror}.") from None
    click.echo(f"Wrote {path}: {len(lines):,} lines, {found.period}.")
    if too_long:
        click.echo(
            f"Amounts with more digits than a spreadsheet holds: {too_long:,}. "
            "Each of those cells has a note with the exact amount."
        )

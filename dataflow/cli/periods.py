"""A period as an operator gives it, and a period's balances as people read them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click
from msgspec import structs

from dataflow.admin.reports.statement import PARTS, Report
from dataflow.cli.conventions import options, print_table
from dataflow.cli.rows import SET_ASIDE, SHADOW
from dataflow.domain.periods import BadPeriod, Period
from dataflow.domain.totals import COUNTERS
from dataflow.settings import DatabaseSettings
from dataflow.store.periods import Balance

_HEADERS = ("Agent", "Tenant", "Currency", "Total", *map(str.title, COUNTERS))


def with_period(command: Callable[..., None]) -> Any:
    """Gives the command `period`, which without any of these options is the lifetime."""

    @options(
        click.option("--period", help="A year, a quarter or a month: 2026, 2026-Q1 or 2026-03."),
        click.option("--since", metavar="TIME", help="From this date or time on."),
        click.option("--until", metavar="TIME", help="Up to this date or time, leaving it out."),
    )
    @wraps(command)
    def parsed(period: str | None, since: str | None, until: str | None, **others: Any) -> None:
        try:
            zone = DatabaseSettings.load().time_zone
            command(period=Period.parse(zone, period, since, until), **others)
        except BadPeriod as error:
            raise click.UsageError(str(error)) from None

    return parsed


def print_report(report: Report) -> None:
    def lines(balances: list[Balance], parts: tuple[str, ...]) -> list[tuple[object, ...]]:
        return [
            (row.agent_user_id, row.tenant_id, row.currency_id, part, *structs.astuple(sums))
            for row in balances
            for part in parts
            if (sums := getattr(row, part)) or part != "undated"
        ]

    print_table(f"Rows {report.period}", _HEADERS, lines(report.rows, PARTS[:-1]))
    if not report.rows:
        click.echo(f"There are no rows {report.period}.")
    title = "Undated: in the lifetime totals, but in no period"
    print_table(title, _HEADERS, lines(report.rows, PARTS[-1:]))
    print_table(SET_ASIDE, _HEADERS, lines(report.set_aside, PARTS))
    if report.shadow:
        click.echo(f"{SHADOW} These figures are from our ledger.")

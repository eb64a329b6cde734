"""`agent-performance show` and `top`."""

import sys
from itertools import groupby

import click
from msgspec import structs

from dataflow.admin.reports import statement, table
from dataflow.admin.reports.spreadsheets import write_csv
from dataflow.cli.conventions import json_option, print_json, print_table
from dataflow.cli.parameters import GUID
from dataflow.cli.periods import print_report, with_period
from dataflow.cli.rows import HEADERS, SET_ASIDE, cells
from dataflow.domain import values
from dataflow.domain.periods import Period
from dataflow.domain.totals import COUNTERS
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import session

_COLUMNS = ("rank", "agent_user_id", "currency_id", *COUNTERS.values(), "tenant_count")
_HEADERS = ("Rank", "Agent", "Currency", *map(str.title, COUNTERS), "Agencies")


@click.command()
@click.argument("agent", type=GUID)
@with_period
@json_option
def show(agent: str, period: Period, as_json: bool) -> None:
    """Show an agent's row for each agency, the lifetime summary, and what is set aside.

    With a period, each row's opening totals, change and closing totals. Exits 1 if the agent has
    no row.

    \b
    Examples:
      agent-performance show 3f2504e0-4f89-41d3-9a0c-0305e82c3301
      agent-performance show 3f2504e0-4f89-41d3-9a0c-0305e82c3301 --period 2026-Q1
    """
    with session(DatabaseSettings.load()) as connection:
        found = table.agent(connection, agent, period)
    if not found.rows:
        raise Fatal(f"Agent {agent} has no row.")
    if as_json:
        print_json(found)
        return
    if found.report:
        print_report(found.report)
        return
    rows = [(row.tenant_id, *cells(row), row.membership_status) for row in found.rows]
    print_table(f"Agent {agent}", ("Tenant", *HEADERS, "Membership"), rows)
    lines = [(line.tenant_count, *cells(line)) for line in found.lifetime]
    print_table("Lifetime", ("Agencies", *HEADERS), lines)
    others = [(each.tenant_id, *cells(each)) for each in found.set_aside]
    print_table(SET_ASIDE, ("Tenant", *HEADERS), others)


@click.command()
@click.option("--by", type=click.Choice(list(COUNTERS)), default="accrued", show_default=True)
@click.option("--tenant", type=GUID, help="Only this agency. Without it, all of them together.")
@click.option("--currency", help="Only this currency.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=10, show_default=True)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@with_period
@json_option
def top(
    by: str,
    tenant: str | None,
    currency: str | None,
    limit: int,
    period: Period,
    as_csv: bool,
    as_json: bool,
) -> None:
    """Rank agents by a counter. Each currency has a ranking of its own.

    \b
    Examples:
      agent-performance top --by won --period 2026-Q1
      agent-performance top --tenant 7e4a4700-0000-4000-8000-000000000001 --limit 100 --csv
    """
    if as_csv and as_json:
        raise click.UsageError("Give --csv or --json, not both.")
    try:
        currency = None if currency is None else values.currency(currency)
    except values.Invalid:
        raise click.UsageError("--currency takes a GUID, a code or an integer.") from None
    with session(DatabaseSettings.load()) as connection:
        if period.is_lifetime:
            best = table.top(connection, by, tenant_id=tenant, currency_id=currency, limit=limit)
            lines = [
                {"rank": rank, **structs.asdict(line)}
                for _, ranking in groupby(best, lambda line: line.currency_id)
                for rank, line in enumerate(ranking, 1)
            ]
        else:
            found = statement.ranking(
                connection, period, by, tenant=tenant, currency=currency, limit=limit
            )
            lines = [structs.asdict(line) | structs.asdict(period) for line in found.agents]
    when = "" if period.is_lifetime else f" {period}"
    if as_json:
        print_json(lines)
    elif as_csv:
        columns = (*_COLUMNS, *(Period.__struct_fields__ if when else ()))
        rows = ([line[column] for column in columns] for line in lines)
        write_csv(sys.stdout, columns, rows, lineterminator="\n")
    elif lines:
        title = f"Top agents by {by}{when}, in {tenant or 'all their agencies'}"
        print_table(title, _HEADERS, ([line[column] for column in _COLUMNS] for line in lines))
    else:
        click.echo(f"There are no such rows{when}.")

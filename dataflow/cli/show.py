"""`agent-performance show`."""

import click

from dataflow.admin.reports import table
from dataflow.cli.conventions import json_option, print_json, print_table
from dataflow.cli.parameters import GUID
from dataflow.cli.rows import HEADERS, cells
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import session


@click.command()
@click.argument("agent", type=GUID)
@json_option
def show(agent: str, as_json: bool) -> None:
    """Show an agent's row for each agency, and the lifetime summary.

    Exits 1 if the agent has no row.

    \b
    Example:
      agent-performance show 3f2504e0-4f89-41d3-9a0c-0305e82c3301
    """
    with session(DatabaseSettings.load()) as connection:
        found = table.agent(connection, agent)
    if not found.rows:
        raise Fatal(f"Agent {agent} has no row.")
    if as_json:
        print_json(found)
        return
    rows = [(row.tenant_id, *cells(row), row.membership_status) for row in found.rows]
    print_table(f"Agent {agent}", ("Tenant", *HEADERS, "Membership"), rows)
    lines = [(line.tenant_count, *cells(line)) for line in found.lifetime]
    print_table("Lifetime", ("Agencies", *HEADERS), lines)

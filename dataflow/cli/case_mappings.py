"""`cases map`."""

import click

from dataflow.admin.amend.record import Author
from dataflow.cli.case_options import by_option, open_service
from dataflow.cli.conventions import json_option, print_json, print_table
from dataflow.correction.refusals import field_named
from dataflow.correction.rules import mappings
from dataflow.store.mappings import listed


@click.command("map")
@click.argument("field", required=False)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--remove", is_flag=True, help="Stop mapping OLD.")
@by_option
@json_option
def map_values(
    field: str | None, old: str | None, new: str | None, remove: bool, by: str, as_json: bool
) -> None:
    """List the outdated ids that the rules replace, or add one.

    \b
    Examples:
      agent-performance cases map CurrencyId RUR RUB
      agent-performance cases map CurrencyId RUR --remove
    """
    if (field or remove) and (old is None or remove == (new is not None)):
        raise click.UsageError("Give FIELD OLD NEW, or FIELD OLD --remove.")
    with open_service() as service:
        if field and old is not None:
            named, name = field_named(field), Author(by, None).name
            mappings.put(service.connection, service.checker, named, old, new, name)
        found = listed(service.connection)
    if as_json:
        print_json(found)
    elif found:
        rows = [(m.field, m.old, m.new, m.mapped_by, m.mapped_at) for m in found]
        print_table("Mappings", ("Field", "Old", "New", "By", "When"), rows)
    else:
        click.echo("Nothing is mapped.")

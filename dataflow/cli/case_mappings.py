"""`cases map`."""

import click

from dataflow.amendments.record import Author
from dataflow.cli.casework import by_option, open_desk
from dataflow.cli.conventions import json_option, print_json, print_table
from dataflow.correction import mappings
from dataflow.correction.refusals import field_named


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
    with open_desk() as desk:
        if field and old is not None:
            named, name = field_named(field), Author(by, None).name
            mappings.put(desk.connection, desk.checker, named, old, new, name)
        found = mappings.listed(desk.connection)
    if as_json:
        print_json(found)
    elif found:
        rows = [(m.field, m.old, m.new, m.mapped_by, m.mapped_at) for m in found]
        print_table("Mappings", ("Field", "Old", "New", "By", "When"), rows)
    else:
        click.echo("Nothing is mapped.")

"""`cases map`."""

import click

from dataflow.admin.amend.record import Author
from dataflow.cli.case_options import amounts_option, by_option, open_service
from dataflow.cli.case_reports import print_outcomes, print_preview
from dataflow.cli.conventions import cell, json_option, print_json, print_table
from dataflow.correction.cases import mappings
from dataflow.correction.refusals import field_named
from dataflow.store.mappings import listed


@click.command("map")
@click.argument("field", required=False)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--remove", is_flag=True, help="Stop mapping OLD.")
@click.option("--dry-run", is_flag=True, help="Show what would happen; change nothing.")
@by_option
@amounts_option
@json_option
def map_values(
    field: str | None,
    old: str | None,
    new: str | None,
    remove: bool,
    dry_run: bool,
    by: str,
    amounts: bool,
    as_json: bool,
) -> None:
    """List the outdated ids that the rules replace, or add one.

    \b
    Examples:
      agent-performance cases map CurrencyId RUR RUB
      agent-performance cases map CurrencyId RUR --remove
    """
    if (field or remove) and (old is None or remove == (new is not None)):
        raise click.UsageError("Give FIELD OLD NEW, or FIELD OLD --remove.")
    with open_service(dry_run=dry_run) as service:
        if field and old is not None:
            effect = mappings.change(service, field_named(field), old, new, Author(by, None))
            click.echo("\n".join(map(cell, effect.lines)), err=as_json)
            if dry_run:
                print_preview(effect.plans, effect.rows, amounts=amounts, as_json=as_json)
                return
            outcomes = service.wait(service.send(effect.plans, effect.taken), 30)
            if outcomes and not as_json:
                print_outcomes(outcomes, as_json=False)
        found = listed(service.connection)
    if as_json:
        print_json(found)
    elif found:
        rows = [(m.field, m.old, m.new, m.mapped_by, m.mapped_at) for m in found]
        print_table("Mappings", ("Field", "Old", "New", "By", "When"), rows)
    else:
        click.echo("Nothing is mapped.")

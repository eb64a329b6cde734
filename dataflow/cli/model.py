"""`cases model`."""

import click

from dataflow.admin.amend.record import Author
from dataflow.cli.case_decisions import print_preview, print_results
from dataflow.cli.case_options import amounts_option, by_option, open_service
from dataflow.cli.conventions import cell, confirm, json_option, print_json, print_table, yes_option
from dataflow.correction.cases import details, learned, suspects

_WAIT_SECONDS = 30


@click.command()
@click.option("--approve", "rule", metavar="RULE", help="Make an offer a standing rule.")
@click.option("--dry-run", is_flag=True, help="Show what the rule would do; change nothing.")
@by_option
@click.option("--note", help="Why, for the record.")
@yes_option
@amounts_option
@json_option
def model(
    rule: str | None,
    dry_run: bool,
    by: str,
    note: str | None,
    yes: bool,
    amounts: bool,
    as_json: bool,
) -> None:
    """The model's record on each kind of case, and the standing rules that it offers.

    \b
    Examples:
      agent-performance cases model
      agent-performance cases model --approve learned-1a2b3c4d --dry-run
    """
    if rule is None and (dry_run or note):
        raise click.UsageError("Name the rule with --approve.")
    with open_service(dry_run=dry_run) as service:
        connection, author = service.connection, Author(by, note)
        if rule is None:
            _print_record(learned.kinds(connection), as_json=as_json)
            for line in suspects.unchecked(connection):
                click.echo(cell(line), err=as_json)
            return
        plans = learned.preview(service, rule, author)
        kind, offer = learned.named(connection, rule)
        click.echo(f"{cell(kind.symptom)}: {cell(offer.means)}.", err=as_json)
        if dry_run or not (yes or as_json):
            rows = details.rows_after(connection, plans)
            print_preview(plans, rows, amounts=amounts, as_json=as_json)
        if dry_run:
            return
        confirm("Approve it, for these cases and for all that come?", yes=yes)
        learned.approve(service, rule, author, plans)
        service.follow(plans, _WAIT_SECONDS)
    click.echo(f"It is in force. `cases rule {rule} --remove` withdraws it.", err=as_json)
    print_results(plans, as_json=as_json)


def _print_record(kinds: list[learned.Kind], *, as_json: bool) -> None:
    if as_json:
        print_json(kinds)
        return
    if not kinds:
        click.echo("The model has no record yet. A running corrector learns from each decision.")
        return
    print_table(
        "The model's record",
        ("Kind of case", "Open", "Decisions", "First suggestion right"),
        [(k.symptom, k.open_cases, k.decisions, str(k.first)) for k in kinds],
    )
    print_table(
        "What it offers as a standing rule",
        ("Rule", "Kind of case", "Edit", "Right", "Status"),
        [(o.rule, k.symptom, o.means, str(o.tally), o.status) for k in kinds for o in k.offers],
    )
    click.echo(learned.BOUND)

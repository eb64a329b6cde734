"""`cases list`, `show` and `history`."""

import click

from dataflow.cli.case_options import amounts_option, group_option, open_service, with_conflicts
from dataflow.cli.case_tables import print_cases, print_decisions, print_details, print_groups
from dataflow.cli.conventions import cell, json_option, print_json
from dataflow.cli.parameters import CASE_ID
from dataflow.correction.cases import details, listing
from dataflow.correction.cases.listing import STATES, UNFINISHED, State
from dataflow.correction.intake.letters import Letter
from dataflow.errors import Fatal

_limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**6), default=50, show_default=True
)


@click.command("list")
@group_option
@click.option("--state", type=click.Choice([*STATES, "all"]), help="Default: open and repaired.")
@_limit_option
@amounts_option
@json_option
def list_cases(
    group: str | None, state: State | None, limit: int, amounts: bool, as_json: bool
) -> None:
    """Cases by cause, with counts and ages; or with --group, one by one.

    \b
    Examples:
      agent-performance dlq list
      agent-performance cases list --group AgentUserId.missing --state all
    """
    states = UNFINISHED if state is None else (state,) if state in STATES else STATES
    conflicts = with_conflicts()
    with open_service() as service:
        if group is None:
            groups, found = listing.groups(service.connection, states, conflicts=conflicts), []
        else:
            groups = []
            found = listing.page(
                service.connection, group, states, conflicts=conflicts, limit=limit
            )
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(groups or found)
    elif groups:
        print_groups(groups)
    elif found:
        print_cases(f"The oldest {limit:,}" if len(found) == limit else "Cases", found)
    else:
        click.echo("No such cases." if state or group else "No case is waiting.")


@click.command()
@click.argument("case_id", metavar="CASE", type=CASE_ID)
@click.option("--raw", is_flag=True, help="Print the message itself, from the DLQ, unmasked.")
@amounts_option
@json_option
def show(case_id: int, raw: bool, amounts: bool, as_json: bool) -> None:
    """What is wrong with one event, the evidence, the suggestions and the decisions.

    \b
    Examples:
      agent-performance cases show 17 --amounts
      agent-performance dlq show 17 --raw
    """
    with open_service() as service:
        found = details.of(service.connection, case_id)
        letter = service.intake.letters([found.case]).get(case_id) if raw else None
    if raw:
        if letter is None:
            raise Fatal(f"The DLQ has no message for case {case_id}.")
        _print_letter(letter, as_json=as_json)
        return
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(found)
    else:
        print_details(found)


@click.command()
@_limit_option
@amounts_option
@json_option
def history(limit: int, amounts: bool, as_json: bool) -> None:
    """The latest decisions, by rules, the model and people.

    \b
    Example:
      agent-performance cases history --limit 20
    """
    with open_service() as service:
        found = listing.history(service.connection, limit=limit)
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(found)
    elif found:
        print_decisions(found)
    else:
        click.echo("Nothing has been decided yet.")


def _print_letter(letter: Letter, *, as_json: bool) -> None:
    parts = {"key": letter.key, **{f"header {n}": v for n, v in letter.headers.items()}}
    texts = {
        name: (data and data.decode(errors="backslashreplace")) or None
        for name, data in (parts | {"value": letter.value}).items()
    }
    if as_json:
        print_json(texts)
    else:
        click.echo("\n".join(f"{cell(name)}: {cell(text)}" for name, text in texts.items()))


COMMANDS = (list_cases, show, history)

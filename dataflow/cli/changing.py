"""What the commands that change numbers share: their options, and preview, consent, result."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Final, NamedTuple, TypeVar

import click

from dataflow.admin.amend.record import Author
from dataflow.admin.progress import Advance
from dataflow.cli.conventions import (
    Decorator,
    confirm,
    json_option,
    login,
    options,
    print_json,
    progress,
    yes_option,
)
from dataflow.cli.rows import change_line
from dataflow.store.rows import RowChange

Plan = TypeVar("Plan")

ONLY_THE_LEDGER: Final = "In shadow only the ledger changes; these are the rows of its fold."


class Request(NamedTuple):
    """Who asks for a change, and how."""

    author: Author
    dry_run: bool
    yes: bool
    as_json: bool


def request_options(*, needs_reason: bool = True) -> Decorator:
    """The command gets these options as one argument, `request`."""

    def gathered(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def call(
            reason: str | None, by: str, dry_run: bool, yes: bool, as_json: bool, **others: Any
        ) -> None:
            if needs_reason and reason is None and not dry_run:
                raise click.UsageError("Say why with --reason, or look first with --dry-run.")
            command(request=Request(Author(by, reason), dry_run, yes, as_json), **others)

        return call

    return options(
        click.option("--reason", help=f"Why, for the record.{' Required.' * needs_reason}"),
        click.option("--by", default=login, help="Who, for the record.  [default: your login]"),
        click.option("--dry-run", is_flag=True, help="Only show what would change."),
        yes_option,
        json_option,
        gathered,
    )


def lines_of(changes: list[RowChange]) -> list[str]:
    return [change_line(c.agent_user_id, c.tenant_id, c.before, c.after) for c in changes]


def carry_out(
    request: Request,
    preview: Callable[[Advance], Plan],
    apply: Callable[[Plan | None, Advance], Plan],
    show: Callable[[Plan, bool], str | None],
) -> Plan:
    """Preview, ask, apply. With --yes nobody reads a preview, so it shows what was applied.

    `show` prints a plan, to stderr if told to, and returns the question, if there is anything
    to do.
    """
    plan, dry_run, as_json = None, request.dry_run, request.as_json
    if dry_run or not request.yes:
        with progress("Working out the change") as advance:
            plan = preview(advance)
        question = None if dry_run and as_json else show(plan, as_json)
        if dry_run or question is None:
            return plan
        confirm(question, yes=False)
    with progress("Making the change") as advance:
        applied = apply(plan, advance)
    if plan is None and not as_json:
        show(applied, False)
    return applied


def conclude(request: Request, result: dict[str, object], done: str) -> None:
    """`result` has the amendment's number under "amendment", if one was made."""
    if request.as_json:
        print_json({"applied": result["amendment"] is not None, **result})
    elif result["amendment"] is not None:
        click.echo(f"Amendment {result['amendment']}: {done}")
    elif request.dry_run:
        click.echo("This was a dry run. Nothing was changed.")
    else:
        click.echo("Nothing was changed.")

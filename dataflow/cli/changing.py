"""What the commands that change numbers share: their options, and preview, consent, result."""

import os
from collections.abc import Callable
from getpass import getuser
from typing import Any, TypeVar

import click

from dataflow.amendments.effects import RowChange
from dataflow.cli.conventions import confirm, json_option, print_json, progress, yes_option
from dataflow.cli.rows import change_line
from dataflow.inquiry.reading import Advance

Plan = TypeVar("Plan")
Decorator = Callable[[Any], Any]


def options(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def login() -> str:
    try:
        return getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return f"uid {os.getuid()}"


def change_options(*, needs_reason: bool = True) -> Decorator:
    return options(
        click.option("--reason", help=f"Why, for the record.{' Required.' * needs_reason}"),
        click.option("--by", default=login, help="Who, for the record.  [default: your login]"),
        click.option("--dry-run", is_flag=True, help="Only show what would change."),
        yes_option,
        json_option,
    )


def require_reason(reason: str | None, *, dry_run: bool) -> None:
    if reason is None and not dry_run:
        raise click.UsageError("Say why with --reason, or look first with --dry-run.")


def lines_of(changes: list[RowChange]) -> list[str]:
    return [change_line(c.agent_user_id, c.tenant_id, c.before, c.after) for c in changes]


def carry_out(
    preview: Callable[[Advance], Plan],
    apply: Callable[[Plan | None, Advance], Plan],
    show: Callable[[Plan, bool], str | None],
    *,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> Plan:
    """Preview, ask, apply. With `yes` nobody reads a preview, so it shows what was applied.

    `show` prints a plan, to stderr if told to, and returns the question, if there is anything
    to do.
    """
    plan = None
    if dry_run or not yes:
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


def conclude(result: dict[str, object], done: str, *, dry_run: bool, as_json: bool) -> None:
    """`result` has the amendment's number under "amendment", if one was made."""
    if as_json:
        print_json({"applied": result["amendment"] is not None, **result})
    elif result["amendment"] is not None:
        click.echo(f"Amendment {result['amendment']}: {done}")
    elif dry_run:
        click.echo("This was a dry run. Nothing was changed.")

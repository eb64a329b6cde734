"""`cases fix`, `accept`, `drop` and `replay`."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from dataflow.admin.amend.record import Author
from dataflow.cli.case_options import (
    amounts_option,
    by_option,
    group_option,
    open_service,
    with_conflicts,
)
from dataflow.cli.case_reports import print_outcomes, print_preview
from dataflow.cli.conventions import confirm, json_option, options, yes_option
from dataflow.cli.parameters import CASE_ID, SECONDS
from dataflow.correction.cases import listing, previews
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.plans import Plan, Planner
from dataflow.correction.cases.service import Outcome
from dataflow.correction.refusals import field_named
from dataflow.errors import Fatal

_options = options(
    click.argument("ids", metavar="[CASE]...", nargs=-1, type=CASE_ID),
    group_option,
    click.option("--dry-run", is_flag=True, help="Show what would happen; decide nothing."),
    by_option,
    click.option("--note", help="Why, for the record."),
    click.option(
        "--wait",
        type=SECONDS,
        default=30,
        show_default=True,
        help="Seconds to wait for the ledger to show the repairs.",
    ),
    yes_option,
    amounts_option,
    json_option,
)


def _deciding(command: Callable[..., None]) -> click.Command:
    epilog = "Exits 0 if every case ended as asked, 1 if any didn't, and 3 if some still wait."
    return click.command(epilog=epilog)(_options(command))


def _pairs(_: object, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter(f"use {option.metavar}")
    pairs = (each.split("=", 1) for each in given)
    return {field_named(name): value for name, value in pairs}


@_deciding
@click.option("--set", "values", metavar="FIELD=VALUE", multiple=True, callback=_pairs)
@click.option(
    "--take",
    "moves",
    metavar="FIELD=UNKNOWN",
    multiple=True,
    callback=_pairs,
    help="Take a field's value from an unknown field of the message.",
)
def fix(values: dict[str, str], moves: dict[str, str], **shared: Any) -> None:
    """Mend events and send them. The rules fill in what you leave out.

    \b
    Examples:
      agent-performance cases fix 17 --set Amount=1234.00 --dry-run --amounts
      agent-performance cases fix --group ToStatus.number=3 --set ToStatus=Paid
      agent-performance cases fix --group AgentUserId.missing --take AgentUserId=RealtorId
    """
    _decide(lambda planner, chosen: planner.fix(chosen, values, moves), **shared)


@_deciding
@click.option("--suggestion", type=click.IntRange(1), default=1, help="Its number in `show`.")
def accept(suggestion: int, **shared: Any) -> None:
    """Take the model's suggestion. For a conflict, amend the ledger to this event.

    \b
    Examples:
      agent-performance cases accept 17 --suggestion 2
      agent-performance cases accept --group TenantId.missing --dry-run
    """
    _decide(lambda planner, chosen: planner.accept(chosen, suggestion), **shared)


@_deciding
def drop(**shared: Any) -> None:
    """Count nothing for these events. For a conflict, keep the ledger's fact.

    \b
    Example:
      agent-performance cases drop 17 18 --note "test traffic"
    """
    _decide(Planner.drop, **shared)


@_deciding
@click.option("--all", "everything", is_flag=True, help="Every open dead letter.")
def replay(**shared: Any) -> None:
    """Send dead letters unchanged, if today's release and settings accept them.

    \b
    Examples:
      agent-performance dlq replay --all --dry-run
      REWARDS_CURRENCIES=RUB,USD agent-performance dlq replay --group \\
        CommissionAmount.CurrencyId.not-allowed=USD
    """
    _decide(Planner.replay, **shared)


def _decide(
    plan: Callable[[Planner, list[Case]], list[Plan]],
    *,
    ids: Sequence[int],
    group: str | None,
    everything: bool = False,
    dry_run: bool,
    by: str,
    note: str | None,
    wait: float,
    yes: bool,
    amounts: bool,
    as_json: bool,
) -> None:
    if bool(ids) + (group is not None) + everything != 1:
        raise click.UsageError("Name the cases: by their numbers, or with one option for many.")
    author = Author(by, note)
    with open_service(dry_run=dry_run) as service:
        connection, conflicts = service.connection, with_conflicts() and not everything
        if ids:
            chosen = listing.get(connection, ids)
        else:
            chosen = listing.page(connection, group, ["open"], conflicts=conflicts, limit=None)
        if group is not None and not chosen:
            raise Fatal("No open case has that cause. `list` shows the causes.")
        plans = plan(service.planner(author), chosen)
        decided = sum(each.decision is not None for each in plans)
        # Dead letters that were named one by one need no second look.
        asks = not yes and decided > 0 and (not ids or any(c.is_conflict for c in chosen))
        if dry_run or (asks and not as_json):
            rows = previews.of_plans(connection, plans)
            print_preview(plans, rows, amounts=amounts, as_json=as_json)
        if dry_run:
            raise SystemExit(0 if decided == len(plans) else 1)
        if asks:
            confirm(f"Decide {decided:,} of {len(plans):,} cases?", yes=False)
        outcomes = service.wait(service.carry_out(plans, author), wait)
    print_outcomes(outcomes, as_json=as_json)
    raise SystemExit(_exit_code(outcomes))


def _exit_code(outcomes: list[Outcome]) -> int:
    unfinished = {each.result for each in outcomes} - {"applied", "redundant", "dropped"}
    if unfinished - {"repaired", "unsent"}:
        return 1
    return 3 if unfinished else 0


COMMANDS = (fix, accept, drop, replay)

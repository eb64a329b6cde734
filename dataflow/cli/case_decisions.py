"""`cases fix`, `accept`, `drop`, `replay` and `map`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from getpass import getuser
from typing import Any

import click

from dataflow.amendments.effects import RowChange
from dataflow.amendments.record import Author
from dataflow.cli.case_listings import (
    CASE_ID,
    amounts_option,
    edits,
    group_option,
    open_desk,
    with_conflicts,
)
from dataflow.cli.conventions import cell, confirm, json_option, print_json, print_table, yes_option
from dataflow.correction import cases, dossier, evidence
from dataflow.correction.cases import Case
from dataflow.correction.desk import Outcome
from dataflow.correction.plans import Plan, Planner, row_changes
from dataflow.errors import Fatal
from dataflow.inquiry.table import COUNTERS, Counters

_SHOWN = 20
_DONE = ("applied", "redundant", "dropped")
_by_option = click.option("--by", default=getuser, help="Who decides. Default: your login.")


def _deciding(command: Callable[..., None]) -> click.Command:
    for option in (
        json_option,
        amounts_option,
        yes_option,
        click.option(
            "--wait",
            type=click.FloatRange(0),
            default=30,
            show_default=True,
            help="Seconds to wait for the ledger to show the repairs.",
        ),
        click.option("--note", help="Why, for the record."),
        _by_option,
        click.option("--dry-run", is_flag=True, help="Show what would happen; decide nothing."),
        group_option,
        click.argument("ids", metavar="[CASE]...", nargs=-1, type=CASE_ID),
    ):
        command = option(command)
    epilog = "Exits 0 if every case ended as asked, 1 if any didn't, and 3 if some still wait."
    return click.command(epilog=epilog)(command)


def _pairs(_: object, option: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter(f"use {option.metavar}")
    return {evidence.field_named(e.partition("=")[0]): e.partition("=")[2] for e in given}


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
def fix(values: dict[str, str], moves: dict[str, str], **options: Any) -> None:
    """Mend events and send them. The rules fill in what you leave out.

    \b
    Examples:
      agent-performance cases fix 17 --set Amount=1234.00 --dry-run --amounts
      agent-performance cases fix --group ToStatus.number=3 --set ToStatus=Paid
      agent-performance cases fix --group AgentUserId.missing --take AgentUserId=RealtorId
    """
    _decide(lambda planner, chosen: planner.fix(chosen, values, moves), **options)


@_deciding
@click.option("--suggestion", type=click.IntRange(1), default=1, help="Its number in `show`.")
def accept(suggestion: int, **options: Any) -> None:
    """Take the model's suggestion. For a conflict, amend the ledger to this event.

    \b
    Examples:
      agent-performance cases accept 17 --suggestion 2
      agent-performance cases accept --group TenantId.missing --dry-run
    """
    _decide(lambda planner, chosen: planner.accept(chosen, suggestion), **options)


@_deciding
def drop(**options: Any) -> None:
    """Count nothing for these events. For a conflict, keep the ledger's fact.

    \b
    Example:
      agent-performance cases drop 17 18 --note "test traffic"
    """
    _decide(Planner.drop, **options)


@_deciding
@click.option("--all", "everything", is_flag=True, help="Every open dead letter.")
def replay(**options: Any) -> None:
    """Send dead letters unchanged, if today's release and settings accept them.

    \b
    Examples:
      agent-performance dlq replay --all --dry-run
      REWARDS_CURRENCIES=RUB,USD agent-performance dlq replay --group \\
        CommissionAmount.CurrencyId.not-allowed=USD
    """
    _decide(Planner.replay, **options)


@click.command("map")
@click.argument("field", required=False)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--remove", is_flag=True, help="Stop mapping OLD.")
@_by_option
@json_option
def map_ids(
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
            named, name = evidence.field_named(field), Author(by, None).name
            evidence.set_mapping(desk.connection, desk.checker, named, old, new, name)
        found = evidence.mappings(desk.connection)
    if as_json:
        print_json(found)
    elif found:
        rows = [(m.field, m.old, m.new, m.mapped_by, m.mapped_at) for m in found]
        print_table("Mappings", ("Field", "Old", "New", "By", "When"), rows)
    else:
        click.echo("Nothing is mapped.")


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
    with open_desk() as desk:
        connection, conflicts = desk.connection, with_conflicts() and not everything
        if ids:
            chosen = cases.get(connection, ids)
        else:
            chosen = cases.page(connection, group, ["open"], conflicts=conflicts, limit=None)
        if group is not None and not chosen:
            raise Fatal("No open case has that cause. `list` shows the causes.")
        plans = plan(desk.planner(author), chosen)
        verdicts = [each.verdict for each in plans if each.verdict]
        asks = not yes and bool(verdicts) and (not ids or any(c.is_conflict for c in chosen))
        if dry_run or (asks and not as_json):
            counted = [each.fields for each in verdicts if each.action in ("repair", "amend")]
            _preview(plans, row_changes(connection, counted), amounts=amounts, as_json=as_json)
        if dry_run:
            raise SystemExit(int(len(verdicts) < len(plans)))
        if asks:
            confirm(f"Decide {len(verdicts):,} of {len(plans):,} cases?", yes=False)
        outcomes = desk.wait(desk.carry_out(plans, author), wait)
    _report(outcomes, as_json=as_json)
    results = {each.result for each in outcomes}.difference(_DONE)
    raise SystemExit(1 if results - {"repaired", "unsent"} else 3 if results else 0)


def _preview(plans: list[Plan], rows: list[RowChange], *, amounts: bool, as_json: bool) -> None:
    shown = plans if as_json else plans[:_SHOWN]
    shown = shown if amounts else dossier.masked(shown)
    steps = [
        {"agent_user_id": row.agent_user_id, "tenant_id": row.tenant_id}
        | {name: _step(row, column, amounts=amounts) for name, column in COUNTERS.items()}
        for row in rows
    ]
    if as_json:
        planned = [{"case": p.case.id, "verdict": p.verdict, "refusal": p.refusal} for p in shown]
        print_json({"cases": planned, "rows": steps})
        return
    lines = [
        (str(p.case.id), p.verdict.action, edits(p.verdict.changes) or p.verdict.evidence)
        if p.verdict
        else (str(p.case.id), "nothing", p.refusal)
        for p in shown
    ]
    decided = sum(each.verdict is not None for each in plans)
    print_table(_title("What would happen", len(plans)), ("Case", "Action", ""), lines)
    headers = ("Agent", "Tenant", *map(str.capitalize, COUNTERS))
    print_table(_title("Rows", len(steps)), headers, [list(s.values()) for s in steps[:_SHOWN]])
    click.echo(f"{decided:,} of {len(plans):,} cases would be decided.")


def _step(row: RowChange, column: str, *, amounts: bool) -> str | None:
    before, after = getattr(row.before or Counters(), column), getattr(row.after, column)
    if before == after:
        return None
    return f"{cell(before)} -> {cell(after)}" if amounts or type(after) is int else dossier.MASK


def _report(outcomes: list[Outcome], *, as_json: bool) -> None:
    if as_json:
        print_json(outcomes)
        return
    alike: defaultdict[tuple[str, str | None], list[int]] = defaultdict(list)
    for each in outcomes:
        alike[each.result, each.detail].append(each.case)
    rows = [
        (result, len(ids), ", ".join(map(str, ids[:8])) + ", ..." * (len(ids) > 8), detail)
        for (result, detail), ids in alike.items()
    ]
    print_table("What became of them", ("Result", "Cases", "Which", "Why"), rows)
    if not rows:
        click.echo("No dead letter is open.")


def _title(title: str, total: int) -> str:
    return f"{title}: the first {_SHOWN} of {total:,}" if total > _SHOWN else title


COMMANDS = (fix, accept, drop, replay, map_ids)

"""`cases fix`, `accept`, `drop`, `replay`, `undo` and `map`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import click

from dataflow.admin.amend.record import Author
from dataflow.cli.case_listings import edits
from dataflow.cli.case_options import (
    amounts_option,
    by_option,
    dead_letters_option,
    group_option,
    number,
    open_service,
)
from dataflow.cli.conventions import (
    cell,
    confirm,
    json_option,
    options,
    print_json,
    print_table,
    yes_option,
)
from dataflow.cli.parameters import CASE_ID, SECONDS
from dataflow.correction.cases import details, listing, mappings
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.plans import Planner
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.checker import field_named
from dataflow.correction.intake.drafts import AGENT, AMOUNT
from dataflow.domain.totals import COUNTERS, Counters
from dataflow.errors import Fatal
from dataflow.store.mappings import listed
from dataflow.store.rows import RowChange

_SHOWN = 20
_WAIT_SECONDS = 30

_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Show what would happen; change nothing."
)
_options = options(
    click.argument("ids", metavar="[CASE]...", nargs=-1, type=CASE_ID),
    group_option,
    dead_letters_option,
    _dry_run_option,
    by_option,
    click.option("--note", help="Why, for the record."),
    click.option(
        "--wait",
        type=SECONDS,
        default=_WAIT_SECONDS,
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
@click.option(
    "--suggestion", type=click.IntRange(1), help="Its number in `show`. Default: the best."
)
def accept(suggestion: int | None, **shared: Any) -> None:
    """Take a suggestion. For a conflict, amend the ledger to this event.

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


@_deciding
@click.option(
    "--decided-by", help="With --group: only what this person, `rules` or `model` decided."
)
def undo(decided_by: str | None, **shared: Any) -> None:
    """Take back the last decision on each case, whoever made it. The case opens again.

    \b
    Examples:
      agent-performance cases undo 17 --note "it was 500, not 50000"
      agent-performance cases undo --group TenantId.missing --decided-by model --dry-run
    """
    if decided_by and shared["group"] is None:
        raise click.UsageError("--decided-by goes with --group.")
    _decide(Planner.undo, undoing=True, decided_by=decided_by, **shared)


@click.command("map")
@click.argument("field", required=False)
@click.argument("old", required=False)
@click.argument("new", required=False)
@click.option("--remove", is_flag=True, help="Stop mapping OLD.")
@options(_dry_run_option, by_option, amounts_option, json_option)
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
    """Say what an unknown or outdated value means, in past and future events; or list mappings.

    \b
    Examples:
      agent-performance cases map ToStatus Payed Paid --dry-run
      agent-performance cases map CancelReason DealFellThrough DealCancelled
      agent-performance cases map TenantId OLD-GUID NEW-GUID --dry-run
      agent-performance cases map CurrencyId RUR RUB
      agent-performance cases map CurrencyId RUR --remove
    """
    if (field or remove) and (old is None or remove == (new is not None)):
        raise click.UsageError("Give FIELD OLD NEW, or FIELD OLD --remove.")
    with open_service(dry_run=dry_run) as service:
        if field and old is not None:
            effect = mappings.change(service, field_named(field), old, new, Author(by, None))
            if dry_run:
                click.echo("This is a dry run, and changes nothing. It would report:", err=as_json)
            click.echo("\n".join([*map(cell, effect.lines), ""]), err=as_json)
            if dry_run:
                rows = details.rows_after(service.connection, effect.plans)
                print_preview(effect.plans, effect.rows + rows, amounts=amounts, as_json=as_json)
                return
            if effect.plans:
                service.follow(effect.plans, _WAIT_SECONDS)
                if not as_json:
                    print_results(effect.plans, as_json=False)
        found = listed(service.connection)
    if as_json:
        print_json(found)
    elif found:
        lines = [(m.field, m.old, m.new, m.mapped_by, m.mapped_at) for m in found]
        print_table("Mappings", ("Field", "Old", "New", "By", "When"), lines)
    else:
        click.echo("Nothing is mapped.")


def _decide(
    plan: Callable[[Planner, list[Case]], list[Plan]],
    *,
    ids: Sequence[int],
    group: str | None,
    dead_letters: bool,
    everything: bool = False,
    undoing: bool = False,
    decided_by: str | None = None,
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
        connection, only = service.connection, dead_letters or everything
        if ids:
            chosen = listing.get(connection, ids)
        else:
            states = listing.DECIDED if undoing else listing.OPEN
            chosen = listing.page(connection, group, states, dead_letters=only, limit=None)
        if decided_by:
            past = listing.decisions_of(connection, [case.id for case in chosen])
            last_by = {each.case_id: each.decided_by for each in past}
            chosen = [case for case in chosen if last_by.get(case.id) == decided_by]
        if group is not None and not chosen:
            which = "such decided" if undoing else "open"
            raise Fatal(f"No {which} case has that cause. `list --state all` shows the causes.")
        plans = plan(Planner(service, author), chosen)
        decided = sum(each.decision is not None for each in plans)
        # Dead letters that were named one by one need no second look.
        is_plain = ids and not undoing and not any(c.is_conflict or c.is_suspect for c in chosen)
        asks = not yes and decided > 0 and not is_plain
        if dry_run or (asks and not as_json):
            rows = details.rows_after(connection, plans)
            print_preview(plans, rows, amounts=amounts, as_json=as_json)
        for warning in [f"case {p.case.id}: {w}" for p in plans for w in p.warnings][:_SHOWN]:
            click.echo(f"Warning: {warning}.", err=True)
        if dry_run:
            raise SystemExit(0 if decided == len(plans) else 1)
        if asks:
            confirm(
                f"{'Undo' if undoing else 'Decide'} {decided:,} of {len(plans):,} cases?", yes=False
            )
        service.decide(plans, author)
        service.follow(plans, wait)
    print_results(plans, as_json=as_json)
    as_asked = {"applied", "open"} if undoing else {"applied", "redundant", "dropped"}
    if unfinished := {each.result for each in plans} - as_asked:
        raise SystemExit(3 if unfinished <= {"repaired", "unsent"} else 1)


def print_preview(
    plans: list[Plan], rows: list[RowChange], *, amounts: bool, as_json: bool
) -> None:
    def step(row: RowChange, column: str) -> str | None:
        before, after = getattr(row.before or Counters(), column), getattr(row.after, column)
        if before == after:
            return None
        return f"{cell(before)} -> {cell(after)}" if amounts or type(after) is int else details.MASK

    def title(text: str, total: int) -> str:
        return f"{text}: the first {_SHOWN} of {total:,}" if total > _SHOWN else text

    shown = plans if as_json else plans[:_SHOWN]
    shown = shown if amounts else details.masked(shown)
    steps = [
        {"agent_user_id": row.agent_user_id, "tenant_id": row.tenant_id}
        | {name: step(row, column) for name, column in COUNTERS.items()}
        for row in rows
    ]
    if as_json:
        cases = [
            {"case": number(p.case.id), "decision": p.decision, "refusal": p.detail} for p in shown
        ]
        print_json({"cases": cases, "rows": steps})
        return
    lines = []
    for each in shown:
        made = each.decision
        what = (
            (made.action, edits(made.changes) or made.evidence)
            if made
            else ("nothing", each.detail)
        )
        fields = (made and made.fields) or each.case.fields
        about = fields.get(AGENT), fields.get(AMOUNT)
        lines.append((str(number(each.case.id) or "new"), *about, *what))
    print_table(
        title("What would happen", len(plans)), ("Case", "Agent", "Amount", "Action", ""), lines
    )
    headers = ("Agent", "Tenant", *map(str.capitalize, COUNTERS))
    print_table(title("Rows", len(steps)), headers, [list(s.values()) for s in steps[:_SHOWN]])
    if plans or not rows:
        decided = sum(each.decision is not None for each in plans)
        click.echo(f"{decided:,} of {len(plans):,} cases would be decided.")


def print_results(plans: list[Plan], *, as_json: bool) -> None:
    if as_json:
        print_json([{"case": p.case.id, "result": p.result, "detail": p.detail} for p in plans])
        return
    alike: defaultdict[tuple[str, str | None], list[int]] = defaultdict(list)
    for each in plans:
        alike[each.result, each.detail].append(each.case.id)
    rows = [
        (result, len(ids), ", ".join(map(str, ids[:8])) + ", ..." * (len(ids) > 8), detail)
        for (result, detail), ids in alike.items()
    ]
    print_table("What became of them", ("Result", "Cases", "Which", "Why"), rows)
    if not rows:
        click.echo("No dead letter is open.")


COMMANDS = (fix, accept, drop, replay, undo, map_values)

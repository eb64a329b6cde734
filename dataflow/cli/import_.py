"""`agent-performance import`."""

from functools import partial
from pathlib import Path

import click

from dataflow.admin.backfill import importing
from dataflow.admin.backfill.statements import contract_for
from dataflow.cli import changing
from dataflow.cli.conventions import cell, progress
from dataflow.cli.parameters import FILE, decimal_mark_option
from dataflow.cli.rows import print_lines
from dataflow.errors import Fatal
from dataflow.settings import Settings
from dataflow.store.connection import session

_REMARKS = {
    "undated": "New facts with no time, which belong to no period: {:,}. To date them, import "
    "again with paid_at and cancelled_at.",
    "assumed": "New facts that take their accrual's whole amount, for lack of a paid_amount or "
    "cancelled_amount: {:,}.",
    "set_aside": "New facts in another currency than their row's, set aside: {:,}.",
    "voided": "Known, and voided: {:,}. They count after `agent-performance void --undo`.",
    "waiting": "Known only as conflicts: {:,}. They count after `agent-performance supersede`.",
}


@click.command("import")
@click.argument("file", type=FILE)
@click.option("--skip-bad", is_flag=True, help="Send the good lines even if some are bad.")
@decimal_mark_option
@changing.request_options()
def import_(
    file: Path, skip_bad: bool, decimal_mark: str | None, request: changing.Request
) -> None:
    """Send the facts that the ledger lacks through the corrected topic.

    FILE is the CSV export of the accruals table, or events: JSON Lines, a JSON array or a
    Kafka tool's dump. It is safe to repeat, and fills in the times of undated facts. With
    a bad line, it sends nothing and exits 1.

    \b
    Examples:
      agent-performance import accruals.csv --dry-run
      agent-performance import accruals.csv --reason "Expired history" && agent-performance wait
    """
    settings = Settings.load()
    with session(settings) as connection:
        contract = contract_for(connection, settings.currencies)
        with progress("Reading the file") as advance:
            lines = importing.read_any(file, contract, decimal_mark, advance)
            plan = importing.preview(connection, lines, settings.limits)
        for bad in plan.bad_lines:
            click.echo(f"{file.name}, line {bad.line}: {cell(bad.reason)}", err=True)
        refused = bool(plan.bad_lines) and not skip_bad
        if not refused:
            apply = partial(importing.apply, connection, settings, plan, cell(file.name))
            plan = changing.carry_out(
                request,
                lambda _: plan,
                lambda _, advance: apply(request.author, advance),
                partial(_show, whole=request.dry_run),
            )
    result: dict[str, object] = {
        "amendment": plan.number,
        "new": len(plan.new),
        "conflicting": len(plan.conflicting),
        "dated": len(plan.times),
        **{name: getattr(plan, name) for name in (*_REMARKS, "known", "bad_lines", "rows")},
    }
    if request.as_json or not refused:
        done = "sent. `agent-performance wait` returns once the worker has read them."
        changing.conclude(request, result, done if plan.new or plan.conflicting else "done.")
    if refused:
        count = len(plan.bad_lines)
        raise Fatal(f"Nothing was sent. Bad lines: {count:,}. Mend them, or pass --skip-bad.")


def _show(plan: importing.Import, err: bool, *, whole: bool) -> str | None:
    print_lines(changing.lines_of(plan.rows), whole=whole, err=err)
    lines = [f"New facts: {len(plan.new):,}. Known: {plan.known:,}. Rows: {len(plan.rows):,}."]
    if plan.conflicting:
        lines.append(
            f"Facts that disagree with the counted ones: {len(plan.conflicting):,}. They become "
            "conflicts, and count only after `agent-performance supersede`."
        )
    if plan.times:
        lines.append(f"Undated facts that get their time: {len(plan.times):,}.")
    lines += [text.format(n) for name, text in _REMARKS.items() if (n := getattr(plan, name))]
    if plan.shadow:
        lines.append(changing.ONLY_THE_LEDGER)
    click.echo("\n".join(lines), err=err)
    return "Import these?" if plan.new or plan.conflicting or plan.times else None

"""`agent-performance import`."""

from pathlib import Path

import click

from dataflow.admin.backfill import importing
from dataflow.admin.backfill.events import read_any
from dataflow.admin.backfill.statements import contract_for
from dataflow.cli import changing
from dataflow.cli.conventions import cell, confirm, progress
from dataflow.cli.parameters import FILE, decimal_mark_option
from dataflow.cli.rows import print_lines
from dataflow.errors import Fatal
from dataflow.settings import Settings
from dataflow.store.connection import session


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
    `kcat -J` dump. It is safe to repeat. With a bad line, it sends nothing and exits 1.

    \b
    Examples:
      agent-performance import accruals.csv --dry-run
      agent-performance import accruals.csv --reason "Expired history" && agent-performance wait
    """
    settings = Settings.load()
    author, dry_run, yes, as_json = request
    with session(settings) as connection:
        contract = contract_for(connection, settings.currencies)
        with progress("Reading the file") as advance:
            plan = importing.preview(connection, read_any(file, contract, decimal_mark, advance))
        for bad in plan.bad_lines:
            click.echo(f"{file.name}, line {bad.line}: {cell(bad.reason)}", err=True)
        refused = bool(plan.bad_lines) and not skip_bad
        sends = bool(plan.new or plan.conflicting) and not dry_run and not refused
        if not refused and (not as_json or (sends and not yes)):
            _show(plan, whole=dry_run, err=as_json)
        number = None
        if sends:
            confirm("Send these facts?", yes=yes)
            with progress("Sending") as advance:
                source = cell(file.name)
                number = importing.send(connection, settings, plan, source, author, advance)
    result: dict[str, object] = {
        "amendment": number,
        "new": len(plan.new),
        "conflicting": len(plan.conflicting),
        "set_aside": plan.set_aside,
        "known": plan.known,
        "bad_lines": plan.bad_lines,
        "rows": plan.rows,
    }
    if as_json or not refused:
        done = "sent. `agent-performance wait` returns once the worker has counted them."
        changing.conclude(request, result, done)
    if refused:
        count = len(plan.bad_lines)
        raise Fatal(f"Nothing was sent. Bad lines: {count:,}. Mend them, or pass --skip-bad.")


def _show(plan: importing.Import, *, whole: bool, err: bool) -> None:
    print_lines(changing.lines_of(plan.rows), whole=whole, err=err)
    lines = [f"New facts: {len(plan.new):,}. Known: {plan.known:,}. Rows: {len(plan.rows):,}."]
    if plan.conflicting:
        lines.append(
            f"Facts that disagree with the counted ones: {len(plan.conflicting):,}. They become "
            "conflicts, and count only after `agent-performance supersede`."
        )
    if plan.set_aside:
        lines.append(f"Facts in another currency than their row's, set aside: {plan.set_aside:,}.")
    if plan.shadow:
        lines.append(changing.ONLY_THE_LEDGER)
    click.echo("\n".join(lines), err=err)

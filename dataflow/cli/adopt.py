"""`agent-performance adopt`."""

from collections import Counter
from functools import partial

import click
from msgspec import structs

from dataflow.admin.takeover import adoption, undo_adoption
from dataflow.admin.takeover.adoption import Adoption
from dataflow.admin.takeover.undo_adoption import UndoneAdoption
from dataflow.cli import changing
from dataflow.cli.rows import print_lines
from dataflow.cli.verify import difference_line, legend
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store.connection import session


@click.command()
@click.option("--undo", is_flag=True, help="Put the old counters and offsets back.")
@click.option("--lose-history", is_flag=True, help="Go on although rows hold history that we lack.")
@changing.request_options(needs_reason=False)
def adopt(undo: bool, lose_history: bool, request: changing.Request) -> None:
    """Take the table over from the old consumer, after a run in shadow.

    It saves the old counters and the group's offsets, and writes our rows, in one transaction.
    It refuses while the group has live members, the table can't hold our values exactly, or a row
    would lose history that the ledger lacks.

    \b
    Examples:
      agent-performance adopt --dry-run
      agent-performance adopt --reason "CHG-1042"
      agent-performance adopt --undo
    """
    if undo and lose_history:
        raise click.UsageError("--lose-history doesn't go with --undo.")
    settings, author = Settings.load(), request.author
    plan: Adoption | UndoneAdoption
    with session(settings) as connection:
        where = connection, Cluster(settings), settings
        if undo:
            plan = changing.carry_out(
                request,
                partial(undo_adoption.preview, *where),
                lambda _, advance: undo_adoption.undo(*where, author, advance),
                partial(_show_undo, whole=request.dry_run),
            )
            done = "the old counters and offsets are back, and we are in shadow. "
            done += "The old consumer can start."
        else:
            plan = changing.carry_out(
                request,
                partial(adoption.preview, *where),
                partial(adoption.adopt, *where, author, lose_history=lose_history),
                partial(_show_adoption, whole=request.dry_run, lose_history=lose_history),
            )
            done = "the table is ours. A running worker leaves shadow by itself."
    result = structs.asdict(plan) | {"expired": [span._asdict() for span in plan.expired]}
    result["amendment"] = result.pop("number")
    result.pop("old_counters_digest", None)
    changing.conclude(request, result, done)


def _show_adoption(plan: Adoption, err: bool, *, whole: bool, lose_history: bool) -> str:
    print_lines([difference_line(row) for row in plan.rows], whole=whole, err=err)
    lines = [
        f"Rows that change: {len(plan.rows):,}.",
        *legend(Counter(cause for row in plan.rows for cause in row.causes)),
        *(f"Expired before we could read it: {span}" for span in plan.expired),
        f"Withheld dead letters, which go to the DLQ: {plan.withheld_dead_letters:,}.",
    ]
    if plan.expired:
        lines.append("Our numbers lack the expired events, unless they have been imported.")
    click.echo("\n".join(lines), err=err)
    if not (lose_history or whole):
        plan.refuse_to_lose_history()
    elif not lose_history and plan.losing_history:
        click.echo("It will refuse to lose history: import that, or pass --lose-history.", err=err)
    return "Replace the old consumer's counters with ours?"


def _show_undo(plan: UndoneAdoption, err: bool, *, whole: bool) -> str:
    print_lines(changing.lines_of(plan.rows), whole=whole, err=err)
    lines = [
        f"Rows that change: {len(plan.rows):,}. Group offsets: {len(plan.offsets):,}.",
        *(f"Expired since, so the old consumer will miss it: {span}" for span in plan.expired),
    ]
    click.echo("\n".join(lines), err=err)
    return "Put the old counters and offsets back?"

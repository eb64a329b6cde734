"""What `void` and `supersede` share: naming the facts, and showing the amendment."""

from datetime import datetime
from functools import partial
from pathlib import Path

import click

from dataflow.admin.amend import amendments
from dataflow.admin.amend.amendments import Action, Amendment, Plan
from dataflow.admin.backfill.id_lists import read_ids
from dataflow.cli import changing
from dataflow.cli.conventions import options
from dataflow.cli.parameters import FILE, GUID, INSTANT, OFFSETS
from dataflow.cli.rows import print_lines
from dataflow.domain.facts import KINDS
from dataflow.settings import DatabaseSettings, Topics
from dataflow.store.amendments import Offsets, Selection
from dataflow.store.connection import session

amendment_options = options(
    click.option("--accrual", "accruals", type=GUID, multiple=True, help="May be repeated."),
    click.option("--file", type=FILE, help="Accrual ids: one a line, or a CSV column accrual_id."),
    click.option("--since", type=INSTANT, help="Event time, included."),
    click.option("--until", type=INSTANT, help="Event time, left out."),
    click.option(
        "--offsets",
        type=OFFSETS,
        multiple=True,
        help="Both ends included; may be repeated. TOPIC may be created, status or corrected.",
    ),
    click.option("--kind", "kinds", type=click.Choice(KINDS, case_sensitive=False), multiple=True),
    changing.request_options(),
)

_NOTHING = {
    "void": "No fact matches, or those that do are voided already.",
    "restore": "No voided fact matches.",
    "supersede": "No fact that matches has a conflict. A range names the wrong events, not the "
    "ones that put them right.",
}


def run(
    action: Action,
    *,
    accruals: tuple[str, ...],
    file: Path | None,
    since: datetime | None,
    until: datetime | None,
    offsets: tuple[tuple[str, int, int, int], ...],
    kinds: tuple[str, ...],
    request: changing.Request,
) -> None:
    selection = Selection(
        accruals=sorted({*accruals, *(read_ids(file) if file else ())}) or None,
        since=since,
        until=until,
        offsets=[Offsets(_topic(name), *span) for name, *span in offsets] or None,
        kinds=list(kinds) or None,
    )
    amendment = Amendment(action, selection)
    with session(DatabaseSettings.load()) as connection:
        plan = changing.carry_out(
            request,
            partial(amendments.preview, connection, amendment),
            partial(amendments.apply, connection, amendment, request.author),
            partial(_show, action, whole=request.dry_run),
        )
    result = {"amendment": plan.number, "action": action, "facts": len(plan.edits)}
    done = "done."
    details = {"shadow": plan.shadow, "rows": plan.rows}
    changing.conclude(request, {**result, **details}, done)


def _topic(name: str) -> str:
    topics = Topics.load()
    roles = dict(zip(("created", "status", "corrected"), topics.inputs, strict=True))
    if name not in (*roles, *topics.inputs):
        raise click.UsageError(
            f"--offsets: {name} isn't created, status, corrected or their topic."
        )
    return roles.get(name, name)


def _show(action: Action, plan: Plan, err: bool, *, whole: bool) -> str | None:
    if not plan.edits:
        click.echo(_NOTHING[action], err=err)
        return None
    print_lines(changing.lines_of(plan.rows), whole=whole, err=err)
    accruals = len({fact.accrual_id for _, fact in plan.edits})
    figures = f"Facts: {len(plan.edits):,}. Accruals: {accruals:,}. Rows: {len(plan.rows):,}."
    click.echo(figures, err=err)
    if action == "supersede" and (revived := len(plan.revived)):
        click.echo(f"Voided facts that count again, in their new terms: {revived:,}.", err=err)
    if plan.still_voided:
        click.echo(
            f"Other facts of those accruals, which stay voided: {plan.still_voided:,}. "
            "`agent-performance void --undo` brings them back.",
            err=err,
        )
    if plan.shadow:
        click.echo(changing.ONLY_THE_LEDGER, err=err)
    return f"{action.title()} these facts?"

"""`agent-performance void` and `supersede`."""

from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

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

_amendment_options = options(
    click.option("--accrual", "accruals", type=GUID, multiple=True, help="May be repeated."),
    click.option("--file", type=FILE, help="Accrual ids: one a line, or a CSV column accrual_id."),
    click.option("--since", type=INSTANT, help="Event time, included. Undated facts have none."),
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
    "supersede": "No fact that matches has a later conflict. A range names the wrong events, not "
    "the ones that put them right.",
}


@click.command()
@click.option("--undo", is_flag=True, help="Bring voided facts back.")
@_amendment_options
def void(undo: bool, **given: Any) -> None:
    """Take facts out of the counters, such as those of phantom accruals.

    They stay in the ledger, marked, so no replay brings them back. A fact must meet every
    condition that you give.

    \b
    Examples:
      agent-performance void --accrual 9b2f6c1e-5a0d-4c8e-b7a3-1d2e3f4a5b6c --reason "Test deal"
      agent-performance void --offsets created:3:1200-1750 --dry-run
      agent-performance void --undo --file ids.txt --reason "They were real" --yes
    """
    _run("restore" if undo else "void", **given)


@click.command()
@_amendment_options
def supersede(**given: Any) -> None:
    """Let the conflicting later event win over the counted one.

    Name the counted facts, which are the wrong ones. Where a fact has several conflicts, the
    latest wins. A voided fact counts again, in its new terms.

    \b
    Examples:
      agent-performance supersede --since 2026-03-01T09:00Z --until 2026-03-01T11:30Z --dry-run
      agent-performance supersede --file ids.txt --reason "Amounts were sent times 100"
    """
    _run("supersede", **given)


def _run(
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
            lambda _: amendments.preview(connection, amendment),
            lambda seen, _: amendments.apply(connection, amendment, request.author, seen),
            partial(_show, amendment, whole=request.dry_run),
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


def _show(amendment: Amendment, plan: Plan, err: bool, *, whole: bool) -> str | None:
    action, accruals = amendment.action, {fact.accrual_id for _, fact in plan.edits}
    print_lines(changing.lines_of(plan.rows), whole=whole, err=err)
    figures = f"Facts: {len(plan.edits):,}. Accruals: {len(accruals):,}. Rows: {len(plan.rows):,}."
    lines = [figures if plan.edits else _NOTHING[action]]
    remarks = {
        "Accruals that you named, and that stay as they are: {:,}.": (
            len(set(amendment.selection.accruals or ()) - accruals) if accruals else 0
        ),
        "Facts that are later than their conflicts, and stay: {:,}. `agent-performance cases "
        "accept` lets such a conflict win.": plan.passed_over,
        "Voided facts that count again, in their new terms: {:,}.": (
            len(plan.revived) if action == "supersede" else 0
        ),
        "Other facts of those accruals, which stay voided: {:,}. `agent-performance void --undo` "
        "brings them back.": plan.still_voided,
    }
    lines += [text.format(count) for text, count in remarks.items() if count]
    if plan.shadow and plan.edits:
        lines.append(changing.ONLY_THE_LEDGER)
    click.echo("\n".join(lines), err=err)
    return f"{action.title()} these facts?" if plan.edits else None

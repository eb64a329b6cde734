"""What a decision on cases would do, and what became of it."""

from collections import defaultdict

import click

from dataflow.admin.amend.effects import RowChange
from dataflow.admin.reports.table import COUNTERS, Counters
from dataflow.cli.case_options import number
from dataflow.cli.case_tables import edits
from dataflow.cli.conventions import cell, print_json, print_table
from dataflow.correction.cases import details
from dataflow.correction.cases.plans import Plan
from dataflow.correction.cases.service import Outcome

_SHOWN = 20


def print_preview(
    plans: list[Plan], rows: list[RowChange], *, amounts: bool, as_json: bool
) -> None:
    shown = plans if as_json else plans[:_SHOWN]
    shown = shown if amounts else details.masked(shown)
    steps = [
        {"agent_user_id": row.agent_user_id, "tenant_id": row.tenant_id}
        | {name: _step(row, column, amounts=amounts) for name, column in COUNTERS.items()}
        for row in rows
    ]
    if as_json:
        planned = [
            {"case": number(p.case.id), "decision": p.decision, "refusal": p.refusal} for p in shown
        ]
        print_json({"cases": planned, "rows": steps})
        return
    lines = [
        (
            str(number(p.case.id) or "new"),
            p.decision.action,
            edits(p.decision.changes) or p.decision.evidence,
        )
        if p.decision
        else (str(number(p.case.id) or "new"), "nothing", p.refusal)
        for p in shown
    ]
    decided = sum(each.decision is not None for each in plans)
    print_table(_title("What would happen", len(plans)), ("Case", "Action", ""), lines)
    headers = ("Agent", "Tenant", *map(str.capitalize, COUNTERS))
    print_table(_title("Rows", len(steps)), headers, [list(s.values()) for s in steps[:_SHOWN]])
    click.echo(f"{decided:,} of {len(plans):,} cases would be decided.")


def _step(row: RowChange, column: str, *, amounts: bool) -> str | None:
    before, after = getattr(row.before or Counters(), column), getattr(row.after, column)
    if before == after:
        return None
    return f"{cell(before)} -> {cell(after)}" if amounts or type(after) is int else details.MASK


def print_outcomes(outcomes: list[Outcome], *, as_json: bool) -> None:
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

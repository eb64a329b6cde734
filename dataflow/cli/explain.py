"""`agent-performance explain`."""

import click
from msgspec import structs

from dataflow.admin.reports import explanation, statement
from dataflow.admin.reports.explanation import Entry, Explanation
from dataflow.cli.conventions import json_option, print_json, print_table
from dataflow.cli.parameters import GUID
from dataflow.cli.periods import print_report, with_period
from dataflow.cli.rows import HEADERS, SET_ASIDE, SHADOW, cells
from dataflow.domain.facts import Fact
from dataflow.domain.periods import Period
from dataflow.domain.totals import CANCELLED_ELSEWHERE, COUNTERS, PAID_AND_CANCELLED
from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import session, snapshot
from dataflow.store.entries import Scope
from dataflow.store.explanations import About

_REMARKS = {
    "voided": "set aside: voided",
    "other-currency": "set aside: not the row's currency",
    "awaits-creation": "its creation hasn't come",
    "unmapped-reason": "its reason has no mapping, so the deal stays won",
    PAID_AND_CANCELLED: "anomaly: also paid, and that stays",
    CANCELLED_ELSEWHERE: "anomaly: created in another row or currency",
}
_TERMS = ("Accrual", "Fact", "Amount", "Currency", "Agent", "Tenant", "Completed", "Origin")


@click.command()
@click.argument("agent", type=GUID, required=False)
@click.option("--tenant", type=GUID, help="Only the agent's row for this agency.")
@click.option("--accrual", type=GUID, help="One accrual, instead of an agent.")
@with_period
@json_option
def explain(
    agent: str | None, tenant: str | None, accrual: str | None, period: Period, as_json: bool
) -> None:
    """List every fact behind the numbers, and what was set aside.

    Each fact shows what it added, and its origin as TOPIC:PARTITION:OFFSET. Exits 1 if nothing
    is known of the agent or accrual.

    \b
    Examples:
      agent-performance explain 3f2504e0-4f89-41d3-9a0c-0305e82c3301
      agent-performance explain 3f2504e0-4f89-41d3-9a0c-0305e82c3301 --period 2026-Q1
      agent-performance explain --accrual 9b2f6c1e-5a0d-4c8e-b7a3-1d2e3f4a5b6c --json
    """
    if bool(agent) == bool(accrual) or (tenant and accrual):
        raise click.UsageError("Give AGENT, perhaps with --tenant, or else --accrual.")
    with session(DatabaseSettings.load()) as connection, snapshot(connection):
        if agent:
            found = explanation.of_agent(connection, agent, tenant)
        else:
            found = explanation.explain(connection, About([str(accrual)]))
        report = None
        if agent and not period.is_lifetime:
            report = statement.report(connection, period, Scope([agent], tenant))
    if found.is_empty:
        subject = f"agent {agent}" if agent else f"accrual {accrual}"
        raise Fatal(f"Nothing is known of {subject}{' in that tenant' if tenant else ''}.")
    found.keep_only(period)
    if as_json:
        asked = {"period": period, "report": report}
        print_json(found if period.is_lifetime else structs.asdict(found) | asked)
        return
    _print_facts(found, period)
    _print_history(found)
    if report:
        print_report(report)
    else:
        _print_rows(found)


def _print_facts(found: Explanation, period: Period) -> None:
    headers = ("Accrual", "Fact", "Amount", "Currency", *map(str.title, COUNTERS))
    by_row: dict[tuple[str, str], list[tuple[object, ...]]] = {}
    for entry in found.facts:
        steps = [getattr(entry.added, name, 0) or None for name in COUNTERS]
        remarks = [_REMARKS[remark] for remark in (entry.set_aside, *entry.notes) if remark]
        by_row.setdefault((entry.fact.agent_user_id, entry.fact.tenant_id), []).append(
            (*_what(entry.fact), *steps, entry.time or "undated", entry.origin, "; ".join(remarks))
        )
    when = "" if period.is_lifetime else f" {period}"
    if when and not by_row:
        click.echo(f"No fact is dated{when}.\n")
    for (agent, tenant), lines in sorted(by_row.items()):
        title = f"Facts of agent {agent} in tenant {tenant}{when}, and what each added"
        print_table(title, (*headers, "Time", "Origin", "Remark"), lines)


def _print_history(found: Explanation) -> None:
    title = "Set aside: conflicts, which disagree with the counted fact"
    print_table(title, _TERMS, map(_terms, found.conflicts))
    title = "Set aside: unknown statuses, until `agent-performance cases map ToStatus OLD NEW`"
    print_table(title, _TERMS, map(_terms, found.unknown_statuses))
    print_table(
        "Amendments, each with the terms that it met",
        ("Number", "When", "By", "Outcome", *_TERMS, "Reason"),
        [
            (a.amendment, a.made_at, a.made_by, a.outcome, *_terms(a.fact), a.reason)
            for a in found.amendments
        ],
    )
    print_table(
        "Set aside: invalid messages, to be dead-lettered on adoption",
        ("Accrual", "Reason", "Origin"),
        [(each.accrual_id, each.reason, each.origin) for each in found.withheld],
    )
    print_table(
        "Cases, and the decisions on them",
        ("Case", "Accrual", "Fact", "Cause", "State", "When", "By", "Action", "Change", "Evidence"),
        [
            (
                *(str(c.case), c.accrual_id, c.kind, c.cause, c.state),
                *(c.decided_at, c.decided_by, c.action),
                "; ".join("{field}: {before} -> {after}".format_map(each) for each in c.changes),
                c.evidence,
            )
            for c in found.corrections
        ],
    )


def _print_rows(found: Explanation) -> None:
    lines = []
    for row in found.rows:
        both = "table and ledger" if row.agrees else "ledger"
        lines.append((row.agent_user_id, row.tenant_id, *cells(row.ledger), both))
        if row.table and not row.agrees:
            lines.append((row.agent_user_id, row.tenant_id, *cells(row.table), "table"))
    print_table("Rows", ("Agent", "Tenant", *HEADERS, "According to"), lines)
    print_table(
        "Undated: in the rows above, but in no period",
        ("Agent", "Tenant", *map(str.title, COUNTERS)),
        [
            (r.agent_user_id, r.tenant_id, *structs.astuple(r.undated))
            for r in found.rows
            if r.undated is not None
        ],
    )
    print_table(
        SET_ASIDE,
        ("Agent", "Tenant", *HEADERS),
        [(r.agent_user_id, r.tenant_id, *cells(each)) for r in found.rows for each in r.set_aside],
    )
    if found.shadow:
        click.echo(SHADOW)
    elif not all(row.agrees for row in found.rows):
        click.echo("The table has drifted from the ledger. `agent-performance rebuild` mends it.")


def _what(fact: Fact) -> tuple[object, ...]:
    kind = f"{fact.kind} ({fact.cancel_reason})" if fact.cancel_reason else fact.kind
    return fact.accrual_id, kind, fact.amount, fact.currency_id


def _terms(entry: Entry) -> tuple[object, ...]:
    fact = entry.fact
    return *_what(fact), fact.agent_user_id, fact.tenant_id, fact.completed_at, entry.origin

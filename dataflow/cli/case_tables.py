"""Cases and their decisions, for people."""

from collections.abc import Sequence

import click

from dataflow.admin.reports.display import age, percent
from dataflow.cli.conventions import cell, print_table
from dataflow.correction.cases.details import CaseDetails
from dataflow.correction.cases.listing import Case, Decision, Group
from dataflow.correction.intake.drafts import ACCRUAL, FIELDS, KIND, Change


def print_groups(groups: Sequence[Group]) -> None:
    rows = [
        (g.cause, g.state, g.cases, age(g.oldest), age(g.newest), str(g.first_case)) for g in groups
    ]
    print_table("Cases", ("Cause", "State", "Cases", "Oldest", "Newest", "First case"), rows)


def print_cases(title: str, cases: Sequence[Case]) -> None:
    headers = ("Case", "Cause", "State", "Age", "Accrual", "Kind", "Suggestion, or doubt")
    print_table(title, headers, map(_line, cases))


def edits(changes: Sequence[Change]) -> str:
    return "; ".join(f"{each.field}: {each.before} -> {each.after or '(none)'}" for each in changes)


def print_details(found: CaseDetails) -> None:
    case, draft = found.case, found.case.draft
    origin = case.origin and f"{case.origin.topic}:{case.origin.partition}:{case.origin.offset}"
    click.echo(f"Case {case.id}: {cell(case.cause)}, {case.state}, {age(case.received_at)} old")
    click.echo(f"From {origin or 'an earlier consumer, or another topic'}\n")
    rows = [
        (field, draft.shown(field), fault.problem if (fault := draft.faults.get(field)) else None)
        for field in FIELDS
        if draft.needs(field) and draft.shown(field)
    ]
    if draft.unknown_fields:
        rows.append(("unknown fields", ", ".join(draft.unknown_fields), None))
    form = "" if draft.form == "json" else f", {draft.form}"
    print_table(f"The event{form}", ("Field", "Value", "Problem"), rows)
    facts = [
        (*map(f.fields.get, FIELDS[1:]), "voided" if f.voided else "a repair" * f.is_repair)
        for f in found.facts
    ]
    headers = ("Kind", "Agent", "Tenant", "Amount", "Currency", "Completed", "Reason", "")
    print_table("The accrual in the ledger", headers, facts)
    print_table("Why it waits", ("Doubt",), [(doubt,) for doubt in case.doubts])
    suggestions = [
        (number, _percent(each.confidence), edits(each.changes) or each.action, each.evidence)
        for number, each in enumerate(case.suggestions, 1)
    ]
    print_table("Suggestions", ("#", "Confidence", "Change", "Evidence"), suggestions)
    print_decisions(found.decisions)
    if case.state == "open" and case.is_conflict:
        click.echo("`accept` puts this event into the ledger; `drop` keeps the ledger's fact.")


def print_decisions(decisions: Sequence[Decision]) -> None:
    headers = ("When", "Case", "By", "Action", "Confidence", "Change", "Evidence")
    rows = [
        (
            *(d.decided_at, str(d.case_id), d.decided_by, d.action, _percent(d.confidence)),
            *(edits(d.changes), d.evidence),
        )
        for d in decisions
    ]
    print_table("Decisions", headers, rows)


def _line(case: Case) -> tuple[object, ...]:
    fields, word = case.terms or case.draft.fields, next(iter(case.doubts), None)
    if case.suggestions:
        best = case.suggestions[0]
        word = f"{_percent(best.confidence)} {edits(best.changes) or best.action}"
    about = fields.get(ACCRUAL), fields.get(KIND)
    return str(case.id), case.cause, case.state, age(case.received_at), *about, word


def _percent(confidence: float | None) -> str | None:
    return None if confidence is None else percent(confidence)

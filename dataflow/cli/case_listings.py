"""`cases list`, `show` and `history`."""

from collections.abc import Sequence

import click

from dataflow.admin.reports.display import age, percent
from dataflow.cli.case_options import (
    amounts_option,
    dead_letters_option,
    group_option,
    open_service,
)
from dataflow.cli.conventions import cell, json_option, print_json, print_table
from dataflow.cli.parameters import CASE_ID, CAUSE
from dataflow.correction.cases import details, listing, suspects
from dataflow.correction.cases.details import CaseDetails
from dataflow.correction.cases.listing import STATES, UNFINISHED, Case, PastDecision, State
from dataflow.correction.intake.drafts import ACCRUAL, AGENT, FIELDS, KIND, Change
from dataflow.correction.intake.letters import Letter
from dataflow.errors import Fatal

_limit_option = click.option(
    "--limit", type=click.IntRange(1, 10**6), default=50, show_default=True
)
_search_option = click.option(
    "--search", type=CAUSE, help="A case's number, the start of an id, or a piece of text."
)


@click.command("list")
@_search_option
@dead_letters_option
@group_option
@click.option("--state", type=click.Choice([*STATES, "all"]), help="Default: open and repaired.")
@_limit_option
@amounts_option
@json_option
def list_cases(
    search: str | None,
    dead_letters: bool,
    group: str | None,
    state: State | None,
    limit: int,
    amounts: bool,
    as_json: bool,
) -> None:
    """Cases by cause, with counts and ages; or with --group or --search, one by one.

    \b
    Examples:
      agent-performance dlq list
      agent-performance cases list --group AgentUserId.missing --state all
      agent-performance cases list --search 3f2a9c1e --state all
    """
    states = UNFINISHED if state is None else (state,) if state in STATES else STATES
    with open_service() as service:
        connection, groups, found = service.connection, [], []
        if search:
            wanted = listing.Filter(search, group or "")
            found = listing.search(connection, wanted, states, limit=limit)
            found = [case for case in found if case.dlq_offset is not None or not dead_letters]
        elif group is None:
            groups = listing.groups(connection, states, dead_letters=dead_letters)
        else:
            found = listing.page(connection, group, states, dead_letters=dead_letters, limit=limit)
        shared = suspects.descriptions(connection)
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(groups or found)
    elif groups:
        rows = [
            (g.cause, g.state, g.cases, age(g.oldest), age(g.newest), str(g.first_case))
            for g in groups
        ]
        print_table("Cases", ("Cause", "State", "Cases", "Oldest", "Newest", "First case"), rows)
        listed = [
            (g.cause, shared[g.cause]) for g in groups if g.cause in shared and g.state == "open"
        ]
        print_table("Suspect amounts, which count until they are dropped", ("Cause", ""), listed)
    elif found:
        title = (
            f"The {'latest' if search else 'oldest'} {limit:,}" if len(found) == limit else "Cases"
        )
        headers = (
            "Case",
            "Cause",
            "State",
            "Age",
            "Agent",
            "Accrual",
            "Kind",
            "Suggestion, or doubt",
        )
        print_table(title, headers, map(_line, found))
    else:
        click.echo("No such cases." if state or group or search else "No case is waiting.")


@click.command()
@click.argument("case_id", metavar="CASE", type=CASE_ID)
@click.option("--raw", is_flag=True, help="Print the message itself, from the DLQ, unmasked.")
@amounts_option
@json_option
def show(case_id: int, raw: bool, amounts: bool, as_json: bool) -> None:
    """What is wrong with one event, the evidence, the suggestions and the decisions.

    \b
    Examples:
      agent-performance cases show 17 --amounts
      agent-performance dlq show 17 --raw
    """
    with open_service() as service:
        found = details.of(service.connection, case_id)
        letter = service.filing.letters([found.case]).get(case_id) if raw else None
    if raw:
        if letter is None:
            raise Fatal(f"The DLQ has no message for case {case_id}.")
        _print_letter(letter, as_json=as_json)
        return
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(found)
    else:
        _print_details(found)


@click.command()
@_search_option
@group_option
@_limit_option
@amounts_option
@json_option
def history(
    search: str | None, group: str | None, limit: int, amounts: bool, as_json: bool
) -> None:
    """The latest decisions, by rules, the model and people.

    \b
    Example:
      agent-performance cases history --search alice --limit 20
    """
    with open_service() as service:
        found = listing.history(
            service.connection, listing.Filter(search or "", group or ""), limit=limit
        )
    found = found if amounts else details.masked(found)
    if as_json:
        print_json(found)
    elif found:
        _print_decisions(found, "Agent", "Accrual")
    else:
        click.echo("No such decisions." if search or group else "Nothing has been decided yet.")


def edits(changes: Sequence[Change]) -> str:
    return "; ".join(f"{each.field}: {each.before} -> {each.after or '(none)'}" for each in changes)


def _print_details(found: CaseDetails) -> None:
    case, draft = found.case, found.case.draft
    click.echo(f"Case {case.id}: {cell(case.cause)}, {case.state}, {age(case.received_at)} old")
    click.echo(f"From {case.origin or 'an earlier consumer, or another topic'}\n")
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
    rivals = [(str(each.id), *map(each.fields.get, FIELDS[1:])) for each in found.rivals]
    print_table("Other conflicts about this fact", ("Case", *headers[:-1]), rivals)
    print_table("Why it waits", ("Doubt",), [(doubt,) for doubt in case.doubts])
    suggestions = [
        (number, _percent(each.confidence), edits(each.changes) or each.action, each.evidence)
        for number, each in enumerate(case.suggestions, 1)
    ]
    print_table("Suggestions", ("#", "Confidence", "Change", "Evidence"), suggestions)
    _print_decisions(found.decisions)
    if case.state == "open" and case.is_conflict:
        click.echo("`accept` puts this event into the ledger; `drop` keeps the ledger's fact.")
    elif case.state == "open" and case.is_suspect:
        click.echo("`accept` confirms the amount; `drop` voids the fact.")
    elif case.state == "open" and case.reason == f"{KIND}.unknown":
        click.echo("`map ToStatus OLD NEW` counts every event with this status, past and future.")


def _print_decisions(decisions: Sequence[PastDecision], *about: str) -> None:
    headers = ("When", "Case", "By", "Action", "Confidence", "Change", "Evidence", *about)
    rows = [
        (
            *(d.decided_at, str(d.case_id), d.decided_by, d.action, _percent(d.confidence)),
            *(edits(d.changes), d.evidence),
            *((d.agent_user_id, d.accrual_id) if about else ()),
        )
        for d in decisions
    ]
    print_table("Decisions", headers, rows)


def _line(case: Case) -> tuple[object, ...]:
    fields, word = case.fields, next(iter(case.doubts), None)
    if case.is_tied:
        word = "its best suggestions are equally likely"
    elif case.suggestions:
        best = case.suggestions[0]
        word = f"{_percent(best.confidence)} {edits(best.changes) or best.action}"
    about = fields.get(AGENT), fields.get(ACCRUAL), fields.get(KIND)
    return str(case.id), case.cause, case.state, age(case.received_at), *about, word


def _percent(confidence: float | None) -> str | None:
    return None if confidence is None else percent(confidence)


def _print_letter(letter: Letter, *, as_json: bool) -> None:
    parts = {"key": letter.key, **{f"header {n}": v for n, v in letter.headers.items()}}
    texts = {
        name: (data and data.decode(errors="backslashreplace")) or None
        for name, data in (parts | {"value": letter.value}).items()
    }
    if as_json:
        print_json(texts)
    else:
        click.echo("\n".join(f"{cell(name)}: {cell(text)}" for name, text in texts.items()))


COMMANDS = (list_cases, show, history)

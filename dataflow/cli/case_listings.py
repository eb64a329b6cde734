"""`cases list`, `show` and `history`, and what the commands on cases share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from dataflow.cli.conventions import cell, json_option, print_json, print_table, progress
from dataflow.correction import cases, dossier
from dataflow.correction.cases import STATES, UNFINISHED, Case, Decision, State
from dataflow.correction.desk import Desk
from dataflow.correction.drafts import ACCRUAL, FIELDS, KIND, Change
from dataflow.errors import Fatal, Unavailable
from dataflow.inquiry.display import age, percent
from dataflow.settings import Settings
from dataflow.store.connection import session
from dataflow.telemetry import logs

amounts_option = click.option("--amounts", is_flag=True, help="Show amounts instead of masks.")
group_option = click.option(
    "--group", "--reason", metavar="CAUSE", help="A cause as `list` prints it, or a whole reason."
)
CASE_ID = click.IntRange(1, 2**63 - 1)


@contextmanager
def open_desk() -> Iterator[Desk]:
    settings = Settings.load()
    logs.configure("warning")
    with session(settings) as connection, Desk(connection, settings) as desk:
        try:
            with progress("Reading the DLQ") as advance:
                desk.catch_up(advance)
        except Unavailable as outage:
            if outage.dependency != "kafka":
                raise
            click.echo(f"Warning: {outage}. The latest dead letters may be missing.", err=True)
        yield desk


def with_conflicts() -> bool:
    """Whether the command was called as one of `cases`, not of `dlq`."""
    parent = click.get_current_context().parent
    return parent is None or parent.command.name != "dlq"


@click.command("list")
@group_option
@click.option("--state", type=click.Choice([*STATES, "all"]), help="Default: open and repaired.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, show_default=True)
@amounts_option
@json_option
def list_cases(
    group: str | None, state: State | None, limit: int, amounts: bool, as_json: bool
) -> None:
    """Cases by cause, with counts and ages; or with --group, one by one.

    \b
    Examples:
      agent-performance dlq list
      agent-performance cases list --group AgentUserId.missing --state all
    """
    states = UNFINISHED if state is None else (state,) if state in STATES else STATES
    with open_desk() as desk:
        if group is None:
            groups = cases.groups(desk.connection, states, conflicts=with_conflicts())
        else:
            found = cases.page(
                desk.connection, group, states, conflicts=with_conflicts(), limit=limit
            )
    if as_json:
        print_json(groups if group is None else found if amounts else dossier.masked(found))
    elif group is None and groups:
        rows = [
            (g.cause, g.state, g.cases, age(g.oldest), age(g.newest), str(g.first_case))
            for g in groups
        ]
        print_table("Cases", ("Cause", "State", "Cases", "Oldest", "Newest", "First case"), rows)
    elif group is not None and found:
        headers = ("Case", "Cause", "State", "Age", "Accrual", "Kind", "Suggestion, or doubt")
        title = f"The oldest {limit:,}" if len(found) == limit else "Cases"
        print_table(title, headers, map(_line, found if amounts else dossier.masked(found)))
    else:
        click.echo("No such cases." if state or group else "No case is waiting.")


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
    with open_desk() as desk:
        found = dossier.of(desk.connection, case_id)
        letter = desk.intake.letters([found.case]).get(case_id) if raw else None
    if raw:
        if letter is None:
            raise Fatal(f"The DLQ has no message for case {case_id}.")
        parts = {"key": letter.key, **{f"header {n}": v for n, v in letter.headers.items()}}
        texts = {
            name: (data and data.decode(errors="backslashreplace")) or None
            for name, data in (parts | {"value": letter.value}).items()
        }
        if as_json:
            print_json(texts)
        else:
            click.echo("\n".join(f"{cell(name)}: {cell(text)}" for name, text in texts.items()))
        return
    found = found if amounts else dossier.masked(found)
    if as_json:
        print_json(found)
    else:
        _print_dossier(found)


@click.command()
@click.option("--limit", type=click.IntRange(1, 10**6), default=50, show_default=True)
@amounts_option
@json_option
def history(limit: int, amounts: bool, as_json: bool) -> None:
    """The latest decisions, by rules, the model and people.

    \b
    Example:
      agent-performance cases history --limit 20
    """
    with open_desk() as desk:
        found = cases.history(desk.connection, limit=limit)
    found = found if amounts else dossier.masked(found)
    if as_json:
        print_json(found)
    elif found:
        _print_decisions(found)
    else:
        click.echo("Nothing has been decided yet.")


def edits(changes: Sequence[Change]) -> str:
    return "; ".join(f"{each.field}: {each.before} -> {each.after or '(none)'}" for each in changes)


def _print_dossier(found: dossier.Dossier) -> None:
    case, draft = found.case, found.case.draft
    origin = case.origin and f"{case.origin.topic}:{case.origin.partition}:{case.origin.offset}"
    click.echo(f"Case {case.id}: {cell(case.cause)}, {case.state}, {age(case.received_at)} old")
    click.echo(f"From {origin or 'an earlier consumer, or another topic'}\n")
    rows = [
        (field, draft.shown(field), fault.problem if (fault := draft.faults.get(field)) else None)
        for field in FIELDS
        if draft.needs(field) and draft.shown(field)
    ]
    rows += [("unknown fields", ", ".join(draft.strays), None)] * bool(draft.strays)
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
    _print_decisions(found.decisions)
    if case.state == "open" and case.is_conflict:
        click.echo("`accept` puts this event into the ledger; `drop` keeps the ledger's fact.")


def _print_decisions(decisions: Sequence[Decision]) -> None:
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


COMMANDS = (list_cases, show, history)

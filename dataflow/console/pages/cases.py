"""Looking at cases: the groups, one group, one case, and the history of decisions."""

from fastapi import APIRouter, Request, Response

from dataflow.console.database import rows_named
from dataflow.console.web import PAGE, CaseId, Cause, Console, Cursor, redirect, render
from dataflow.console.wording import group_url
from dataflow.correction.cases import details, listing
from dataflow.correction.intake.drafts import AGENT, KIND, differences
from dataflow.store.connection import snapshot
from dataflow.store.sql import queries

router = APIRouter()


@router.get("/cases")
def groups(request: Request, console: Console) -> Response:
    with console.database.session() as connection:
        found = listing.groups(connection)
    return render(
        request,
        "cases",
        groups=[group for group in found if group.state == "open"],
        on_their_way=sum(group.cases for group in found if group.state == "repaired"),
        error=console.background.intake.error,
    )


@router.get("/cases/group")
def group(request: Request, console: Console, cause: Cause, after: Cursor = 0) -> Response:
    with console.database.session() as connection, snapshot(connection):
        ids = dict(queries.open_cases(connection, cause=cause, after=after, limit=PAGE + 1))
        found = listing.get(connection, list(ids))
        total = queries.count_open_cases(connection, cause=cause)
    return render(request, "group", cause=cause, cases=found, total=total, after=after)


@router.get("/cases/{case_id}")
def case(request: Request, console: Console, case_id: CaseId) -> Response:
    with console.database.session() as connection, snapshot(connection):
        found = details.of(connection, case_id)
        case = found.case
        effects = [
            details.preview(connection, [each.fields]) if each.action == "repair" else []
            for each in case.suggestions
        ]
        if case.is_conflict and case.state == "open":
            effects = [details.preview(connection, [case.draft.fields])]
        terms = case.terms or case.draft.fields
        rows = rows_named(connection, terms)
    own = case.draft.fields
    stated = [fact.fields for fact in found.facts if fact.fields[KIND] == own.get(KIND)]
    return render(
        request,
        "case",
        case=case,
        facts=found.facts,
        decisions=found.decisions,
        disputed={field: each[field] for each in stated for field in differences(own, each)},
        effects=effects,
        agent_id=terms.get(AGENT),
        rows=rows,
    )


@router.get("/cases/{case_id}/next")
def next_case(console: Console, case_id: CaseId) -> Response:
    """The next open case with the same cause, or else its group."""
    with console.database.session() as connection:
        (case,) = listing.get(connection, [case_id])
        later = dict(queries.open_cases(connection, cause=case.cause, after=case_id, limit=1))
    return redirect(f"/cases/{min(later)}" if later else group_url(case.cause))


@router.get("/history")
def history(request: Request, console: Console, before: Cursor = 0) -> Response:
    with console.database.session() as connection:
        found = listing.history(connection, listing.Filter(), before=before or None, limit=PAGE + 1)
    return render(request, "history", decisions=found, before=before)

"""Looking at cases: the groups, one group, one case, and the history of decisions."""

from typing import Literal, get_args

from fastapi import APIRouter, Request, Response

from dataflow.console.database import rows_named
from dataflow.console.forms import Decide
from dataflow.console.web import PAGE, CaseId, Cause, Console, Cursor, redirect, render
from dataflow.console.wording import group_url
from dataflow.correction.cases import details, listing, suspects
from dataflow.correction.cases.listing import STATES, Filter, State
from dataflow.correction.intake.drafts import AGENT, KIND, differences
from dataflow.correction.rules.decisions import Action, Stage
from dataflow.correction.rules.repairs import MAPPABLE
from dataflow.store.connection import snapshot
from dataflow.store.sql import queries

router = APIRouter()


@router.get("/cases")
def groups(request: Request, console: Console) -> Response:
    with console.database.session() as connection:
        found, shared = listing.groups(connection), suspects.descriptions(connection)
    return render(
        request,
        "cases",
        shared=shared,
        groups=[group for group in found if group.state == "open"],
        on_their_way=sum(group.cases for group in found if group.state == "repaired"),
        error=console.background.intake.error,
    )


@router.get("/cases/search")
def search(
    request: Request,
    console: Console,
    q: Cause = "",
    state: State | Literal[""] = "",
    before: Cursor = 0,
) -> Response:
    states = [state] if state else STATES
    with console.database.session() as connection:
        found = listing.search(connection, Filter(q), states, before=before or None, limit=PAGE + 1)
    query = {"q": q, "state": state}
    return render(request, "case_search", cases=found, states=STATES, query=query, before=before)


@router.get("/cases/group")
def group(request: Request, console: Console, cause: Cause, after: Cursor = 0) -> Response:
    return group_page(request, console, cause, after, Decide(), {})


def group_page(
    request: Request,
    console: Console,
    cause: str,
    after: int,
    form: Decide,
    mistakes: dict[str, str],
) -> Response:
    with console.database.session() as connection, snapshot(connection):
        ids = dict(queries.open_cases(connection, cause=cause, after=after, limit=PAGE + 1))
        found = listing.get(connection, list(ids))
        total, latest = queries.group_extent(connection, cause=cause)
        shares = suspects.descriptions(connection).get(cause)
    return render(
        request,
        "group",
        422 if mistakes else 200,
        cause=cause,
        shares=shares,
        cases=found,
        total=total,
        latest=latest,
        after=after,
        mappable=MAPPABLE,
        typed=form.typed | {"note": form.text},
        mistakes=mistakes,
    )


@router.get("/cases/{case_id}")
def case(request: Request, console: Console, case_id: CaseId) -> Response:
    return case_page(request, console, case_id, Decide(), {})


def case_page(
    request: Request, console: Console, case_id: int, form: Decide, mistakes: dict[str, str]
) -> Response:
    """With a form that was sent, its input is kept and each mistake is shown beside its field."""
    with console.database.session() as connection, snapshot(connection):
        found = details.of(connection, case_id)
        case = found.case
        effects = [
            details.preview(connection, [each.fields]) if each.action == "repair" else []
            for each in case.suggestions
        ]
        if case.is_conflict and case.state == "open":
            effects = [details.preview(connection, [case.draft.fields])]
        rows, together = rows_named(connection, case.fields), {}
        if found.decisions:
            together = listing.decided_together(connection, found.decisions[-1].id)
    own = case.draft.fields
    stated = [fact.fields for fact in found.facts if fact.fields[KIND] == own.get(KIND)]
    return render(
        request,
        "case",
        422 if mistakes else 200,
        case=case,
        facts=found.facts,
        decisions=found.decisions,
        disputed={field: each[field] for each in stated for field in differences(own, each)},
        effects=effects,
        agent_id=case.fields.get(AGENT),
        rivals=found.rivals,
        together=len(together) if case_id in together else 0,
        typed=form.typed | {"note": form.text},
        mistakes=mistakes,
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
def history(
    request: Request,
    console: Console,
    q: Cause = "",
    stage: Stage | Literal[""] = "",
    action: Action | Literal[""] = "",
    before: Cursor = 0,
) -> Response:
    wanted = Filter(q, stage=stage, action=action)
    with console.database.session() as connection:
        found = listing.history(connection, wanted, before=before or None, limit=PAGE + 1)
    query = {"q": q, "stage": stage, "action": action}
    return render(
        request, "history", decisions=found, actions=get_args(Action), query=query, before=before
    )

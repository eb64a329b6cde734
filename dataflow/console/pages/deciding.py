"""Deciding cases, and undoing that. Each decision is a review, with a page of its own."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Depends, HTTPException, Query, Request, Response
from fastapi import Path as InPath

from dataflow.console import forms, reviews
from dataflow.console.database import rows_named
from dataflow.console.forms import Decide, Noted
from dataflow.console.pages.cases import case_page, group_page
from dataflow.console.previews import Proposal
from dataflow.console.reviews import Review
from dataflow.console.web import CaseId, Cause, Console, Cursor, Reviewer, redirect, render
from dataflow.correction.cases import listing
from dataflow.correction.cases.listing import Case
from dataflow.correction.intake.checker import Refused
from dataflow.correction.intake.drafts import AGENT, KIND, REASON
from dataflow.domain.facts import CANCELLED
from dataflow.store.sql import queries

router = APIRouter()

Posted = Annotated[Decide, Depends(Decide.posted)]

_NEEDED = "The rules can't fill this in, so it needs a value."


@router.post("/cases/group")
def decide_group(
    request: Request,
    console: Console,
    person: Reviewer,
    cause: Cause,
    form: Posted,
    after: Cursor = 0,
) -> Response:
    values = {field: value for field, value in form.values.items() if value}
    versions, mistakes = form.versions, _mistakes(console, form, values)
    if form.scope.data == "all":
        with console.database.session() as connection:
            group = queries.open_cases(connection, cause=cause, after=0, limit=None)
            versions = {case: v for case, v in group if case <= (form.latest.data or 0)}
        if len(versions) > (form.total.data or 0):
            mistakes[""] = "Some earlier cases have opened since you looked. Look again."
    if not mistakes:
        action = form.action.data.removesuffix("-all")
        proposal = Proposal(form.author(person.name), action, cause, None, versions, values)
        try:
            return redirect(f"/reviews/{console.reviews.check(proposal).id}")
        except Refused as refusal:
            mistakes[""] = str(refusal)
    return group_page(request, console, cause, after, form, mistakes)


@router.post("/cases/{case_id}")
def decide(
    request: Request,
    console: Console,
    person: Reviewer,
    case_id: CaseId,
    form: Posted,
    later: BackgroundTasks,
    suggestion: Annotated[int | None, Query(ge=1, le=100)] = None,
) -> Response:
    if form.version.data is None:
        raise HTTPException(400, "The form doesn't say which version of the case you saw.")
    action, versions = form.action.data.removesuffix("-all"), {case_id: form.version.data}
    with console.database.session() as connection:
        (case,) = listing.get(connection, [case_id])
        if form.action.data == "undo-all" and case.version == form.version.data:
            for last in listing.decisions_of(connection, [case_id])[-1:]:
                versions |= listing.decided_together(connection, last.id)
    values = _edits(case, form.values) if action == "edit" else {}
    if mistakes := _mistakes(console, form, values):
        return case_page(request, console, case_id, form, mistakes)

    alone = case_id if len(versions) == 1 else None
    author = form.author(person.name)
    proposal = Proposal(author, action, case.cause, alone, versions, values, suggestion)
    # The case's page has shown what a suggestion does. Anything else is shown first.
    if action == "accept" and not case.is_conflict:
        review, plans = console.reviews.take(proposal)
        later.add_task(console.reviews.follow, plans)
    else:
        review = console.reviews.check(proposal)
    if review.preview.digests or not alone:
        return redirect(f"/reviews/{review.id}")
    why = f"This can't be done: {'; '.join(review.preview.refusals)}."
    mistakes = dict.fromkeys(review.preview.faulty, _NEEDED) or {"": why}
    return case_page(request, console, case_id, form, mistakes)


def _own(
    console: Console, person: Reviewer, review_id: Annotated[str, InPath(pattern=r"^[\w-]+$")]
) -> Review:
    review = console.reviews.find(review_id)
    if review is None or review.proposal.author.name != person.name:
        raise HTTPException(404, "That review is over. The history shows what was decided.")
    return review


Own = Annotated[Review, Depends(_own)]


@router.get("/reviews/{review_id}")
def show(request: Request, console: Console, review: Own) -> Response:
    agent_id, rows = None, []
    with console.database.session() as connection:
        results = reviews.results(connection, review)
        if review.is_confirmed and review.proposal.case:
            terms = review.preview.lines[0].fields
            agent_id, rows = terms.get(AGENT), rows_named(connection, terms)
    return render(request, "review", review=review, results=results, agent_id=agent_id, rows=rows)


@router.post("/reviews/{review_id}")
def confirm(console: Console, review: Own, later: BackgroundTasks) -> Response:
    try:
        later.add_task(console.reviews.follow, console.reviews.confirm(review.id))
    except Refused as refusal:
        raise HTTPException(409, str(refusal)) from None
    return redirect(f"/reviews/{review.id}")


@router.post("/reviews/{review_id}/undo")
def undo(
    console: Console, person: Reviewer, review: Own, form: Annotated[Noted, Depends(Noted.posted)]
) -> Response:
    if mistakes := form.mistakes():
        raise HTTPException(400, mistakes["note"])
    was = review.proposal
    proposal = Proposal(form.author(person.name), "undo", was.cause, was.case, review.decided)
    return redirect(f"/reviews/{console.reviews.check(proposal).id}")


def _edits(case: Case, sent: dict[str, str]) -> dict[str, str]:
    """An empty field is left to the rules, but a cancellation may have no reason."""
    own = case.draft.fields
    is_cancellation = (sent.get(KIND) or own.get(KIND)) == CANCELLED
    return {
        field: value
        for field, value in sent.items()
        if value != own.get(field) and (value or (field == REASON and is_cancellation))
    }


def _mistakes(console: Console, form: Decide, values: dict[str, str]) -> dict[str, str]:
    """By field. One with no name is about the whole form."""
    if not values:
        return form.mistakes()
    with console.reviews.service() as service:
        return form.mistakes() | forms.faults(service.checker, values)

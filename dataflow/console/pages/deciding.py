"""Deciding cases. Each decision is a review, with a page of its own."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response

from dataflow.admin.amend.record import Author
from dataflow.console.database import rows_named
from dataflow.console.forms import Decide, Protected
from dataflow.console.reviews import Review
from dataflow.console.tokens import Person
from dataflow.console.web import CaseId, Cause, Console, Reviewer, redirect, render
from dataflow.correction.cases import listing
from dataflow.correction.intake.drafts import AGENT, REASON
from dataflow.errors import Fatal

router = APIRouter()

# Most reviews are over by then, which spares the person a page that says only "working".
_GLANCE_SECONDS = 0.08

Posted = Annotated[Decide, Depends(Decide.posted)]


@router.post("/cases/group")
def decide_group(console: Console, person: Reviewer, cause: Cause, form: Posted) -> Response:
    review = _review(person, cause, form)
    review.values = {field: value for field, value in form.values.items() if value}
    console.reviews.begin(review, confirmed=False)
    return redirect(f"/reviews/{review.id}")


@router.post("/cases/{case_id}")
def decide(console: Console, person: Reviewer, case_id: CaseId, form: Posted) -> Response:
    if form.version.data is None:
        raise HTTPException(400, "The form doesn't say which version of the case you saw.")
    with console.database.session() as connection:
        (case,) = listing.get(connection, [case_id])
    review = _review(person, case.cause, form)
    review.case, review.versions = case_id, {case_id: form.version.data}
    review.values = {
        field: value
        for field, value in form.values.items()
        if value != case.draft.fields.get(field) and (value or field == REASON)
    }
    # The case's page has shown what a suggestion does. Anything else is shown first.
    console.reviews.begin(review, confirmed=review.action == "accept" and not case.is_conflict)
    return redirect(f"/reviews/{review.id}")


async def _own(console: Console, person: Reviewer, review_id: str) -> Review:
    review = console.reviews.find(review_id)
    if review is None or review.author.name != person.name:
        raise HTTPException(404, "That review is over. The history shows what was decided.")
    return review


Own = Annotated[Review, Depends(_own)]


@router.get("/reviews/{review_id}")
def show(request: Request, console: Console, review: Own) -> Response:
    review.at_rest.wait(_GLANCE_SECONDS)
    stage, agent_id, rows = review.stage, None, []
    if stage == "done" and review.case and review.results:
        with console.database.session() as connection:
            terms = listing.get(connection, [review.case])[0].terms or {}
            agent_id, rows = terms.get(AGENT), rows_named(connection, terms)
    return render(request, "review", review=review, stage=stage, agent_id=agent_id, rows=rows)


@router.post("/reviews/{review_id}", dependencies=[Depends(Protected.posted)])
def confirm(console: Console, review: Own) -> Response:
    console.reviews.confirm(review)
    return redirect(f"/reviews/{review.id}")


def _review(person: Person, cause: str, form: Decide) -> Review:
    try:
        author = Author(person.name, (form.note.data or "").strip() or None)
    except Fatal as refusal:
        raise HTTPException(400, str(refusal)) from None
    return Review(author, cause, form.action.data, suggestion=form.suggestion.data or 1)

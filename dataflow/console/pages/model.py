"""The model's record on each kind of case, and the standing rules that it offers."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from dataflow.console.forms import Rule
from dataflow.console.previews import Proposal
from dataflow.console.web import Console, Reviewer, redirect, render
from dataflow.correction.cases import learned, suspects
from dataflow.correction.intake.checker import Refused

router = APIRouter()


@router.get("/cases/model")
def record(request: Request, console: Console) -> Response:
    return _page(request, console, {})


@router.post("/cases/model")
def approve(
    request: Request,
    console: Console,
    person: Reviewer,
    form: Annotated[Rule, Depends(Rule.posted)],
) -> Response:
    if mistakes := form.mistakes():
        return _page(request, console, {"": next(iter(mistakes.values()))})
    proposal = Proposal(form.author(person.name), "approve", rule=form.name.data)
    try:
        return redirect(f"/reviews/{console.reviews.check(proposal).id}")
    except Refused as refusal:
        return _page(request, console, {"": str(refusal)})


def _page(request: Request, console: Console, mistakes: dict[str, str]) -> Response:
    with console.database.session() as connection:
        kinds, unchecked = learned.kinds(connection), suspects.unchecked(connection)
    shown = {"kinds": kinds, "unchecked": unchecked, "bound": learned.BOUND, "mistakes": mistakes}
    return render(request, "model", 422 if mistakes else 200, **shown)

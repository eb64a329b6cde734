"""Mappings and standing rules: what people have said once, for every case to come."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from dataflow.console.forms import ONE_LINE, Map, Rule
from dataflow.console.previews import Proposal
from dataflow.console.web import Console, Reviewer, redirect, render
from dataflow.correction.cases import learned
from dataflow.correction.intake.checker import Refused
from dataflow.correction.rules.repairs import MAPPABLE, STANDING_RULES
from dataflow.store import mappings, standing_rules

router = APIRouter()

Text = Annotated[str, Query(max_length=200, pattern=ONE_LINE)]


@router.get("/cases/rules")
def rules(request: Request, console: Console, field: Text = "", old: Text = "") -> Response:
    return _page(request, console, {"field": field, "old": old}, {})


@router.post("/cases/rules/mappings")
def map_value(
    request: Request,
    console: Console,
    person: Reviewer,
    form: Annotated[Map, Depends(Map.posted)],
    remove: bool = False,
) -> Response:
    old, new = (form.old.data or "").strip(), None if remove else (form.new.data or "").strip()
    if not (mistakes := form.mistakes()):
        proposal = Proposal(form.author(person.name), "map", mapping=(form.field.data, old, new))
        try:
            return redirect(f"/reviews/{console.reviews.check(proposal).id}")
        except Refused as refusal:
            mistakes[""] = str(refusal)
    return _page(request, console, form.data, mistakes)


@router.post("/cases/rules/standing")
def standing_rule(
    request: Request,
    console: Console,
    person: Reviewer,
    form: Annotated[Rule, Depends(Rule.posted)],
) -> Response:
    """It is so afterwards, whether or not it was before, so a second click does no harm."""
    name, approves = form.name.data or "", form.action.data == "approve"
    if mistakes := form.mistakes():
        return _page(request, console, {}, {"": mistakes["note"]})
    if approves and name not in STANDING_RULES:
        return _page(request, console, {}, {"": "There is no such rule."})
    change = standing_rules.approve if approves else standing_rules.withdraw
    with console.database.session() as connection:
        change(connection, name, person.name, form.text or None)
    return redirect("/cases/rules")


def _page(
    request: Request, console: Console, typed: dict[str, str], mistakes: dict[str, str]
) -> Response:
    with console.database.session() as connection:
        mapped, approvals = mappings.listed(connection), standing_rules.approvals(connection)
    in_force = {each.name: each for each in approvals if each.withdrawn_at is None}
    return render(
        request,
        "rules",
        422 if mistakes else 200,
        mappable=MAPPABLE,
        mappings=mapped,
        rules={name: learned.meaning(each) for name, each in in_force.items()} | STANDING_RULES,
        in_force=in_force,
        withdrawn=[each for each in approvals if each.withdrawn_at],
        typed=typed,
        mistakes=mistakes,
    )

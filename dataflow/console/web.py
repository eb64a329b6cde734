"""What every route is given: the console's parts, the person asking, and a way to render."""

from pathlib import Path
from typing import Annotated, NamedTuple

import jinja2
from fastapi import Depends, HTTPException, Query, Request
from fastapi import Path as InPath
from fastapi.responses import HTMLResponse, RedirectResponse

from dataflow.console import prefix, wording
from dataflow.console.access import Gate
from dataflow.console.background import Background
from dataflow.console.database import Database
from dataflow.console.forms import ONE_LINE, Protected
from dataflow.console.reviews import Reviews
from dataflow.console.tokens import Person
from dataflow.correction.intake.drafts import FIELDS
from dataflow.correction.intake.letters import is_repair
from dataflow.domain import values
from dataflow.domain.totals import COUNTERS

PAGE = 50

templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    finalize=lambda value: "" if value is None else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {each.__name__: each for each in wording.FILTERS}
templates.tests["repair"] = is_repair
templates.globals.update(COUNTERS=COUNTERS, FIELDS=FIELDS, PAGE=PAGE)


class Parts(NamedTuple):
    gate: Gate
    database: Database
    background: Background
    reviews: Reviews


async def parts(request: Request) -> Parts:
    found: Parts = request.app.state.parts
    return found


Console = Annotated[Parts, Depends(parts)]


async def visitor(request: Request, console: Console) -> Person:
    if person := console.gate.visitor(request):
        return person
    raise HTTPException(401, "Sign in first.")


async def reviewer(person: Annotated[Person, Depends(visitor)]) -> Person:
    if not person.may_decide:
        raise HTTPException(403, "You are signed in as a reader. Only a reviewer may decide.")
    return person


Reviewer = Annotated[Person, Depends(reviewer)]
Counter = Annotated[str, Query(pattern=f"^({'|'.join(COUNTERS)})?$")]
CaseId = Annotated[int, InPath(ge=1, lt=2**63)]
Cursor = Annotated[int, Query(ge=0, lt=2**63)]
Cause = Annotated[str, Query(max_length=500, pattern=ONE_LINE)]


def guid(text: str) -> str:
    if found := values.respell_guid(text.strip()):
        return found
    raise HTTPException(400, "That isn't an id. An id is a GUID, and must be given whole.")


def render(request: Request, name: str, status: int = 200, **context: object) -> HTMLResponse:
    gate: Gate = request.app.state.parts.gate
    page = templates.get_template(f"{name}.html").render(
        person=gate.visitor(request),
        has_proxy=gate.has_proxy,
        path=request.url.path,
        csrf=Protected.of(request)["csrf_token"](id=False),
        **context,
    )
    return HTMLResponse(prefix.in_page(request, page), status)


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)

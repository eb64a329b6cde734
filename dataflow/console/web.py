"""What every route is given: the console's parts, the person asking, and a way to render."""

from pathlib import Path
from typing import Annotated, NamedTuple

import jinja2
from fastapi import Depends, HTTPException, Query, Request
from fastapi import Path as InPath
from fastapi.responses import HTMLResponse, RedirectResponse
from markupsafe import Markup

from dataflow.console import cookies, health, prefix, wording
from dataflow.console.access import Gate
from dataflow.console.background import Background
from dataflow.console.database import Database
from dataflow.console.forms import ONE_LINE
from dataflow.console.reviews import Reviews
from dataflow.console.settings import ConsoleSettings
from dataflow.console.tokens import Person
from dataflow.correction.intake.drafts import FIELDS
from dataflow.correction.intake.letters import is_repair
from dataflow.domain import values
from dataflow.domain.facts import KINDS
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
templates.globals.update(COUNTERS=COUNTERS, FIELDS=FIELDS, KINDS=KINDS, PAGE=PAGE)


class Parts(NamedTuple):
    settings: ConsoleSettings
    gate: Gate
    database: Database
    background: Background
    reviews: Reviews


async def parts(request: Request) -> Parts:
    found: Parts = request.app.state.parts
    return found


Console = Annotated[Parts, Depends(parts)]


def visitor(request: Request, console: Console) -> Person:
    gate = console.gate
    if person := gate.visitor(request, console.database):
        request.state.person = person
        return person
    if name := gate.signed_on_as(request):
        raise HTTPException(
            403,
            f"You are signed on as {name}, but have no role in this console. "
            "Ask an administrator for the role reader or reviewer.",
        )
    raise HTTPException(401, "Your sign-on has ended, or you haven't come through it.")


def read_health(request: Request, console: Console) -> None:
    """A dependency of every page, so that none shows figures without saying if they lag."""
    with console.database.session() as connection:
        request.state.health = health.read(connection, console.settings)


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
    token = cookies.form_token(request)
    page = templates.get_template(f"{name}.html").render(
        person=getattr(request.state, "person", None),
        health=getattr(request.state, "health", None),
        has_proxy=request.app.state.parts.gate.has_proxy,
        path=request.url.path,
        csrf=Markup('<input type="hidden" name="csrf_token" value="{}">').format(token),
        **context,
    )
    response = HTMLResponse(prefix.in_page(request, page), status)
    if cookies.FORM not in request.cookies:
        cookies.put(request, response, cookies.FORM, token, None)
    return response


def redirect(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)

"""The web app, wired together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlencode

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.middleware.base import RequestResponseEndpoint
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from dataflow.console import api, cookies, errors, web
from dataflow.console.access import Gate
from dataflow.console.background import Background
from dataflow.console.database import Database
from dataflow.console.pages import (
    agents,
    cases,
    deciding,
    downloads,
    model,
    overview,
    rules,
    search,
    sign_in,
)
from dataflow.console.prefix import PrefixMiddleware
from dataflow.console.reviews import Reviews
from dataflow.console.settings import ConsoleSettings
from dataflow.correction.cases.listing import NoSuchCase
from dataflow.domain.periods import BadPeriod

_MAX_BODY_BYTES = 16 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_TITLES = {
    400: "That wasn't understood",
    401: "You aren't signed on",
    403: "That isn't allowed",
    404: "There is no such page",
    500: "Something went wrong",
    503: "The console can't answer now",
}


def create(settings: ConsoleSettings, gate: Gate) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        for name in web.templates.list_templates():
            web.templates.get_template(name)  # compiled now, and not on somebody's first visit
        with (
            closing(Database(settings)) as database,
            closing(Background(settings)) as background,
        ):
            reviews = Reviews(settings, database)
            app.state.parts = web.Parts(settings, gate, database, background, reviews)
            yield

    # FastAPI's own pages for the schema are open to all, and load scripts from another host.
    app = FastAPI(
        title="Agent performance",
        version=version("agent-performance"),
        openapi_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
    )

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/api/openapi.json", include_in_schema=False, dependencies=[Depends(api.client)])
    def openapi() -> Response:
        return JSONResponse(api.description(app))

    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    app.include_router(api.router)
    own_forms = Depends(cookies.refuse_forgery)
    app.include_router(sign_in.router, include_in_schema=False, dependencies=[own_forms])
    for_pages = [Depends(web.visitor), own_forms, Depends(web.read_health)]

    @app.get("/worker-notice", include_in_schema=False, dependencies=for_pages)
    def worker_notice(request: Request) -> Response:
        return web.render(request, "worker_notice")

    for pages in (overview, search, agents, downloads, rules, model, cases, deciding):
        app.include_router(pages.router, include_in_schema=False, dependencies=for_pages)

    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=_MAX_BODY_BYTES)
    app.middleware("http")(_guard)
    app.add_middleware(PrefixMiddleware, configured=settings.console_path_prefix)
    return app


async def _guard(request: Request, answer: RequestResponseEndpoint) -> Response:
    try:
        response = await answer(request)
    except Exception as error:
        response = await _refuse(request, error)
    if response.status_code == 413:  # the middleware's own answer is plain text
        response = await _refuse(request, HTTPException(413, "The request's body is too large."))
    is_static = request.url.path.startswith("/static/")
    response.headers.update(_HEADERS | {"Cache-Control": "no-cache" if is_static else "no-store"})
    return response


async def _refuse(request: Request, error: Exception) -> Response:
    headers = None
    match error:
        case HTTPException():
            status, text, headers = error.status_code, error.detail, error.headers
        case BadPeriod():
            status, text = 400, str(error)
        case RequestValidationError() if request.url.path.startswith("/api/"):
            status, text = 400, "; ".join(f"{e['loc'][1]}: {e['msg']}" for e in error.errors())
        case RequestValidationError():
            status, text = 400, "Part of this address or form isn't one that the console knows."
        case NoSuchCase():
            status, text = 404, str(error)
        case _:
            status, text = 503 if isinstance(error, errors.EXPECTED) else 500, errors.told(error)

    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": text}, status, headers)
    is_form = request.method != "GET"
    if status == 401 and not request.app.state.parts.gate.has_proxy:
        wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
        query = {"unsent": "true"} if is_form else {} if wanted == "/" else {"next": wanted}
        return web.redirect(f"/sign-in?{urlencode(query)}".removesuffix("?"))
    return web.render(
        request,
        "error",
        status,
        title=_TITLES.get(status, "That can't be done"),
        text="" if text == HTTPStatus(status).phrase else text,
        retries=status >= 500 and not is_form,
    )

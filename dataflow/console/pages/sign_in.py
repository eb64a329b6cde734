"""Signing in and out."""

import re
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from dataflow.console import cookies
from dataflow.console.access import SIGN_IN_SECONDS
from dataflow.console.web import Console, redirect, render
from dataflow.errors import Unavailable

router = APIRouter()

_is_own_page = re.compile(r"/(?!/)[\w/.?&=%+~-]*", re.ASCII).fullmatch


@router.get("/sign-in")
def ask(request: Request, console: Console, next: str = "/", unsent: bool = False) -> Response:
    if console.gate.has_proxy or console.gate.visitor(request, console.database):
        return _go_on(next)
    problem = "You were no longer signed in, so nothing was done." if unsent else None
    return render(request, "sign_in", next=next, problem=problem)


@router.post("/sign-in")
def sign_in(
    request: Request,
    console: Console,
    token: Annotated[str, Form()] = "",
    next: Annotated[str, Form()] = "/",
) -> Response:
    ticket = console.gate.sign_in(token.strip(), console.database)
    if ticket is None:
        return render(request, "sign_in", 401, next=next, problem="That token isn't known here.")
    console.gate.sign_out(request, console.database)  # whoever was signed in in another tab
    response = _go_on(next)
    cookies.put(request, response, cookies.SIGN_IN, ticket, SIGN_IN_SECONDS)
    return response


@router.post("/sign-out")
def sign_out(request: Request, console: Console) -> Response:
    with suppress(Unavailable):  # an outage must not leave this browser signed in
        console.gate.sign_out(request, console.database)
    response = redirect("/sign-in")
    cookies.put(request, response, cookies.SIGN_IN, "", 0)
    return response


def _go_on(wanted: str) -> Response:
    return redirect(wanted if _is_own_page(wanted) else "/")

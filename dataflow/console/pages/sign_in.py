"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from dataflow.console.forms import Protected, SignIn
from dataflow.console.web import Console, redirect, render

router = APIRouter()

_is_own_page = re.compile(r"/(?!/)[\w/.?&=%+~-]*", re.ASCII).fullmatch


@router.get("/sign-in")
async def ask(request: Request, console: Console, next: str = "/") -> Response:
    if console.gate.has_proxy or console.gate.visitor(request):
        return redirect("/")
    return render(request, "sign_in", next=next, refused=False)


@router.post("/sign-in")
async def sign_in(
    request: Request, console: Console, form: Annotated[SignIn, Depends(SignIn.posted)]
) -> Response:
    person, wanted = console.gate.holder_of((form.token.data or "").strip()), form.next.data or "/"
    if person is None:
        return render(request, "sign_in", 401, next=wanted, refused=True)
    console.gate.sign_in(request, person)
    return redirect(wanted if _is_own_page(wanted) else "/")


@router.post("/sign-out", dependencies=[Depends(Protected.posted)])
async def sign_out(request: Request, console: Console) -> Response:
    console.gate.sign_out(request)
    return redirect("/sign-in")

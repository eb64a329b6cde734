"""The console's two cookies, and the check that a form was sent from one of its own pages.

Neither depends on a secret of this process, so both outlive it and work on any replica.
"""

import secrets
from typing import Final

from fastapi import HTTPException, Request, Response

from dataflow.console import prefix

SIGN_IN: Final = "agent_performance"
FORM: Final = "agent_performance_form"  # it stays through sign-ins, so older tabs keep working


def put(request: Request, response: Response, name: str, value: str, seconds: int | None) -> None:
    """With no `seconds` it lasts until the browser closes, and with 0 it is removed."""
    has_tls = request.app.state.parts.settings.console_https
    has_tls |= request.headers.get("X-Forwarded-Proto") == "https"
    path = prefix.of(request) or "/"
    response.set_cookie(name, value, seconds, path=path, secure=has_tls, httponly=True)


def form_token(request: Request) -> str:
    return request.cookies.get(FORM) or secrets.token_urlsafe()


async def refuse_forgery(request: Request) -> None:
    """A dependency of every page."""
    if request.method == "GET":
        return
    form = await request.form(max_files=0)
    # Over TLS a browser says where a request came from. Otherwise the form must repeat the cookie.
    if site := request.headers.get("Sec-Fetch-Site"):
        is_ours = site == "same-origin"
    else:
        sent = str(form.get("csrf_token"))
        is_ours = secrets.compare_digest(sent.encode(), form_token(request).encode())
    if not is_ours:
        raise HTTPException(
            403,
            "The console can't tell that this form came from one of its own pages, so nothing "
            "was done. Go back, reload the page and try again.",
        )

"""Serving under a path prefix, as behind an ingress.

Routes, templates and redirects all write paths from the console's own root, such as `/cases`.
The prefix is taken off a request as it comes in, and put on the answer's paths as it goes out.
"""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

PATTERN = r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)*"

# Templates escape the quotes in all text, so only their own attributes can match.
_BEFORE_A_PATH = re.compile(r'\b(?:href|src|action|formaction)="(?=/)')


class PrefixMiddleware:
    """The prefix is the configured one, else the proxy's. The proxy may strip it or not."""

    def __init__(self, app: ASGIApp, configured: str) -> None:
        self._app, self._configured = app, configured

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            told = Headers(scope=scope).get("X-Forwarded-Prefix", "").removesuffix("/")
            prefix = self._configured or (told if re.fullmatch(PATTERN, told) else "")
            scope["prefix"] = prefix
            if f"{scope['path']}/".startswith(f"{prefix}/"):
                scope["path"] = scope["path"].removeprefix(prefix) or "/"

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if "Location" in headers:
                    headers["Location"] = prefix + headers["Location"]
            await send(message)

        await self._app(scope, receive, send_with_prefix)


def of(request: Request) -> str:
    return str(request.scope["prefix"])


def in_page(request: Request, page: str) -> str:
    return _BEFORE_A_PATH.sub(rf"\g<0>{of(request)}", page)

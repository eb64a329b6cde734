"""Who is asking: the holder of a token, somebody signed in, or somebody a proxy vouches for."""

import secrets
from hashlib import sha256
from ipaddress import ip_address
from time import monotonic
from typing import Final

from starlette.requests import Request

from dataflow.console.settings import ConsoleSettings
from dataflow.console.tokens import ROLES, Person, is_name, read_tokens

SIGN_IN_SECONDS: Final = 12 * 3600


class Gate:
    def __init__(self, settings: ConsoleSettings) -> None:
        """Raises Fatal. With neither a file nor a proxy, it makes a token for a reviewer."""
        self._settings = settings
        self._signed_in: dict[str, tuple[Person, float]] = {}
        self.has_proxy = bool(settings.console_proxy_networks)
        self.made_token: str | None = None
        tokens = read_tokens(settings.console_tokens) if settings.console_tokens else {}
        if not tokens and not self.has_proxy:
            self.made_token = secrets.token_urlsafe(24)
            tokens = {self.made_token: Person("operator", "reviewer")}
        self._holders = {_digest(token): person for token, person in tokens.items()}

    def holder_of(self, token: str) -> Person | None:
        return self._holders.get(_digest(token))

    def sign_in(self, request: Request, person: Person) -> None:
        now, ticket = monotonic(), secrets.token_urlsafe()
        current = {key: each for key, each in self._signed_in.items() if each[1] > now}
        self._signed_in = current | {ticket: (person, now + SIGN_IN_SECONDS)}
        request.session.clear()
        request.session["ticket"] = ticket

    def sign_out(self, request: Request) -> None:
        """A copy of the cookie stops working too."""
        self._signed_in.pop(request.session.get("ticket", ""), None)
        request.session.clear()

    def visitor(self, request: Request) -> Person | None:
        """Who is at the browser."""
        if self.has_proxy:
            return self.vouched_for(request)
        person, until = self._signed_in.get(request.session.get("ticket", ""), (None, 0.0))
        return person if until > monotonic() else None

    def vouched_for(self, request: Request) -> Person | None:
        """Headers count only on a connection from the proxy itself, and only if each came once."""
        settings, peer = self._settings, request.client
        if not peer or not any(ip_address(peer.host) in n for n in settings.console_proxy_networks):
            return None
        names = request.headers.getlist(settings.console_proxy_name_header or "")
        roles = request.headers.getlist(settings.console_proxy_role_header or "")
        if len(names) != 1 or len(roles) != 1:
            return None
        name = names[0].encode("latin-1").decode(errors="replace").strip()
        held = {each.strip() for each in roles[0].split(",")}
        role = next((each for each in ROLES if each in held), None)
        return Person(name, role) if role and is_name(name) else None


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so the time that takes says nothing about them."""
    return sha256(token.encode(errors="replace")).digest()

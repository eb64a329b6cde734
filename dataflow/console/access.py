"""Who is asking: the holder of a token, somebody signed in, or somebody a proxy vouches for."""

import secrets
from hashlib import sha256
from ipaddress import ip_address
from typing import Final

from starlette.requests import Request

from dataflow.console import cookies
from dataflow.console.database import Database
from dataflow.console.settings import ConsoleSettings
from dataflow.console.tokens import ROLES, Person, is_name, read_tokens
from dataflow.store.sql import queries

SIGN_IN_SECONDS: Final = 12 * 3600


class Gate:
    def __init__(self, settings: ConsoleSettings) -> None:
        """Raises Fatal. With neither a file nor a proxy, it makes a token for a reviewer."""
        self._settings = settings
        self.has_proxy = bool(settings.console_proxy_networks)
        self.made_token: str | None = None
        tokens = read_tokens(settings.console_tokens) if settings.console_tokens else {}
        if not tokens and not self.has_proxy:
            self.made_token = secrets.token_urlsafe(24)
            tokens = {self.made_token: Person("operator", "reviewer")}
        self._holders = {_digest(token): person for token, person in tokens.items()}

    def holder_of(self, token: str) -> Person | None:
        return self._holders.get(_digest(token))

    def sign_in(self, token: str, database: Database) -> str | None:
        """The ticket for the browser's cookie, if the token is known."""
        if self.holder_of(token) is None:
            return None
        ticket = secrets.token_urlsafe()
        with database.session() as connection:
            digest = _digest(ticket, _digest(token))
            queries.add_sign_in(connection, digest=digest, seconds=SIGN_IN_SECONDS)
        return ticket

    def sign_out(self, request: Request, database: Database) -> None:
        """A copy of the cookie stops working too."""
        if possible := self._possible_sign_ins(request):
            with database.session() as connection:
                queries.end_sign_in(connection, digests=list(possible))

    def visitor(self, request: Request, database: Database) -> Person | None:
        """Who is at the browser."""
        if self.has_proxy:
            return self.vouched_for(request)
        if not (possible := self._possible_sign_ins(request)):
            return None
        with database.session() as connection:
            return possible.get(queries.find_sign_in(connection, digests=list(possible)))

    def _possible_sign_ins(self, request: Request) -> dict[bytes, Person]:
        """A sign-in is a digest of its ticket and its token, so it ends if the token is removed."""
        ticket = request.cookies.get(cookies.SIGN_IN)
        return {_digest(ticket, key): who for key, who in self._holders.items()} if ticket else {}

    def vouched_for(self, request: Request) -> Person | None:
        name = self.signed_on_as(request)
        roles = self._from_proxy(request, self._settings.console_proxy_role_header)
        held = {each.strip() for each in roles.split(",")}
        role = next((each for each in ROLES if each in held), None)
        return Person(name, role) if name and role else None

    def signed_on_as(self, request: Request) -> str | None:
        """Whom the proxy names, with a role or without."""
        name = self._from_proxy(request, self._settings.console_proxy_name_header)
        return name if is_name(name) else None

    def _from_proxy(self, request: Request, header: str | None) -> str:
        """A header counts only on a connection from the proxy itself, and only if it came once."""
        networks, peer = self._settings.console_proxy_networks, request.client
        if not peer or not any(ip_address(peer.host) in each for each in networks):
            return ""
        sent = request.headers.getlist(header or "")
        return sent[0].encode("latin-1").decode(errors="replace").strip() if len(sent) == 1 else ""


def _digest(secret: str, salt: bytes = b"") -> bytes:
    """Secrets are looked up by digest, so the time that takes says nothing about them."""
    return sha256(salt + secret.encode(errors="replace")).digest()

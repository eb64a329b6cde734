"""Who is asking: the holder of a token, somebody signed in, or somebody a proxy vouches for."""

import secrets
from hashlib import sha256
from ipaddress import ip_address
from pathlib import Path
from time import monotonic
from typing import Final, NamedTuple

from starlette.requests import Request

from dataflow.console.settings import ConsoleSettings
from dataflow.errors import Fatal

ROLES: Final = ("reviewer", "reader")  # the stronger first
SIGN_IN_SECONDS: Final = 12 * 3600

_SHORTEST_TOKEN = 16
_LONGEST_NAME = 200


class Person(NamedTuple):
    name: str
    role: str

    @property
    def may_decide(self) -> bool:
        return self.role == "reviewer"


class Gate:
    def __init__(self, settings: ConsoleSettings) -> None:
        """Raises Fatal. With neither a file nor a proxy, it makes a token for a reviewer."""
        self._settings = settings
        self._signed_in: dict[str, tuple[Person, float]] = {}
        self.has_proxy = bool(settings.console_proxy_networks)
        self.made_token: str | None = None
        tokens = _read_tokens(settings.console_tokens) if settings.console_tokens else {}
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
        return Person(name, role) if role and _is_name(name) else None


def _read_tokens(path: Path) -> dict[str, Person]:
    """No error quotes a line, which holds a secret."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it isn't UTF-8"
        raise Fatal(f"REWARDS_CONSOLE_TOKENS: the file can't be read: {cause}") from None
    tokens: dict[str, Person] = {}
    for number, line in enumerate(lines, 1):
        words = line.split()
        if not words or words[0].startswith("#"):
            continue
        role, name, token = words[0], " ".join(words[1:-1]), words[-1]
        problems = {
            "put a comment on a line of its own": any(word.startswith("#") for word in words),
            "write ROLE NAME TOKEN": not _is_name(name),
            "the role must be reader or reviewer": role not in ROLES,
            f"a token needs {_SHORTEST_TOKEN} characters or more": len(token) < _SHORTEST_TOKEN,
            "a token must be ASCII": not token.isascii(),
            "an earlier line has the same token": token in tokens,
        }
        if problem := next((text for text, found in problems.items() if found), None):
            raise Fatal(f"REWARDS_CONSOLE_TOKENS: line {number}: {problem}")
        tokens[token] = Person(name, role)
    if not tokens:
        raise Fatal("REWARDS_CONSOLE_TOKENS: the file has no ROLE NAME TOKEN line")
    return tokens


def _is_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and name.isprintable()


def _digest(token: str) -> bytes:
    """Tokens are looked up by digest, so the time that takes says nothing about them."""
    return sha256(token.encode(errors="replace")).digest()

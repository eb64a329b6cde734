"""People and their roles, and the file that gives each a token."""

import re
from pathlib import Path
from typing import Final, NamedTuple

from dataflow.errors import Fatal

ROLES: Final = ("reviewer", "reader")  # the stronger first

_SHORTEST_TOKEN = 16
_LONGEST_NAME = 200
# A long surname or an email address must not pass for a token that was left out. Random text
# keeps changing between digits, small letters and capitals, and a name hardly does.
_changes = re.compile(r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])|[a-z](?=[A-Z])").findall
_FEWEST_CHANGES = 4
_QUOTES = "\"'`"


class Person(NamedTuple):
    name: str
    role: str

    @property
    def may_decide(self) -> bool:
        return self.role == "reviewer"


def read_tokens(path: Path) -> dict[str, Person]:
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
            "write ROLE NAME TOKEN": not is_name(name),
            "the role must be reader or reviewer": role not in ROLES,
            f"a token needs {_SHORTEST_TOKEN} characters or more": len(token) < _SHORTEST_TOKEN,
            "a token must be ASCII": not token.isascii(),
            "write the token without quotes": token != token.strip(_QUOTES),
            "the last word looks like a name; make a token with `openssl rand -hex 24`": (
                "@" in token or len(_changes(token)) < _FEWEST_CHANGES
            ),
            "an earlier line has the same token": token in tokens,
        }
        if problem := next((text for text, found in problems.items() if found), None):
            raise Fatal(f"REWARDS_CONSOLE_TOKENS: line {number}: {problem}")
        tokens[token] = Person(name, role)
    if not tokens:
        raise Fatal("REWARDS_CONSOLE_TOKENS: the file has no ROLE NAME TOKEN line")
    return tokens


def is_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and name.isprintable()

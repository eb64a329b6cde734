"""Which of a message's names and values may be stored: none that could tell who the investor is."""

import re
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any
from uuid import UUID

from dataflow.correction.intake.drafts import AGENT, AMOUNT, COMPLETED, KIND, REASON, TENANT
from dataflow.domain import values
from dataflow.domain.envelope import parse

holds_a_guid = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE).search
may_hold_an_id = re.compile(r"(?:[0-9a-f][-\s]?){12}", re.IGNORECASE).search

_LONGEST_NAME = 48
_SHORTEST_ID = 5  # a shorter value would turn up in others by chance
_is_name = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*").fullmatch
_is_base64_id = re.compile(r"[-+/\w]{21}[AQgw](==)?", re.ASCII).fullmatch
_is_spaced_id = re.compile(r"(?:[0-9a-fA-F]{2}[ _.:]?){16}").fullmatch

# The shapes in which a faulty value may be kept. None has room for a GUID.
_CODE, _WORD = r"-?[0-9]{1,4}", r"[^\W\d_]{1,24}(?:[ ._][^\W\d_]{1,24}){0,3}"
_TIME = r"[-+0-9 ./:,()TZ]|[AP]M|UTC|GMT|Date|Mon|Tue|Wed|Thu|Fri|Sat|Sun"
_MONTH = "Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec"
_SHAPES = {
    KIND: re.compile(f"{_CODE}|{_WORD}"),
    REASON: re.compile(_CODE),
    AGENT: re.compile("[0-9]{1,9}"),
    TENANT: re.compile("[0-9]{1,9}"),
    AMOUNT: re.compile(r"[-+]?[0-9][0-9 \xa0\u202f.,']{0,27}(?:[eE][-+]?[0-9]{1,2})?"),
    COMPLETED: re.compile(rf"(?!(?:\D*\d){{28}})(?:{_TIME}|{_MONTH}){{6,40}}"),
}


class Investors:
    """Every value of a message under a name that mentions an investor, at any depth."""

    def __init__(self, layers: list[Any], headers: Mapping[str, bytes | None]) -> None:
        found = {
            (values.text(data) or "").strip('"')
            for name, data in headers.items()
            if _is_investor(name)
        }
        pending: list[tuple[Any, bool]] = [(layers, False)]
        while pending:
            node, inside = pending.pop()
            if type(node := opened(node)) is dict:
                pending += [(held, inside or _is_investor(name)) for name, held in node.items()]
            elif type(node) is list:
                pending += [(held, inside) for held in node]
            elif inside:
                found.add(values.text(node) or "")
        ids = [bare(each) for text in found for each in (text, *encoded_ids(text).values())]
        self._ids = {each for each in ids if len(each) >= _SHORTEST_ID and each.strip("0")}

    def are_in(self, value: Any) -> bool:
        """Whether a text or a number holds one of them, however it is spelt."""
        if not self._ids or type(value) not in (str, int, Decimal):
            return False
        text = bare(" ".join([str(value), *encoded_ids(str(value).strip()).values()]))
        return any(each in text for each in self._ids)


def opened(value: Any) -> Any:
    """The object that a string holds as JSON, or else the value itself."""
    if type(value) is str and value.startswith('{"'):
        with suppress(values.Invalid):
            return parse(value.encode(errors="replace"))
    return value


def encoded_ids(text: str) -> dict[str, str]:
    """The GUIDs that a text may be, outside the contract's spellings, by the way to read it."""
    if _is_base64_id(text):
        data = urlsafe_b64decode(f"{text[:22]}==")
        return {"as base64": str(UUID(bytes=data)), "as .NET's base64": str(UUID(bytes_le=data))}
    return {"without its separators": re.sub("[ _.:]", "", text)} if _is_spaced_id(text) else {}


def bare(text: str) -> str:
    """An id without its case, hyphens and braces."""
    return text.lower().replace("-", "").strip("{} ")


def has_safe_shape(field: str, text: str) -> bool:
    """Whether a faulty value of that field may be kept."""
    is_safe = field in _SHAPES and bool(_SHAPES[field].fullmatch(text))
    return is_safe and not (field == KIND and may_hold_an_id(re.sub("[._]", "", text)))


def is_safe_pattern(pattern: str) -> bool:
    """Whether what stands around a value may be kept. An edit is parted by `;` and `&`."""
    is_plain = len(pattern) <= _LONGEST_NAME and pattern.isprintable() and not {*pattern} & {*";&"}
    return is_plain and not may_hold_an_id(pattern) and not _is_investor(pattern)


def is_safe_name(name: str) -> bool:
    """Whether the name of an unknown field may be kept."""
    return len(name) <= _LONGEST_NAME and _is_plain(name)  # so that no long one is cached


@lru_cache(maxsize=1024)
def _is_plain(name: str) -> bool:
    return bool(_is_name(name)) and not may_hold_an_id(name) and not _is_investor(name)


def _is_investor(name: str) -> bool:
    return "investor" in name.lower()

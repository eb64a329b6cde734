"""From a dead letter to a draft. This is the only way from a message's bytes into PostgreSQL.

Nothing is copied and then cleaned. A value is kept only if it stands under a field's own name and
has that field's shape; of anything else, at most its name is kept.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from dataflow.correction import drafts
from dataflow.correction.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    REASON,
    TENANT,
    Checker,
    Draft,
    Fault,
    Loose,
)
from dataflow.correction.letters import Letter, Origin, is_holder
from dataflow.domain import values
from dataflow.domain.contract import Carries
from dataflow.domain.envelope import HOLDERS, METADATA, PAYLOAD, unwrap
from dataflow.domain.facts import CREATED
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid

MAX_STRAYS = 24

_KNOWN = {fold_name(name) for name in (*PAYLOAD, *METADATA, *HOLDERS, "AggregateType")}
_encode = msgspec.json.Encoder(decimal_format="number").encode
_may_hold_an_id = re.compile(r"(?:[0-9a-f][-\s]?){12}", re.IGNORECASE).search
_is_name = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,47}").fullmatch

# The shapes in which a faulty value may be kept. None has room for a GUID.
_CODE, _WORD = r"-?[0-9]{1,4}", r"[^\W\d_]{1,24}"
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


class Reading(NamedTuple):
    draft: Draft
    loose: Loose
    origin: Origin | None  # if it is one of our topics


def recognise(letter: Letter, inputs: Mapping[str, Carries], checker: Checker) -> Reading:
    """Never raises, whatever the letter holds."""
    form, body = letter.open()
    origin = letter.origin
    origin = origin if origin and origin.topic in inputs else None
    investors = _investors(body, letter.headers)
    strays = dict(_strays(body))
    events = unwrap([_encode(body)], [list(letter.headers.items())])
    if events.invalid:  # a number beyond even Decimal
        form = "unreadable"
    get = events.at(0).get
    money, accrual, own_id = get("CommissionAmount"), get(ACCRUAL), get("Id")
    completed, before, after, reason = get(COMPLETED), get("FromStatus"), get(KIND), get(REASON)
    aggregate = values.text(get("AggregateId"))

    carries = inputs[origin.topic] if origin else "either"
    is_change = (before, after, reason) != (None, None, None) or carries == "status-changes"
    # Without a ToStatus it is a creation, unless the ToStatus may have been cut off or renamed.
    unsure = form == "cut-short" or completed is None or _mentions(strays, "status")
    is_creation = carries == "creations" or not (is_change or unsure)
    if money is None or form == "cut-short":
        own_id = None  # a bare Id is the accrual's only in a whole accrual event
    found = {
        ACCRUAL: (aggregate or own_id) if accrual is None else accrual,
        KIND: CREATED if is_creation else after,
        AGENT: get(AGENT),
        TENANT: get(TENANT),
        AMOUNT: get("Value") if type(money) is dict else money,
        CURRENCY: get("CurrencyId"),
        COMPLETED: completed,
        REASON: reason,
    }

    draft, loose = Draft(form=form), Loose(strays, message_id=values.text(get("MessageId")))
    for field, raw in found.items():
        _take(draft, loose, field, raw, checker, investors)
    if draft.fields.get(KIND) == CREATED and not is_creation:
        draft = draft.with_fault(KIND, Fault("unknown", CREATED))
    if reason is None and (draft.is_damaged or _mentions(strays, "reason")):
        draft = draft.with_fault(REASON, Fault("missing"))

    if draft.lacking:
        draft.strays = list(strays)
    if ACCRUAL in draft.faults:
        _find_accrual(letter, draft, loose, aggregate, investors, vouched=origin is not None)
    draft.from_status = checker.passes(KIND, before) if before else None
    draft.occurred_at = letter.produced_at
    if (occurred := get("OccurredAt")) is not None:
        with suppress(Invalid):
            draft.occurred_at = values.instant("OccurredAt", values.text(occurred))
    return Reading(draft, loose, origin)


def _take(
    draft: Draft, loose: Loose, field: str, raw: Any, checker: Checker, investors: set[str]
) -> None:
    text = str(raw).strip() if type(raw) in (str, int, Decimal) else ""
    if text and _betrays(text, investors):
        draft.faults[field] = Fault(drafts.WITHHELD)
        return
    try:
        stored = checker.check(field, raw)
    except Invalid as invalid:
        problem, seen = invalid.reason.rpartition(".")[2], None
        if field == CURRENCY and problem.startswith("not-"):
            seen = values.currency(raw)
            seen = seen if values.is_stored_guid(seen) or not _may_hold_an_id(seen) else None
        elif field in _SHAPES and _SHAPES[field].fullmatch(text):
            seen = text
        elif field in (AGENT, TENANT) and problem == "malformed" and 24 <= len(text) <= 48:
            loose.mangled[field], problem = text, "mangled"
        elif field == AMOUNT and any(map(str.isdigit, text)):
            problem = drafts.WITHHELD  # it states some number, so another mustn't replace it
        draft.faults[field] = Fault(problem, seen)
        return
    is_free_text = field == REASON or (field == CURRENCY and not values.is_stored_guid(stored))
    if is_free_text and _may_hold_an_id(stored):
        draft.faults[field] = Fault(drafts.WITHHELD)
    else:
        draft.fields[field] = stored


def _find_accrual(
    letter: Letter,
    draft: Draft,
    loose: Loose,
    aggregate: str | None,
    investors: set[str],
    *,
    vouched: bool,
) -> None:
    """The producer keys by AccrualId. A key from anywhere else, or met in the message, is loose."""
    if (named := _guid(aggregate)) and not _betrays(named, investors):
        draft.hints["AggregateId"] = named
    key = _guid(values.text(letter.key))
    if key is None or _betrays(key, investors):
        return
    rest = b" ".join([letter.value or b"", *filter(None, letter.headers.values())])
    elsewhere = _bare(key).encode() in rest.lower().replace(b"-", b"")
    if key == named or (vouched and draft.form in ("json", "double-encoded") and not elsewhere):
        draft.hints["key"] = key
    else:
        draft.has_loose_key, loose.key = True, key


def _guid(text: str | None) -> str | None:
    with suppress(Invalid):
        return values.guid(ACCRUAL, text)
    return None


def _investors(body: dict[str, Any], headers: Mapping[str, bytes | None]) -> set[str]:
    """Every value under a name that mentions an investor, at any depth."""
    found = {values.text(data) for name, data in headers.items() if _is_investor(name)}
    pending: list[tuple[Any, bool]] = [(body, False)]
    while pending:
        node, inside = pending.pop()
        if type(node) is dict:
            for name, held in node.items():
                if (within := inside or _is_investor(name)) or type(held) in (dict, list):
                    pending.append((held, within))
        elif type(node) is list:
            pending += [(held, inside) for held in node]
        elif inside:
            found.add(values.text(node))
    return {bare for text in found if text and len(bare := _bare(text)) >= 5 and bare.strip("0")}


def _betrays(text: str, investors: set[str]) -> bool:
    bare = _bare(text)
    return any(investor in bare for investor in investors)


def _bare(text: str) -> str:
    return text.lower().replace("-", "").strip("{} ")


@lru_cache(maxsize=1024)
def _is_investor(name: str) -> bool:
    return "investor" in name.lower()


@lru_cache(maxsize=1024)
def _is_plain(name: str) -> bool:
    return bool(_is_name(name)) and not _may_hold_an_id(name) and not _is_investor(name)


def _strays(body: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Unknown fields of the payload, and those of its objects as `Outer.Inner`."""
    holders = [v for name, v in body.items() if type(v) is dict and is_holder(name)]
    found = []
    for name, held in (holders[0] if holders else body).items():
        if len(name) > 48 or not _is_plain(name):
            continue
        if type(held) is dict:
            found += [(f"{name}.{k}", v) for k, v in held.items() if len(k) <= 48 and _is_plain(k)]
        elif fold_name(name) not in _KNOWN:
            found.append((name, held))
    own = (fold_name(AMOUNT), fold_name(CURRENCY))
    yield from [pair for pair in found if fold_name(pair[0]) not in own][:MAX_STRAYS]


def _mentions(strays: Mapping[str, Any], word: str) -> bool:
    return any(word in name.lower() and held is not None for name, held in strays.items())

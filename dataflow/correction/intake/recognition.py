"""From a dead letter to a draft. This is the only way from a message's bytes into PostgreSQL.

Nothing is copied and then cleaned. A value is kept only if it stands under a field's own name and
has that field's shape; of anything else, at most its name is kept.
"""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

import msgspec

from dataflow.correction import drafts
from dataflow.correction.checker import Checker
from dataflow.correction.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    REASON,
    TENANT,
    Draft,
    Fault,
    Loose,
)
from dataflow.correction.intake import privacy
from dataflow.correction.intake.letters import Letter, Origin, is_holder
from dataflow.correction.intake.privacy import Investors
from dataflow.domain import values
from dataflow.domain.contract import Carries
from dataflow.domain.envelope import HOLDERS, METADATA, PAYLOAD, unwrap
from dataflow.domain.facts import CREATED
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid

_MAX_STRAYS = 24
_MANGLED_LENGTHS = range(24, 49)  # near enough to a GUID's

_KNOWN = {fold_name(name) for name in (*PAYLOAD, *METADATA, *HOLDERS, "AggregateType")}
_encode = msgspec.json.Encoder(decimal_format="number").encode


class Reading(NamedTuple):
    draft: Draft
    loose: Loose
    origin: Origin | None  # if it is one of our topics


def recognise(letter: Letter, inputs: Mapping[str, Carries], checker: Checker) -> Reading:
    """Never raises, whatever the letter holds."""
    form, body = letter.open()
    origin = letter.origin
    origin = origin if origin and origin.topic in inputs else None
    investors = Investors(body, letter.headers)
    strays = _strays(body)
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

    # A lesson or a person may move a stray's value into a field, and so into PostgreSQL.
    movable = {name: held for name, held in strays.items() if not investors.are_in(held)}
    draft, loose = Draft(form=form), Loose(movable, message_id=values.text(get("MessageId")))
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
    draft: Draft, loose: Loose, field: str, raw: Any, checker: Checker, investors: Investors
) -> None:
    text = str(raw).strip() if type(raw) in (str, int, Decimal) else ""
    if investors.are_in(text):
        draft.faults[field] = Fault(drafts.WITHHELD)
        return
    try:
        stored = checker.check(field, raw)
    except Invalid as invalid:
        problem, seen = invalid.reason.rpartition(".")[2], None
        if field == CURRENCY and problem.startswith("not-"):
            code = values.currency(raw)
            seen = None if _may_hide_an_id(field, code) else code
        elif privacy.has_safe_shape(field, text):
            seen = text
        elif field in (AGENT, TENANT) and problem == "malformed" and len(text) in _MANGLED_LENGTHS:
            loose.mangled[field], problem = text, "mangled"
        elif field == AMOUNT and any(map(str.isdigit, text)):
            problem = drafts.WITHHELD  # it states some number, so another mustn't replace it
        draft.faults[field] = Fault(problem, seen)
        return
    if _may_hide_an_id(field, stored):
        draft.faults[field] = Fault(drafts.WITHHELD)
    else:
        draft.fields[field] = stored


def _may_hide_an_id(field: str, stored: str) -> bool:
    is_free_text = field == REASON or (field == CURRENCY and not values.is_stored_guid(stored))
    return is_free_text and bool(privacy.may_hold_an_id(stored))


def _find_accrual(
    letter: Letter,
    draft: Draft,
    loose: Loose,
    aggregate: str | None,
    investors: Investors,
    *,
    vouched: bool,
) -> None:
    """Note where else the message names its accrual.

    The producer keys by AccrualId. A key from another topic (not `vouched`), or one that also
    stands elsewhere in the message, may be any id, so it stays loose.
    """
    if (named := _guid(aggregate)) and not investors.are_in(named):
        draft.hints["AggregateId"] = named
    key = _guid(values.text(letter.key))
    if key is None or investors.are_in(key):
        return
    rest = b" ".join([letter.value or b"", *filter(None, letter.headers.values())])
    elsewhere = privacy.bare(key).encode() in rest.lower().replace(b"-", b"")
    if key == named or (vouched and draft.form in ("json", "double-encoded") and not elsewhere):
        draft.hints["key"] = key
    else:
        draft.has_loose_key, loose.key = True, key


def _guid(text: str | None) -> str | None:
    with suppress(Invalid):
        return values.guid(ACCRUAL, text)
    return None


def _strays(body: dict[str, Any]) -> dict[str, Any]:
    """Unknown fields of the payload, and those of its objects as `Outer.Inner`."""
    holders = [v for name, v in body.items() if type(v) is dict and is_holder(name)]
    found = []
    for name, held in (holders[0] if holders else body).items():
        if not privacy.is_safe_name(name):
            continue
        if type(held) is dict:
            found += [(f"{name}.{k}", v) for k, v in held.items() if privacy.is_safe_name(k)]
        elif fold_name(name) not in _KNOWN:
            found.append((name, held))
    own = (fold_name(AMOUNT), fold_name(CURRENCY))
    return dict([pair for pair in found if fold_name(pair[0]) not in own][:_MAX_STRAYS])


def _mentions(strays: Mapping[str, Any], word: str) -> bool:
    return any(word in name.lower() and held is not None for name, held in strays.items())

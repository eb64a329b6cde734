"""From a dead letter to a draft. This is the only way from a message's bytes into PostgreSQL.

Nothing is copied and then cleaned. A value is kept only if it stands under a field's own name and
has that field's shape; of anything else, at most its name is kept.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from dataflow.correction.intake import drafts, privacy
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    IGNORED,
    KIND,
    OCCURRED,
    REASON,
    TENANT,
    Draft,
    Fault,
    Unverified,
)
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.privacy import Investors
from dataflow.correction.intake.shapes import shape_of
from dataflow.domain import values
from dataflow.domain.contract import Carries
from dataflow.domain.envelope import HOLDERS, METADATA, PAYLOAD, Events, layers
from dataflow.domain.facts import CREATED, IMPORT_PREFIX, REPAIR_PREFIX
from dataflow.domain.spelling import fold_name
from dataflow.domain.values import Invalid

_MAX_UNKNOWN_FIELDS, _MAX_DEPTH = 24, 4
_MANGLED_LENGTHS = range(24, 49)  # near enough to a GUID's

_KNOWN = set(map(fold_name, (*PAYLOAD, *METADATA, "AggregateType")))
_MONEY = set(map(fold_name, ("Value", "CurrencyId")))
_HOLDERS = set(map(fold_name, HOLDERS))
_is_unix_time = re.compile(r"[0-9]{10}(?:[0-9]{3}){0,3}(?:\.[0-9]+)?|[0-9]{18}").fullmatch
_holds_a_date = re.compile(r"\d([-./])\d\d?\1\d|\d:\d\d|/Date\(").search

_Pairs = list[tuple[str, Any]]  # the fields of a message's wrappers


class Reading(NamedTuple):
    draft: Draft
    unverified: Unverified


def recognise(letter: Letter, inputs: Mapping[str, Carries], checker: Checker) -> Reading:
    """Never raises, whatever the letter holds."""
    form, body = letter.open()
    origin = letter.origin(inputs)
    *wrappers, payload = layers(body)
    investors = Investors([*wrappers, payload], letter.headers)
    get = Events([body], [list(letter.headers.items())]).at(0).get
    money, accrual, own_id = get("CommissionAmount"), get(ACCRUAL), get("Id")
    completed, before, after, reason = get(COMPLETED), get("FromStatus"), get(KIND), get(REASON)
    aggregate, message_id = values.text(get("AggregateId")), values.text(get("MessageId"))
    around = [pair for each in wrappers for pair in each.items() if not _is_holder(pair[0])]
    unknown, draft = _unknown_fields(payload), Draft(form=form)
    hidden = set(drafts.FIELDS) if draft.is_damaged else _may_be_elsewhere(around, payload, checker)
    if type(money) is not dict and money is not None:
        hidden.add(CURRENCY)

    carries = inputs[origin.topic] if origin else "either"
    is_change = (before, after, reason) != (None, None, None) or carries == "status-changes"
    # Without a ToStatus it is a creation, unless the ToStatus may have been cut off or renamed.
    is_creation = carries == "creations" or not (is_change or completed is None or KIND in hidden)
    if money is None or draft.is_damaged:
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

    # A lesson or a person may move an unknown field's value into a field, and so into PostgreSQL.
    movable = {name: held for name, held in unknown.items() if not investors.are_in(held)}
    unverified = Unverified(movable, message_id=message_id)
    for field, raw in found.items():
        _take(draft, unverified, field, raw, checker, investors)
    if (fault := draft.faults.get(AMOUNT)) and fault.shape and CURRENCY in draft.fields:
        # `# USD` beside the currency RUB is another fault than beside USD.
        shape = f"{fault.shape} in {draft.fields[CURRENCY]}"
        draft.faults[AMOUNT] = Fault(fault.problem, shape=shape)
    if draft.fields.get(KIND) == CREATED and not is_creation:
        draft = draft.with_fault(KIND, Fault("unknown", CREATED))
    if draft.fields.get(REASON) == "" and REASON in hidden:
        draft = draft.with_fault(REASON, Fault("missing"))
    blank = [f for f, fault in draft.faults.items() if fault.problem in ("missing", "all-zeros")]
    draft.unstated = [field for field in blank if field not in hidden]
    if draft.is_damaged:
        draft.faults |= {field: Fault("unreadable") for field in blank if found[field] is None}

    if ACCRUAL in draft.faults:
        _find_accrual(letter, draft, unverified, aggregate, investors, vouched=origin is not None)
    # In a damaged message, the investor's id may not have been recognised as such.
    if message_id and not (draft.is_damaged or investors.are_in(message_id)):
        draft.message_id = _searchable(message_id, [letter.key, *unknown.values()])
    draft.from_status = checker.passes(KIND, before) if before else None
    if not (message_id or "").startswith((REPAIR_PREFIX, IMPORT_PREFIX)):
        draft.occurred_at = letter.produced_at  # of our own events, only when we sent them
    try:
        draft.occurred_at = values.instant(OCCURRED, values.text(get(OCCURRED)))
    except Invalid:
        # A creation with no DealCompletedAt accounts for one time under an unknown name.
        times = _unknown_times(around, payload) - (is_creation and completed is None)
        draft.has_unreadable_time = get(OCCURRED) is not None or times > 0
    if draft.lacking or draft.doubt:
        draft.unknown_fields = list(unknown)
    return Reading(draft, unverified)


def _take(
    draft: Draft,
    unverified: Unverified,
    field: str,
    raw: Any,
    checker: Checker,
    investors: Investors,
) -> None:
    text = str(raw).strip() if type(raw) in (str, int, Decimal) else ""
    if investors.are_in(text):
        draft.faults[field] = Fault(drafts.WITHHELD)
        return
    try:
        stored = checker.check(field, raw)
    except Invalid as invalid:
        problem, seen = invalid.reason.rpartition(".")[2], None
        shape = _shape(field, text)
        if text:
            unverified.texts[field] = text
        if field == CURRENCY and problem.startswith("not-"):
            code = values.currency(raw)
            seen = None if _may_hide_an_id(field, code) else code
        elif privacy.has_safe_shape(field, text):
            seen = text
        elif shape:
            pass  # an edit may find the value in it
        elif field in (AGENT, TENANT) and problem == "malformed" and len(text) in _MANGLED_LENGTHS:
            problem = "mangled"
        elif field == AMOUNT and any(map(str.isdigit, text)):
            problem = drafts.WITHHELD  # it states some number, so another mustn't replace it
        draft.faults[field] = Fault(
            problem, seen, shape if field == COMPLETED or not seen else None
        )
        return
    if _may_hide_an_id(field, stored):
        draft.faults[field] = Fault(drafts.WITHHELD)
    else:
        draft.fields[field] = stored


def _shape(field: str, text: str) -> str | None:
    shape = shape_of(field, text)
    return shape.pattern if shape and shape.pattern != "#" else None


def _searchable(message_id: str, others: list[Any]) -> str | None:
    """An id that is also the key, or an unknown field's value, may be a person's."""
    is_shared = privacy.bare(message_id) in {privacy.bare(values.text(e) or "") for e in others}
    return message_id[:200] if message_id.isprintable() and not is_shared else None


def _may_hide_an_id(field: str, stored: str) -> bool:
    is_free_text = field == REASON or (field == CURRENCY and not values.is_stored_guid(stored))
    return is_free_text and bool(privacy.may_hold_an_id(stored))


def _find_accrual(
    letter: Letter,
    draft: Draft,
    unverified: Unverified,
    aggregate: str | None,
    investors: Investors,
    *,
    vouched: bool,
) -> None:
    """Note where else the message names its accrual.

    A key from another topic (not `vouched`), or one that also stands elsewhere in the message, may
    be the investor's id, so it isn't stored.
    """
    if (named := _guid(aggregate)) and not investors.are_in(named):
        draft.hints["AggregateId"] = named
    key = _guid(values.text(letter.key))
    if key is None or investors.are_in(key):
        return
    opened = str(layers(letter.open()[1])).encode(errors="replace")  # base64 would hide it
    rest = b" ".join([letter.value or b"", opened, *filter(None, letter.headers.values())])
    elsewhere = privacy.bare(key).encode() in rest.lower().replace(b"-", b"")
    if key == named or (vouched and draft.form == "json" and not elsewhere):
        draft.hints["key"] = key
    else:
        draft.has_unverified_key, unverified.key = True, key


def _guid(text: str | None) -> str | None:
    with suppress(Invalid):
        return values.guid(ACCRUAL, text)
    return None


def _is_holder(name: str) -> bool:
    return fold_name(name) in _HOLDERS


def _unknown_fields(payload: dict[str, Any]) -> dict[str, Any]:
    """Those whose names may be stored. The fields of an object are named `Outer.Inner`."""
    found = (
        (".".join(path), held)
        for path, held in _paths(payload, ())
        if len(path) > 1 or not (fold_name(path[0]) in _KNOWN or _is_holder(path[0]))
    )
    own = (fold_name(AMOUNT), fold_name(CURRENCY))
    return dict(islice((e for e in found if fold_name(e[0]) not in own), _MAX_UNKNOWN_FIELDS))


def _paths(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    """The values in objects, JSON in a string, and lists of one. A longer list is a choice."""
    node = privacy.opened(node)
    if len(path) < _MAX_DEPTH and type(node) is dict:
        for name, held in node.items():
            if privacy.is_safe_name(name):
                yield from _paths(held, (*path, name))
    elif len(path) < _MAX_DEPTH and type(node) is list and len(node) == 1:
        yield from _paths(node[0], (*path, "0"))
    else:
        yield path, node


def _may_be_elsewhere(around: _Pairs, payload: dict[str, Any], checker: Checker) -> set[str]:
    """The fields that the message may state under another name, or in another place."""
    unread = _unread(payload)
    misplaced = (_KNOWN | _MONEY) - {*map(fold_name, (*METADATA, "AggregateType", "Id"))}
    unread += [leaf for k, v in around if fold_name(k) in misplaced for leaf in _leaves({k: v})]
    fields = set()
    for name, text in unread:
        if not (_holds_a_date(text) and privacy.has_safe_shape(COMPLETED, text)):
            fields |= {ACCRUAL, AGENT, TENANT, AMOUNT, CURRENCY}
            fields |= set() if values.respell_guid(text) else {REASON}
        if "status" in name.lower() or checker.passes(KIND, text):
            fields.add(KIND)
    return fields


def _unknown_times(around: _Pairs, payload: dict[str, Any]) -> int:
    """How many values under unknown names might be the OccurredAt."""
    unread = _unread(payload)
    for name, held in around:
        unread += [] if fold_name(name) == "expirationtime" else _unread({name: held})
    return sum(bool(_holds_a_date(text) or _is_unix_time(text)) for _, text in unread)


def _unread(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """Every name and value that neither the contract nor the producer's documents account for."""
    found = []
    for name, held in fields.items():
        if fold_name(name) == fold_name("CommissionAmount") and type(held) is dict:
            found += _leaves({k: v for k, v in held.items() if fold_name(k) not in _MONEY})
        elif fold_name(name) not in _KNOWN and fold_name(name) not in IGNORED:
            found += _leaves({name: held})
    return found


def _leaves(fields: dict[str, Any]) -> list[tuple[str, str]]:
    """The texts and numbers at any depth, each with its outermost name."""
    found, pending = [], list(fields.items())
    while pending:
        name, held = pending.pop()
        if type(held) in (dict, list):
            pending += [(name, each) for each in (held.values() if type(held) is dict else held)]
        elif type(held) in (str, int, Decimal):
            found.append((name, str(held)))
    return found

"""Edits: ways to mend a faulty field that fit every case with the same symptom. Pure.

People's decisions teach them. The model suggests them, and a standing rule applies one.
"""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Final

from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    KIND,
    REASON,
    TENANT,
    Draft,
    Fields,
    Unverified,
    same,
)
from dataflow.correction.rules import spellings
from dataflow.domain.facts import CANCELLED, KINDS, PAID

# An edit is one of these, and for the first four, a colon and an argument.
SET, MOVE, OFFSET, READ, DROP = "set", "move", "offset", "read", "drop"

_FOREIGN: Final = "Message.json with "
_WITH_MARK: Final = "with a decimal"
_QUARTER = timedelta(minutes=15)
_WIDEST_OFFSET = timedelta(hours=14)
_CLOCK_SKEW = timedelta(minutes=5)


def symptom_of(draft: Draft, field: str) -> str:
    """A field that is missing beside other unknown fields is another fault, with other edits."""
    symptom = draft.symptom(field)
    if draft.faults[field].problem == "missing" and draft.unknown_fields:
        return f"{symptom} beside {','.join(sorted(draft.unknown_fields))}"
    return symptom


def symptom_of_whole(draft: Draft) -> str:
    """Of a message in which nothing looks like an accrual event."""
    return f"Message.{draft.form} with {','.join(sorted(draft.unknown_fields))}"


def may_be_a_rule(symptom: str, edit: str) -> bool:
    """Whether it only reads what a message says, and so may be applied to cases unseen."""
    verb = edit.partition(":")[0]
    if verb == DROP:  # only what is plainly something else: the rest may be money
        return symptom.startswith(_FOREIGN) and symptom != _FOREIGN
    if verb == SET:  # a constant is no answer to a blank, nor to what may be anyone's placeholder
        return "=" in symptom and not symptom.startswith((AGENT, TENANT))
    # The two readings of an amount such as 1,234 are a thousand times apart.
    return verb in (MOVE, OFFSET, READ) and not edit.startswith(f"{READ}:{_WITH_MARK}")


def applied(
    edit: str, field: str, draft: Draft, unverified: Unverified, known_key: str | None = None
) -> object:
    """The value that an edit gives the field, unchecked, or None if it doesn't apply."""
    verb, _, argument = edit.partition(":")
    if verb == SET:
        return argument
    if verb == MOVE:
        return unverified.unknown_fields.get(argument)
    if verb == OFFSET and (local := _local_time(draft)):
        return local.replace(tzinfo=timezone(timedelta(minutes=int(argument)))).isoformat()
    return dict(readings(field, draft, known_key)).get(edit)


def readings(field: str, draft: Draft, known_key: str | None = None) -> Iterator[tuple[str, str]]:
    """Each edit that reads the field again in some way, and its value."""
    seen = draft.faults[field].seen or ""
    if field == AMOUNT:
        found = spellings.amounts_by_mark(seen)
        for mark, amount in sorted(found.items(), key=lambda each: each[1]):
            ways = [f"{_WITH_MARK} {mark}"] * (len(set(found.values())) > 1)
            ways += ["without its minus sign"] * (amount < 0)
            yield f"{READ}:{' and '.join(ways) or 'as it stands'}", f"{amount.copy_abs():f}"
    elif field == COMPLETED:
        instants = spellings.instants(seen)
        for instant in sorted(instants):
            first = "day" if instant in spellings.instants(seen, month_first=False) else "month"
            yield f"{READ}:with the {first} first", instant.isoformat()
        if unix := spellings.as_unix_time(seen):
            yield f"{READ}:as Unix time", unix.isoformat()
    elif field == ACCRUAL:
        for place, accrual in (draft.hints | ({"key": known_key} if known_key else {})).items():
            yield f"{READ}:from the message's {place}", accrual


def offset_for(value: str, draft: Draft) -> str | None:
    """The edit that gives a date with no offset this value."""
    if (local := _local_time(draft)) is None:
        return None
    offset = local - datetime.fromisoformat(value).replace(tzinfo=None)
    quarters = round(offset / _QUARTER)  # people leave out the fraction of a second
    rounded = quarters * _QUARTER
    is_zone = abs(rounded) <= _WIDEST_OFFSET and abs(offset - rounded) < timedelta(seconds=1)
    return f"{OFFSET}:{quarters * 15}" if is_zone else None


def describe(edit: str) -> str:
    verb, _, argument = edit.partition(":")
    if verb == OFFSET:
        return f"read as {timezone(timedelta(minutes=int(argument)))}"
    words = {SET: f"set to {argument or 'none'}", MOVE: f"taken from the field {argument}"}
    return (words | {READ: f"read {argument}", DROP: "dropped"})[verb]


def fit(field: str, value: str, draft: Draft, others: list[Fields]) -> int:
    """1 if the rest of the event and the accrual's facts agree, -1 if they contradict, else 0."""
    if field == KIND:
        kinds = {each[KIND] for each in others} | {value}
        backwards = draft.from_status and KINDS.index(draft.from_status) >= KINDS.index(value)
        needless_reason = draft.fields.get(REASON) and value != CANCELLED
        return -1 if backwards or needless_reason or {PAID, CANCELLED} <= kinds else 0
    if field == COMPLETED:
        late = draft.occurred_at and datetime.fromisoformat(value) - draft.occurred_at > _CLOCK_SKEW
        return -1 if late else 0
    if field == REASON or not others:
        return 0
    if field == ACCRUAL:
        named = [f for f in (AGENT, TENANT) if f in draft.fields]
        return 1 if all(each[f] == draft.fields[f] for each in others for f in named) else -1
    return 1 if any(same(field, value, each[field]) for each in others) else -1


def _local_time(draft: Draft) -> datetime | None:
    fault = draft.faults.get(COMPLETED)
    with suppress(ValueError):
        if fault and fault.problem == "no-offset" and fault.seen and ":" in fault.seen:
            return datetime.fromisoformat(fault.seen)
    return None

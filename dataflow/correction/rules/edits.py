"""Edits: ways to mend a faulty field that fit every case with the same symptom. Pure.

People's decisions teach them. The model suggests them, and a standing rule applies one.

Most are steps that read the message again, such as `move:Closed;part:0:9/9/9 9:9;read:with the day
first;offset:180`: where the value is, which part of it, and how to read that. Where several
explain a decision, the edit is all of them, and it applies only where they agree.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import permutations
from typing import Final

from dataflow.correction.intake import privacy
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    IGNORED,
    KIND,
    TENANT,
    Draft,
    Unverified,
)
from dataflow.correction.intake.shapes import shape_of
from dataflow.correction.rules import spellings
from dataflow.domain.facts import CANCELLED, EXACT, PAID
from dataflow.domain.spelling import fold_name

# Whole edits: a fixed value, the value in the accrual's other facts, and no event at all.
SET, COPY, DROP = "set", "copy", "drop"
# Steps, in their order. Each has a colon and an argument.
MOVE, PART, READ, SCALE, OFFSET = "move", "part", "read", "scale", "offset"
THEN, AND = ";", " & "

_FOREIGN: Final = "Message.json with "
_CLAWBACK: Final = " in a payment or cancellation"
_WITH_MARK, _WITHOUT_SIGN, _AS_IT_STANDS = (
    "with a decimal",
    "without its minus sign",
    "as it stands",
)
_POWERS = (-2, -3, -4, -6, 3)  # of ten: from minor units, and from thousands
_QUARTER = timedelta(minutes=15)
_WIDEST_OFFSET = timedelta(hours=14)


def symptom_of(draft: Draft, field: str) -> str:
    """A fault in another shape, or beside other unknown fields, may be another producer's."""
    symptom, fault = draft.symptom(field), draft.faults[field]
    if fault.shape:
        symptom += f" like {fault.shape}"
    if field == AMOUNT and (fault.seen or "").startswith("-"):
        symptom += _CLAWBACK * (draft.fields.get(KIND, PAID) in (PAID, CANCELLED))
    names = [e for e in draft.unknown_fields if fold_name(e.partition(".")[0]) not in IGNORED]
    return f"{symptom} beside {','.join(sorted(names))}" if names else symptom


def symptom_of_whole(draft: Draft) -> str:
    """Of a message in which nothing looks like an accrual event."""
    return f"Message.{draft.form} with {','.join(sorted(draft.unknown_fields))}"


def may_be_a_rule(symptom: str, edit: str) -> bool:
    """Whether a person may approve it for cases unseen."""
    verb = edit.partition(":")[0]
    if verb == DROP:  # only what is plainly something else: the rest may be money
        speaks_of_money = any(word in symptom.lower() for word in ("accrual", "commission"))
        return symptom.startswith(_FOREIGN) and symptom != _FOREIGN and not speaks_of_money
    if verb == SET:  # a constant is no answer to a blank
        return "=" in symptom.partition(" ")[0]
    if _WITHOUT_SIGN in edit:  # money that is taken back looks just the same
        return _CLAWBACK not in symptom and MOVE not in edit
    return verb in (COPY, MOVE, PART, READ, SCALE, OFFSET)


def needs_approval(edit: str) -> bool:
    """Whether it does more than read the message, so that no record lets the model apply it."""
    return edit == COPY or _WITHOUT_SIGN in edit or _WITH_MARK in edit


def needs_confirming(field: str, edit: str, *, approved: bool = True) -> bool:
    """Whether it applies only where the event's time or the accrual's facts confirm the result."""
    if field == AMOUNT:  # the two readings of 1,234 are a thousand times apart
        return _WITH_MARK in edit or (not approved and (MOVE in edit or SCALE in edit))
    if field in (AGENT, TENANT):  # a code may be anyone's placeholder
        return edit.startswith(SET)
    return any(f"{READ}:{order}" in edit for order in spellings.ORDERS)


def applied(
    edit: str, field: str, draft: Draft, unverified: Unverified, known_key: str | None = None
) -> object:
    """The value that one edit gives the field, unchecked, or None if it doesn't apply."""
    if edit.startswith(SET):
        return edit.partition(":")[2]
    if field == ACCRUAL and (named := dict(readings(field, draft, known_key)).get(edit)):
        return named
    value: object = draft.faults[field].seen or unverified.texts.get(field)
    for step in edit.split(THEN):
        verb, _, argument = step.partition(":")
        if verb == MOVE:
            held = list(
                map((unverified.texts | unverified.unknown_fields).get, argument.split("+"))
            )
            value = held[0] if len(held) == 1 else _joined(held)
        elif verb == OFFSET and type(value) is datetime and value.tzinfo is None:
            value = value.replace(tzinfo=timezone(timedelta(minutes=int(argument))))
        elif text := _text(value):
            value = dict(_steps(verb, field, text)).get(step)
        else:
            return None
    return value.isoformat() if type(value) is datetime else value


def readings(field: str, draft: Draft, known_key: str | None = None) -> Iterator[tuple[str, str]]:
    """Each edit that needs no teaching, since it reads a stored value again, and its result."""
    if field == ACCRUAL:
        for place, accrual in (draft.hints | ({"key": known_key} if known_key else {})).items():
            yield f"{READ}:from the message's {place}", accrual
    elif field in (AMOUNT, COMPLETED):
        for step, value in _steps(READ, field, draft.faults[field].seen or ""):
            if not isinstance(value, datetime):
                yield step, value
            elif value.tzinfo:
                yield step, value.isoformat()


def possible(field: str, wanted: str, draft: Draft, unverified: Unverified) -> Iterator[list[str]]:
    """For each place in the message, the edits that read it, the simplest first."""
    held = unverified.texts | unverified.unknown_fields
    held[field] = draft.faults[field].seen or held.get(field)
    if field == COMPLETED:  # the day, the time and the offset may stand apart
        dated = [name for name, value in held.items() if shape_of(field, _text(value))]
        held |= {"+".join(e): _joined([held[name] for name in e]) for e in permutations(dated, 2)}
    for name, value in held.items():
        found: list[tuple[list[str], object]] = [([f"{MOVE}:{name}"] * (name != field), value)]
        for verb in (PART, READ, SCALE):
            further: list[tuple[list[str], object]] = [
                ([*steps, step], result)
                for steps, given in found
                for step, result in _steps(verb, field, _text(given))
            ]
            if verb != PART or field != COMPLETED:
                found += further
            elif name != field and further:  # no symptom has this date's shape, so its edit does
                found = further
        edits = [THEN.join([*steps, *_offset(result, wanted)]) for steps, result in found if steps]
        yield sorted([f"{MOVE}:{name}"] * (name != field) + edits, key=lambda e: e.count(THEN))


def describe(edit: str) -> str:
    if edit.startswith(SET):
        return f"set to {edit.partition(':')[2] or 'none'}"
    ways = [", ".join(map(_describe, each.split(THEN))) for each in edit.split(AND)]
    return ", and also ".join(ways) + ", where these agree" * (len(ways) > 1)


def _describe(step: str) -> str:
    verb, _, argument = step.partition(":")
    if verb == OFFSET:
        return f"read as {timezone(timedelta(minutes=int(argument)))}"
    if verb == SCALE:
        return f"{'divided' if int(argument) < 0 else 'multiplied'} by {10 ** abs(int(argument)):,}"
    if verb == PART:
        place, _, pattern = argument.partition(":")
        which = f"# number {int(place) + 1}" if pattern.count("#") > 1 else "the #"
        return f"read as {which} in {pattern}" if "#" in pattern else f"if it is like {pattern}"
    return {
        MOVE: f"taken from the field {argument}",
        READ: f"read {argument}",
        COPY: "taken from the accrual's other facts",
        DROP: "dropped",
    }[verb]


def _steps(verb: str, field: str, text: str) -> Iterator[tuple[str, str | datetime]]:
    """Each step of that verb that can be taken from a text, and its result."""
    if not text:
        return
    if verb == PART and (shape := shape_of(field, text)) and shape.pattern != "#":
        for place, part in enumerate(shape.parts):
            yield f"{PART}:{place}:{shape.pattern}", part
    elif verb == SCALE and field == AMOUNT and spellings.is_plain_amount(text):
        for power in _POWERS:
            yield f"{SCALE}:{power}", f"{Decimal(text).scaleb(power, EXACT):f}"
    elif verb == READ and field == AMOUNT:
        found = spellings.amounts_by_mark(text)
        for mark, amount in sorted(found.items(), key=lambda each: each[1]):
            ways = [f"{_WITH_MARK} {mark}"] * (len(set(found.values())) > 1)
            ways += [_WITHOUT_SIGN] * (amount < 0)
            yield f"{READ}:{' and '.join(ways) or _AS_IT_STANDS}", f"{amount.copy_abs():f}"
    elif verb == READ and field == COMPLETED:
        for way, date in sorted(spellings.dates(text).items(), key=lambda each: str(each[1])):
            yield f"{READ}:{way}", date
    elif verb == READ and field in (ACCRUAL, AGENT, TENANT):
        for way, guid in privacy.encoded_ids(text).items():
            yield f"{READ}:{way}", guid


def _offset(local: object, wanted: str) -> list[str]:
    """The step, if any, that gives a date with no offset the wanted value."""
    if type(local) is not datetime or local.tzinfo:
        return []
    offset = local - datetime.fromisoformat(wanted).replace(tzinfo=None)
    quarters = round(offset / _QUARTER)
    return [f"{OFFSET}:{quarters * 15}"] * (abs(quarters * _QUARTER) <= _WIDEST_OFFSET)


def _text(value: object) -> str:
    return str(value).strip() if type(value) in (str, int, Decimal) else ""


def _joined(values: list[object]) -> str | None:
    return " ".join(texts) if all(texts := list(map(_text, values))) else None

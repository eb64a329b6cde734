"""Lessons: a decision on one case, restated as an edit that would fit others with its symptom."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import Final, NamedTuple

from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    AMOUNT,
    COMPLETED,
    KIND,
    REASON,
    Draft,
    Fields,
    Unverified,
    same,
)

# Only so many of a symptom's latest lessons count, so that one slip is outlived.
MEMORY: Final = 8

# An edit is one of these, and for the first three, a colon and an argument.
SET, MOVE, OFFSET, NEAR, DROP, OTHER = "set", "move", "offset", "near", "drop", "other"

_QUARTER = timedelta(minutes=15)
_WIDEST_OFFSET = timedelta(hours=14)


class Decided(NamedTuple):
    """A decision to learn from."""

    id: int
    draft: Draft
    unverified: Unverified
    terms: Fields | None  # what the event should have been, or None if it was dropped


class Votes(NamedTuple):
    support: int  # lessons that made an edit
    against: int  # and that made another


class Book:
    """The latest lessons of each symptom."""

    def __init__(self, lessons: Iterable[tuple[str, str]] = ()) -> None:
        self._edits: defaultdict[str, list[str]] = defaultdict(list)
        for symptom, edit in lessons:
            self.add(symptom, edit)

    def add(self, symptom: str, edit: str) -> None:
        self._edits[symptom] = [*self._edits[symptom], edit][-MEMORY:]

    def edits(self, symptom: str) -> list[str]:
        counts = Counter(self._edits.get(symptom, ()))
        return [edit for edit, _ in counts.most_common() if edit != OTHER]

    def votes(self, symptom: str, edit: str) -> Votes:
        edits = self._edits.get(symptom, [])
        return Votes(edits.count(edit), len(edits) - edits.count(edit))


def symptom_of(draft: Draft, field: str) -> str:
    """A field that is missing beside other unknown fields is another fault, with other lessons."""
    symptom = draft.symptom(field)
    if draft.faults[field].problem == "missing" and draft.unknown_fields:
        return f"{symptom} beside {','.join(sorted(draft.unknown_fields))}"
    return symptom


def symptoms(draft: Draft) -> list[str]:
    """One for each faulty field; first, if it may be no accrual event at all, one for the whole."""
    of_fields = [symptom_of(draft, field) for field in draft.lacking]
    if draft.is_blank:
        return [f"Message.{draft.form} with {','.join(sorted(draft.unknown_fields))}", *of_fields]
    return of_fields


def applied(
    edit: str, field: str, draft: Draft, unverified: Unverified, checker: Checker
) -> str | None:
    """The value that an edit gives the field, if it gives a valid one."""
    verb, _, argument = edit.partition(":")
    if verb == SET:
        return checker.passes(field, argument)
    if verb == MOVE and argument in unverified.unknown_fields:
        return checker.passes(field, unverified.unknown_fields[argument])
    if verb == OFFSET and (local := _local_time(draft)):
        zone = timezone(timedelta(minutes=int(argument)))
        return checker.passes(field, local.replace(tzinfo=zone).isoformat())
    return None


def edit_for(field: str, value: str, draft: Draft, unverified: Unverified, checker: Checker) -> str:
    """The edit that explains why `value` was right."""
    fault = draft.faults[field]
    if field == COMPLETED and (local := _local_time(draft)):
        offset = local - datetime.fromisoformat(value).replace(tzinfo=None)
        # People leave out the fraction of a second.
        quarters = round(offset / _QUARTER)
        rounded = quarters * _QUARTER
        if abs(rounded) <= _WIDEST_OFFSET and abs(offset - rounded) < timedelta(seconds=1):
            return f"{OFFSET}:{quarters * 15}"
    if fault.problem == "missing":
        moves = [
            name
            for name, held in unverified.unknown_fields.items()
            if held is not None
            and (stored := checker.passes(field, held)) is not None
            and same(field, stored, value)
        ]
        if len(moves) == 1:  # of two fields that happen to be equal, it could be either
            return f"{MOVE}:{moves[0]}"
    if (fault.seen or field in (KIND, REASON)) and field not in (AMOUNT, COMPLETED):
        return f"{SET}:{value}"
    return OTHER


def describe(edit: str) -> str:
    verb, _, argument = edit.partition(":")
    if verb == OFFSET:
        return f"read it as {timezone(timedelta(minutes=int(argument)))}"
    return f"took it from the field {argument}" if verb == MOVE else "gave it this value"


def _local_time(draft: Draft) -> datetime | None:
    fault = draft.faults.get(COMPLETED)
    with suppress(ValueError):
        if fault and fault.problem == "no-offset" and fault.seen and ":" in fault.seen:
            return datetime.fromisoformat(fault.seen)
    return None

"""What speaks for or against an edit: the event, its accrual, and people's decisions. Pure."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Final

from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    COMPLETED,
    KIND,
    REASON,
    TENANT,
    Draft,
    Fields,
    same,
)
from dataflow.correction.rules.edits import OFFSET
from dataflow.domain.facts import CANCELLED, KINDS, PAID
from dataflow.store.lessons import Lesson

MEMORY: Final = 200  # lessons of each symptom, so that a record follows a change
# Where an edit may not be applied, it has a record of its own, under one of these and its name.
CONTRADICTED, UNCONFIRMED = "contradicted ", "unconfirmed "

_CLOCK_SKEW = timedelta(minutes=5)
_RECENT = timedelta(days=2)  # the two orders of day and month are at least 27 days apart
_BETWEEN_ZONES = timedelta(minutes=30)
_WEST, _EAST = timedelta(hours=-12), timedelta(hours=14)
_SLIPS = 0.05  # of decisions. Fewer that go against an edit, or only one, may be people's mistakes


def fit(field: str, value: str, edit: str, draft: Draft, others: list[Fields]) -> int:
    """1 if the rest of the event and the accrual's facts agree, -1 if they contradict, else 0."""
    if field == KIND:
        kinds = {each[KIND] for each in others} | {value}
        backwards = draft.from_status and KINDS.index(draft.from_status) >= KINDS.index(value)
        needless_reason = draft.fields.get(REASON) and value != CANCELLED
        return -1 if backwards or needless_reason or {PAID, CANCELLED} <= kinds else 0
    if field == COMPLETED:
        sent = draft.occurred_at
        return _time_fit(datetime.fromisoformat(value), sent, edit) if sent else 0
    if field == REASON or not others:
        return 0
    if field == ACCRUAL:
        named = [f for f in (AGENT, TENANT) if f in draft.fields]
        return 1 if all(each[f] == draft.fields[f] for each in others for f in named) else -1
    return 1 if any(same(field, value, each[field]) for each in others) else -1


def is_swapped(completed: datetime, sent: datetime) -> bool:
    """Whether it is near the event's own time only with its day and month exchanged."""
    if abs(sent - completed) <= _RECENT:
        return False
    for zone in (_WEST, timedelta(), _EAST):
        with suppress(ValueError, OverflowError):
            local = completed + zone
            if abs(sent - local.replace(day=local.month, month=local.day)) <= _RECENT:
                return True
    return False


def is_contested(edit: str, lessons: Sequence[Lesson]) -> bool:
    """Whether people or the producer have shown that the symptom has a second cause."""
    names = (edit, CONTRADICTED + edit, UNCONFIRMED + edit)
    against = [each for each in lessons if any(each.scores.get(name) is False for name in names)]
    return any(each.resets for each in against) or len(against) > max(1, _SLIPS * len(lessons))


def _time_fit(completed: datetime, sent: datetime, edit: str) -> int:
    age = sent - completed
    if age < -_CLOCK_SKEW or is_swapped(completed, sent):
        return -1
    if f"{OFFSET}:" not in edit:
        return int(age <= _RECENT)
    if age <= _CLOCK_SKEW:
        return 1
    # In some other zone, the deal was completed just as the event was sent.
    return -int(age <= _EAST - _WEST and age % _BETWEEN_ZONES <= _CLOCK_SKEW)

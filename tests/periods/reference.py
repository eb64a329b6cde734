"""The dating rules, written as plainly as they can be, and sharing no code with the product."""

from collections import defaultdict
from datetime import datetime

from tests.support import reference

ZERO = (0, 0, 0, 0)


def entries(timed):
    """Each counted event's row, time and effect. `timed` has distinct events and their times."""
    rows = reference.fold(event for event, _ in timed)
    creations = {(e.accrual, e.row, e.currency): e for e, _ in timed if e.kind == "Created"}
    for event, at in timed:
        if event.row not in rows or rows[event.row].currency != event.currency:
            continue
        if event.kind == "Created":
            yield event.row, datetime.fromisoformat(event.completed_at), (1, 0, event.amount, 0)
        elif event.kind == "Paid":
            yield event.row, at, (0, 0, 0, event.amount)
        elif event.kind == "Cancelled":
            lost = int(event.reason == "DealCancelled")
            if creation := creations.get((event.accrual, event.row, event.currency)):
                at = at and max(at, datetime.fromisoformat(creation.completed_at))
                yield event.row, at, (-lost, lost, -min(creation.amount, event.amount), 0)
            else:
                yield event.row, at, (0, lost, 0, 0)


def changes(timed, zone, first_day, end_day):
    """`{row: sums}` of the entries whose local date is in the range, where that isn't all zeros."""
    found = defaultdict(lambda: ZERO)
    for row, at, sums in entries(timed):
        if at and first_day <= at.astimezone(zone).date() < end_day:
            found[row] = plus(found[row], sums)
    return {row: sums for row, sums in found.items() if any(sums)}


def plus(*many):
    return tuple(map(sum, zip(ZERO, *many, strict=True)))

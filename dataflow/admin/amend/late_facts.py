"""Counting events that the worker kept aside, as it would have if it had understood them."""

from collections.abc import Sequence

from msgspec import Struct

from dataflow.admin.amend import effects
from dataflow.admin.amend.record import Author, record
from dataflow.domain.facts import Fact, differing_terms
from dataflow.store import cases, ledger, runs
from dataflow.store.connection import Connection
from dataflow.store.rows import RowChange


class Counted(Struct):
    new: list[Fact] = []
    duplicates: list[Fact] = []
    conflicts: list[Fact] = []
    rows: list[RowChange] = []


def count(connection: Connection, events: Sequence[Fact], subject: str, author: Author) -> Counted:
    """Only inside `runs.amending`. The ledger's fact wins, and otherwise the first event.

    A voided event is one that a person has dropped. It is kept so that a replay won't count it.
    """
    counted, run = Counted(), runs.latest(connection)
    if run is None or not events:
        return counted
    known = ledger.facts_of(connection, {event.accrual_id for event in events})
    winners = {(fact.accrual_id, fact.kind): fact for fact in known}
    touched = []
    for event in sorted(events, key=lambda event: event.voided):
        winner = winners.setdefault((event.accrual_id, event.kind), event)
        if winner is event:
            counted.new.append(event)
            touched.append(("voided" if event.voided else "counted", event))
        elif not differing_terms(winner, event):
            counted.duplicates.append(event)
        elif event.voided:
            touched.append(("overruled", event))
        else:
            counted.conflicts.append(event)

    effect = effects.of(connection, counted.new)
    counted.rows = effect.rows
    record(connection, "map-status", subject, author, touched)
    cases.add_facts(connection, counted.new, run.commit_number)
    ledger.add_conflicts(connection, counted.conflicts, run.commit_number)
    effect.write(connection)
    return counted

"""Conflicts as cases. A winner is put into the ledger by an amendment."""

from collections.abc import Sequence

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import listing, records
from dataflow.correction.cases.filing import take_conflicts
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Ruling
from dataflow.correction.intake.drafts import ACCRUAL, KIND, Fields, replaced, terms_of
from dataflow.correction.rules import evidence
from dataflow.correction.rules.decisions import Decision, superseded
from dataflow.domain.facts import Fact
from dataflow.errors import Fatal
from dataflow.settings import Topics
from dataflow.store import cases as stored_cases
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_CORRECTOR = Author("corrector", "The producer's own event replaces a repair.")


def events_of(connection: Connection, cases: Sequence[Case]) -> dict[int, Fact]:
    """Each case's conflict as it is stored now, unless an amendment has closed it."""
    accruals = [case.draft.accrual for case in cases if case.is_conflict]
    events = stored_cases.uncounted(connection, accruals=accruals) if accruals else []
    return {each.case_id: each.fact for each in events if each.case_id and each.is_conflict}


def let_win(connection: Connection, winners: Sequence[Case], author: Author) -> None:
    events = events_of(connection, winners)
    origins = {e.origin: e.accrual_id for case in winners if (e := events.get(case.id))}
    if len(amendments.supersede(connection, origins, author).edits) < len(winners):
        raise Fatal("A conflict has been settled meanwhile, so nothing was changed. Look again.")


def let_lose(connection: Connection, losers: Sequence[Fields], author: Author) -> None:
    """Uphold the ledger's fact, unless it has another open conflict."""
    if losers:
        take_conflicts(connection)
    for accrual, kind in sorted({(terms[ACCRUAL], terms[KIND]) for terms in losers}):
        if not queries.has_open_conflict(connection, accrual=accrual, kind=kind):
            amendments.uphold(connection, accrual, kind, author)


def close_settled(connection: Connection) -> None:
    """End the cases of conflicts that an amendment has settled, whoever made it."""
    queries.end_settled_conflicts(connection)


def supersede_repairs(connection: Connection, topics: Topics) -> bool:
    """Replace every repair that the producer has contradicted. Returns whether there was any."""
    producers = [topics.created_topic, topics.status_topic]
    if not list(queries.contradicted_repairs(connection, topics=producers)):
        return False
    with connection.transaction():
        queries.lock_ledger(connection)
        close_settled(connection)
        pairs = dict(queries.contradicted_repairs(connection, topics=producers))
        by_id = {c.id: c for c in listing.get(connection, [*pairs, *filter(None, pairs.values())])}
        ledger = evidence.gather(connection, [by_id[winner].draft.accrual for winner in pairs])
        rulings = []
        for winner, repair in pairs.items():
            own = by_id[winner].draft.fields
            fact = ledger.stated(own)
            assert fact is not None
            why = "it is the producer's own event, and the ledger's was a repair"
            changes = replaced(terms_of(fact), own, why)
            decision = Decision("rule", "rules", "amend", why, changes, own)
            rulings.append(Ruling(by_id[winner], decision))
            if repair:
                decision = superseded(terms_of(fact), own)
                rulings.append(Ruling(by_id[repair], decision, to_study=True))
        taken = records.record(connection, rulings)
        if winners := [by_id[winner] for winner in pairs if winner in taken]:
            let_win(connection, winners, _CORRECTOR)
    return bool(winners)

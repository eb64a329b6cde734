"""Decisions that involve the ledger: on conflicts, and on repairs that have met another fact."""

from collections.abc import Sequence

from psycopg import Rollback

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import filing, listing, records
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.drafts import ACCRUAL, KIND, Fields, differences, replaced, terms_of
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import evidence
from dataflow.correction.rules.decisions import Decision, by_rule
from dataflow.domain.facts import Fact
from dataflow.errors import Fatal
from dataflow.settings import Topics
from dataflow.store import cases
from dataflow.store.connection import Connection
from dataflow.store.runs import lock_ledger
from dataflow.store.sql import queries


def decide(connection: Connection, plans: Sequence[Plan], author: Author) -> None:
    """In one transaction, record the decisions and amend the ledger as they say."""
    with connection.transaction():
        if any(plan.case.is_conflict or plan.case.state == "repaired" for plan in plans):
            lock_ledger(connection)
            filing.file_events(connection)
            cases.end_settled_conflicts(connection)
        held = records.record(connection, plans)
        conflicts = [plan for plan in held if plan.case.is_conflict]
        if winners := [plan.case for plan in conflicts if plan.result == "applied"]:
            origins = {e.origin: e.accrual_id for e in conflicts_of(connection, winners).values()}
            if len(amendments.supersede(connection, origins, author).edits) < len(winners):
                raise Fatal("A conflict has been settled meanwhile, so nothing was changed.")
            cases.end_settled_conflicts(connection)

        # The worker has stored each repair that lost as a conflict, which needs nobody now.
        losers = [plan.case.draft.fields for plan in conflicts if plan.result == "dropped"]
        losers += [p.case.terms for p in held if p.case.terms and p.result != "redundant"]
        lost = {(terms[ACCRUAL], terms[KIND]) for terms in losers}
        disputed = set(queries.disputed(connection, accruals=[accrual for accrual, _ in lost]))
        for accrual, kind in sorted(lost - disputed):
            amendments.uphold(connection, accrual, kind, author)
        if conflicts:
            cases.wake(connection, accruals=[p.case.draft.fields[ACCRUAL] for p in conflicts])


def conflicts_of(connection: Connection, chosen: Sequence[Case]) -> dict[int, Fact]:
    """Each case's conflict as it is stored now, unless an amendment has closed it."""
    ids = {case.id: case.draft.accrual for case in chosen if case.is_conflict}
    events = cases.uncounted(connection, accruals=list(ids.values())) if ids else []
    return {each.case_id: each.fact for each in events if each.case_id in ids}


def end_repairs(connection: Connection) -> None:
    """End each sent repair that the worker has refused, or whose fact another message brought."""
    plans = [Plan(case, by_rule("reopen", case.doubts[0])) for case in listing.refused(connection)]
    beaten = listing.get(connection, cases.mark_applied(connection))
    ledger = evidence.gather(connection, [(case.terms or {}).get(ACCRUAL) for case in beaten])
    for case in beaten:
        if case.state != "repaired" or not case.terms or not (fact := ledger.stated(case.terms)):
            continue
        if not differences(case.terms, terms_of(fact)):
            decision = by_rule("close", "another message brought the same fact first", case.terms)
        elif is_repair(fact.message_id):
            decision = by_rule("reopen", "another repair stated this fact first, in other terms")
        else:
            decision = _superseded(case.terms, terms_of(fact))
        plans.append(Plan(case, decision))
    if plans:
        decide(connection, plans, Author("corrector", "A repair came after its fact."))


def supersede_repairs(connection: Connection, topics: Topics) -> None:
    """Replace every repair that the producer has contradicted, unless a person has voided it."""
    producers = [topics.created_topic, topics.status_topic]
    if not cases.contradicted_repairs(connection, producers):
        return
    with connection.transaction():
        lock_ledger(connection)
        cases.end_settled_conflicts(connection)
        repair_of = cases.contradicted_repairs(connection, producers)
        found = listing.get(connection, [*repair_of, *filter(None, repair_of.values())])
        by_id = {case.id: case for case in found}
        ledger = evidence.gather(connection, [by_id[each].draft.accrual for each in repair_of])
        plans = []
        for winner, repair in repair_of.items():
            own = by_id[winner].draft.fields
            fact = ledger.stated(own)
            assert fact is not None
            why = "it is the producer's own event, and the ledger's was a repair"
            changes = replaced(terms_of(fact), own, why)
            plans.append(Plan(by_id[winner], by_rule("amend", why, own, changes)))
            if repair:
                plans.append(Plan(by_id[repair], _superseded(terms_of(fact), own)))
        decide(
            connection, plans, Author("corrector", "The producer's own event replaces a repair.")
        )
        if any(plan.result == "refused" for plan in plans):
            raise Rollback  # a corrector has touched a case meanwhile; the next turn tries again


def _superseded(repair: Fields, own: Fields) -> Decision:
    why = "the producer's own event"
    changes = replaced(repair, own, why)
    return Decision("producer", "producer", "supersede", f"{why} contradicts it", changes, own)

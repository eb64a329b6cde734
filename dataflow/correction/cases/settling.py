"""Decisions that involve the ledger: on conflicts, and on repairs that have met another fact."""

from collections import defaultdict
from collections.abc import Sequence

from psycopg import Rollback

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import filing, listing, records, suspects, undoing
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.drafts import ACCRUAL, KIND, Fields, differences, replaced, terms_of
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import evidence
from dataflow.correction.rules.decisions import Action, Decision, by_rule
from dataflow.domain.facts import Fact, differing_terms
from dataflow.errors import Fatal
from dataflow.settings import Topics
from dataflow.store import cases, ledger
from dataflow.store.connection import Connection
from dataflow.store.runs import lock_ledger
from dataflow.store.suspects import end_settled as end_settled_suspects


def decide(connection: Connection, plans: Sequence[Plan], author: Author) -> None:
    """In one transaction, record the decisions and amend the ledger as they say."""
    with connection.transaction():
        if any(plan.decision and plan.decision.action == "undo" for plan in plans):
            undoing.carry_out(connection, plans, author)
            _close_losers(connection, [plan for plan in plans if plan.result == "open"], author)
            return
        if any(plan.case.is_conflict or plan.case.state == "repaired" for plan in plans):
            lock_ledger(connection)
            filing.file_events(connection)
            cases.end_settled_conflicts(connection)
        if any(plan.case.is_suspect for plan in plans):
            lock_ledger(connection)
            end_settled_suspects(connection)
        held = records.record(connection, plans)
        suspects.void(connection, held, author)
        conflicts = [plan for plan in held if plan.case.is_conflict]
        if winners := [plan for plan in conflicts if plan.result == "applied"]:
            _let_win(connection, winners, author)
        _close_losers(connection, held, author)
        if conflicts:
            cases.wake(connection, accruals=[p.case.draft.fields[ACCRUAL] for p in conflicts])


def rivals_of(connection: Connection, chosen: Sequence[Case]) -> dict[int, list[Case]]:
    """For each conflict, the other open conflicts about its fact. They lose if it wins."""
    conflicts = [case for case in chosen if case.is_conflict]
    about = defaultdict(list)
    for other in listing.of_accruals(connection, [case.draft.accrual for case in conflicts]):
        if other.is_conflict and other.state == "open":
            about[other.draft.accrual, other.fields[KIND]].append(other)
    return {
        case.id: [e for e in about[case.draft.accrual, case.fields[KIND]] if e.id != case.id]
        for case in conflicts
    }


def _let_win(connection: Connection, winners: Sequence[Plan], author: Author) -> None:
    chosen = [plan.case for plan in winners]
    origins = {e.origin: e.accrual_id for e in conflicts_of(connection, chosen).values()}
    if len(amendments.supersede(connection, origins, author).edits) < len(chosen):
        raise Fatal("A conflict has been settled meanwhile, so nothing was changed.")
    rivals, lost = rivals_of(connection, chosen), []
    for winner in winners:
        assert winner.decision is not None
        made, own = winner.decision, winner.case.draft.fields
        for rival in rivals[winner.case.id]:
            action: Action = "drop" if differences(rival.draft.fields, own) else "close"
            why = f"case {winner.case.id} has won the same fact"
            lost.append(Plan(rival, Decision(made.stage, made.decided_by, action, why)))
    records.record(connection, lost)
    cases.end_settled_conflicts(connection)


def _close_losers(connection: Connection, held: Sequence[Plan], author: Author) -> None:
    """Dropped conflicts, and the conflicts that the worker has stored for repairs that lost."""
    dropped = [plan.case for plan in held if plan.case.is_conflict and plan.result == "dropped"]
    repairs = [plan.case for plan in held if plan.case.state == "repaired"]
    messages = {case.message_id for case in repairs}
    statements = defaultdict(list)
    for each in conflicts_of(connection, dropped).values():
        statements[each.accrual_id, each.kind, each.topic_number].append(each)

    def has_lost(conflict: Fact) -> bool:
        alike = statements[conflict.accrual_id, conflict.kind, conflict.topic_number]
        is_dropped = any(not differing_terms(conflict, each) for each in alike)
        return is_dropped or conflict.message_id in messages

    if accruals := {case.fields[ACCRUAL] for case in (*dropped, *repairs)}:
        found = ledger.conflicts_of(connection, accruals)
        amendments.uphold(connection, list(filter(has_lost, found)), author)


def conflicts_of(connection: Connection, chosen: Sequence[Case]) -> dict[int, Fact]:
    """Each case's conflict as it is stored now, unless an amendment has closed it."""
    ids = {case.id: case.draft.accrual for case in chosen if case.is_conflict}
    events = cases.uncounted(connection, accruals=list(ids.values())) if ids else []
    return {each.case_id: each.fact for each in events if each.case_id in ids}


def end_repairs(connection: Connection) -> None:
    """End each sent repair that the worker has refused, or whose fact another message brought."""
    plans = [Plan(case, by_rule("reopen", case.doubts[0])) for case in listing.refused(connection)]
    beaten = listing.get(connection, cases.mark_applied(connection))
    known = evidence.gather(connection, [(case.terms or {}).get(ACCRUAL) for case in beaten])
    for case in beaten:
        if case.state != "repaired" or not case.terms or not (fact := known.stated(case.terms)):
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
        known = evidence.gather(connection, [by_id[each].draft.accrual for each in repair_of])
        plans = []
        for winner, repair in repair_of.items():
            own = by_id[winner].draft.fields
            fact = known.stated(own)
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

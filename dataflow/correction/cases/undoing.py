"""Taking decisions back: the ledger returns to what it was, and the cases open again."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import structs

from dataflow.admin.amend import amendments
from dataflow.admin.amend.record import Author
from dataflow.correction.cases import listing, records
from dataflow.correction.cases.listing import Case, PastDecision
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.checker import Refused
from dataflow.correction.intake.drafts import ACCRUAL, KIND, Change, terms_of
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules.decisions import Action, Decision
from dataflow.domain.facts import Fact, differing_terms
from dataflow.domain.spelling import fold_name
from dataflow.store import amendments as stored
from dataflow.store import ledger, mappings, positions, runs
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_REPLACED = "a later decision or amendment has replaced its fact; take that back first"


class Undoing:
    """What undoing the last decision on each case would do. Making it changes nothing.

    `plans` has one for each case, and for each other case that was ended by such a decision.
    """

    def __init__(self, connection: Connection, chosen: Sequence[Case], author: Author) -> None:
        self._author = author
        accruals = list({_fact_key(case)[0] for case in chosen} - {""})
        self._cases = _by_fact_key(listing.of_accruals(connection, accruals))
        ids = [case.id for some in (chosen, *self._cases.values()) for case in some]
        self._last = {each.case_id: each for each in listing.decisions_of(connection, ids)}
        self._meanings = mappings.meanings(connection)
        self._facts = {(f.accrual_id, f.kind): f for f in ledger.facts_of(connection, accruals)}
        self._conflicts = defaultdict(list)
        for conflict in ledger.conflicts_of(connection, accruals):
            self._conflicts[conflict.accrual_id, conflict.kind].append(conflict)
        self._record = defaultdict(list)
        for line in stored.record_of(connection, accruals):
            self._record[line.accrual_id, line.kind].append(line)

        subject = f"case {chosen[0].id}" if len(chosen) == 1 else f"{len(chosen)} cases"
        self.amendment = amendments.Reversal(subject)
        self.undone: list[int] = []  # decisions
        self.checkpoints: list[int] = []  # of the decisions that gave the ledger a fact
        self._plans: dict[int, Plan] = {}
        # The latest first, since it may rest on an earlier one.
        for case in sorted(chosen, key=self._age):
            try:
                self._plans[case.id] = self._plans.get(case.id) or self._undo(case)
            except Refused as refusal:
                self._plans[case.id] = Plan(case, detail=str(refusal))
        self.plans = [plan for _, plan in sorted(self._plans.items())]

    def _age(self, case: Case) -> tuple[float, bool]:
        """A conflict that won comes before those that lost to it in the same moment."""
        last = self._last.get(case.id)
        return (-last.decided_at.timestamp(), last.action != "amend") if last else (0, False)

    def _undo(self, case: Case) -> Plan:
        last = self._last.get(case.id)
        if case.state == "open":
            raise Refused("it is open, so there is nothing to undo")
        if case.state == "superseded":
            raise Refused("the producer's own event has replaced its repair, so that is gone")
        if last is None or last.action in ("undo", "reopen"):
            raise Refused("a change to the ledger ended it, and no decision")

        if case.is_suspect:
            if last.action == "drop" and (fact := self._facts.get(_fact_key(case))) and fact.voided:
                self._change(fact, structs.replace(fact, voided=False))
        elif case.is_conflict and last.action == "amend":
            self._put_back_the_loser(case, last)
        elif case.is_conflict:
            self._reopen_conflict(case)
        elif case.state in ("repaired", "applied"):
            self._withdraw(case, last)
        self.undone.append(last.id)
        why = f"it takes back the {last.action} by {last.decided_by}"
        changes = [Change(each.field, each.after, each.before, "undone") for each in last.changes]
        return Plan(case, self._decision("undo", why, changes))

    def _withdraw(self, case: Case, last: PastDecision) -> None:
        """A repair, on its way or in the ledger; or an event that a mapping has counted."""
        key = _fact_key(case)
        fact = self._facts.get(key)
        if last.action == "amend":
            if (KIND, fold_name(case.draft.shown(KIND) or "")) in self._meanings:
                raise Refused("its status is mapped, and would count again; remove that first")
            is_its_own = fact is not None and case.came_as(fact)
        else:
            is_its_own = fact is not None and fact.message_id == case.message_id
        if case.state == "applied" and not is_its_own:
            raise Refused(_REPLACED)
        self.checkpoints.append(case.checkpoint or 0)
        if fact is None or not is_its_own:
            return

        # Had the fact never been there, the first event that contradicted it would count.
        conflicts = self._conflicts.pop(key, [])
        heir = next((each for each in conflicts if not is_repair(each.message_id)), None)
        self.amendment.closed += [e for e in conflicts if not (heir and differing_terms(heir, e))]
        self._change(fact, heir)
        for other in self._cases[key]:
            if heir is None and other.state == "redundant" and not other.is_conflict:
                self._follow(other, "reopen", f"its fact has left the ledger with case {case.id}")

    def _put_back_the_loser(self, case: Case, last: PastDecision) -> None:
        key = _fact_key(case)
        winner = self._facts.get(key)
        later = [line for line in self._record[key] if line.made_at >= last.decided_at]
        lost = next((line for line in later if line.outcome == "superseded"), None)
        if not (winner and lost and case.came_as(winner)):
            raise Refused(_REPLACED)
        earlier = [line.outcome for line in self._record[key] if line.amendment < lost.amendment]
        marks = [each for each in earlier if each in ("voided", "restored", "superseded")]
        self._change(winner, structs.replace(lost.fact, voided=marks[-1:] == ["voided"]))
        as_it_came = structs.replace(winner, voided=False, occurred_at=case.draft.occurred_at)
        self.amendment.reopened.append((as_it_came, case.received_at))

        why = f"case {case.id} no longer wins"
        for other in self._cases[key]:
            its = self._last.get(other.id)
            if other.id == case.id or its is None or its.decided_at != last.decided_at:
                continue
            if its.action == "supersede":
                self._follow(other, "reinstate", why)
            elif other.is_conflict and other.id not in self._plans:
                self._reopen_conflict(other)
                self._follow(other, "reopen", why)

    def _reopen_conflict(self, case: Case) -> None:
        key = _fact_key(case)
        known = [*(line.fact for line in self._record[key]), *self._conflicts[key]]
        conflict = next((each for each in reversed(known) if case.came_as(each)), None)
        fact = self._facts.get(key)
        if not (conflict and fact and differing_terms(conflict, fact)):
            raise Refused("the ledger no longer contradicts it")
        self.amendment.reopened.append((conflict, case.received_at))

    def _change(self, fact: Fact, new: Fact | None) -> None:
        key = fact.accrual_id, fact.kind
        self.amendment.facts[key] = new
        del self._facts[key]
        if new:
            self._facts[key] = new

    def _follow(self, case: Case, action: Action, why: str) -> None:
        decision = self._decision(action, why, [])
        if action == "reinstate":
            decision.fields = terms_of(self._facts[_fact_key(case)])
        self._plans.setdefault(case.id, Plan(case, decision))

    def _decision(self, action: Action, why: str, changes: list[Change]) -> Decision:
        return records.by_person(self._author, action, why, changes)


def carry_out(connection: Connection, plans: Sequence[Plan], author: Author) -> None:
    """Only in a transaction. It works out anew what to do, with the ledger held still."""
    runs.lock_ledger(connection)
    asked = {p.case.id: p for p in plans if p.decision and p.decision.action == "undo"}
    now = listing.get(connection, list(asked), lock=True)
    changed = [case.id for case in now if case.version != asked[case.id].case.version]
    words = listing.last_words(connection, changed)
    undoing = Undoing(connection, [case for case in now if case.id not in words], author)
    planned = sum(plan.decision is not None for plan in undoing.plans)
    if len(records.record(connection, undoing.plans)) < planned:
        raise Refused("Another case of the same fact was decided meanwhile. Nothing was changed.")

    amendments.apply(connection, undoing.amendment, author)
    if undoing.checkpoints:
        with runs.amending(connection):  # the worker drops a repair that it has in flight
            positions.read_again(connection, min(undoing.checkpoints))
    queries.stop_studying(connection, decisions=undoing.undone)
    queries.forget_lessons(connection, decisions=undoing.undone)

    done = {plan.case.id: plan for plan in undoing.plans}
    for plan in plans:
        if outcome := done.get(plan.case.id):
            plan.result, plan.detail = outcome.result, outcome.detail
        elif plan.decision:
            plan.detail = words.get(plan.case.id, "the decision that ended it still stands")


def _fact_key(case: Case) -> tuple[str, str]:
    return case.fields.get(ACCRUAL, ""), case.fields.get(KIND, "")


def _by_fact_key(cases: Sequence[Case]) -> defaultdict[tuple[str, str], list[Case]]:
    found = defaultdict(list)
    for case in cases:
        found[_fact_key(case)].append(case)
    return found

"""Where a person decides cases: the commands and any other front end call this.

    with CaseService(connection, settings) as service:
        plans = service.planner(author).fix(listing.get(connection, [17]), {"ToStatus": "Paid"})
        outcomes = service.wait(service.carry_out(plans, author), seconds=10)

None of it needs the corrector to be running.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from time import monotonic, sleep
from typing import Literal, Self

from msgspec import Struct, structs

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import conflicts, listing, outbox, records
from dataflow.correction.cases.filing import Intake, checker_for, take_conflicts
from dataflow.correction.cases.listing import State
from dataflow.correction.cases.plans import Plan, Planner
from dataflow.correction.cases.records import Ruling
from dataflow.correction.intake import privacy
from dataflow.correction.model import lessons
from dataflow.correction.refusals import Refused
from dataflow.errors import Stale, Unavailable
from dataflow.settings import Settings
from dataflow.store import cases as stored_cases
from dataflow.store import runs, schema
from dataflow.store.connection import Connection
from dataflow.store.sql import queries

_CHUNK = 5_000


class Outcome(Struct):
    case: int
    # Refused: the decision wasn't taken. Unsent: it was, and Kafka has yet to get the repair.
    result: State | Literal["refused", "unsent"]
    detail: str | None = None


class CaseService:
    """For one thread. Its methods raise Unavailable or Fatal."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        if not schema.is_current(connection):
            raise Stale("the tables aren't there; `agent-performance init` makes them")
        self.connection = connection
        self.checker = checker_for(connection, settings)
        self.intake = Intake(settings, self.checker)
        self._outbox = outbox.Outbox(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.intake.dlq.close()

    def look(self, advance: Callable[[int, int], object] = lambda done, total: None) -> None:
        """File new cases, and note which have ended. It decides nothing and sends nothing."""
        take_conflicts(self.connection)
        conflicts.close_settled(self.connection)
        if queries.has_indexes(self.connection):
            list(queries.mark_applied(self.connection))
        self.intake.take_all(self.connection, advance)

    def catch_up(self) -> None:
        self.look()
        self._settle()
        self._outbox.send(self.connection)

    def planner(self, author: Author) -> Planner:
        if privacy.holds_a_guid(author.reason or ""):
            raise Refused("A note may not hold a GUID, since it might be an investor's.")
        return Planner(self.connection, self.checker, self.intake, author)

    def carry_out(self, plans: Sequence[Plan], author: Author) -> list[Outcome]:
        return self.send(plans, self.decide(plans, author))

    def decide(self, plans: Sequence[Plan], author: Author, *, teach: bool = True) -> set[int]:
        """Decide, in one transaction, each case that is still as its plan saw it, and send.

        Of two people who decide one case, the second is refused, and told who came first.
        """
        rulings = [r._replace(to_study=r.to_study and teach) for r in _rulings(plans)]
        on_conflicts = [each for each in rulings if each.case.is_conflict]
        with self.connection.transaction():
            if on_conflicts:
                queries.lock_ledger(self.connection)
                conflicts.close_settled(self.connection)
            taken: set[int] = set()
            for start in range(0, len(rulings), _CHUNK):
                taken |= records.record(self.connection, rulings[start : start + _CHUNK])
            self._amend([each for each in on_conflicts if each.case.id in taken], author)
        return taken

    def send(self, plans: Sequence[Plan], taken: set[int]) -> list[Outcome]:
        unsent = None
        try:
            self._outbox.send(self.connection)
        except Unavailable as outage:
            unsent = f"{outage}. The corrector, or the next command, will send it"
        overtaken = [each.case.id for each in plans if each.decision and each.case.id not in taken]
        words = listing.last_words(self.connection, listing.get(self.connection, overtaken))
        outcomes = []
        for plan in plans:
            case = plan.case.id
            if plan.decision is None or case not in taken:
                outcomes.append(Outcome(case, "refused", plan.refusal or words[case]))
            elif unsent and plan.decision.action == "repair":
                outcomes.append(Outcome(case, "unsent", unsent))
            else:
                outcomes.append(Outcome(case, records.STATE_AFTER[plan.decision.action]))
        return outcomes

    def wait(self, outcomes: Sequence[Outcome], seconds: float) -> list[Outcome]:
        """What really became of the repairs, once the worker has read them or the time is up."""
        waiting = {each.case for each in outcomes if each.result == "repaired"}
        deadline = monotonic() + seconds
        ended: dict[int, State] = {}
        while waiting:
            self.intake.take(self.connection)  # a repair that is refused comes back this way
            self._settle()
            states = queries.case_states(self.connection, ids=list(waiting))
            ended |= {case: state for case, state in states if state != "repaired"}
            waiting -= ended.keys()
            if not waiting or monotonic() >= deadline or runs.writer(self.connection) is None:
                break
            sleep(0.1)
        unapplied = [case for case, state in ended.items() if state != "applied"]
        why = {d.case_id: d.evidence for d in listing.decisions_of(self.connection, unapplied)}
        why |= dict.fromkeys(waiting, "sent, but the worker has yet to read it")
        applied = [e.case for e in outcomes if ended.get(e.case, e.result) == "applied"]
        if (run := runs.latest(self.connection)) and run.shadow:
            why |= dict.fromkeys(applied, "in shadow, so the ledger has it and no row changes")
        else:
            aside = "set aside: its row shows another currency, so it adds nothing there"
            why |= dict.fromkeys(stored_cases.set_aside(self.connection, applied), aside)
        return [
            structs.replace(
                each,
                result=ended.get(each.case, each.result),
                detail=why.get(each.case, each.detail),
            )
            for each in outcomes
        ]

    def _settle(self) -> None:
        outbox.settle(self.connection)
        conflicts.close_settled(self.connection)

    def _amend(self, rulings: list[Ruling], author: Author) -> None:
        if winners := [each.case for each in rulings if each.decision.action == "amend"]:
            conflicts.let_win(self.connection, winners, author)
            conflicts.close_settled(self.connection)
        losers = [each.case.draft.fields for each in rulings if each.decision.action == "drop"]
        conflicts.let_lose(self.connection, losers, author)
        if rulings:
            accruals = [each.case.draft.accrual for each in rulings]
            queries.wake_by_accrual(self.connection, accruals=accruals)


def _rulings(plans: Sequence[Plan]) -> list[Ruling]:
    """In the order of their ids, so that two people's groups can't deadlock."""
    rulings, alike = [], Counter[tuple[str, ...]]()
    for plan in sorted(plans, key=lambda plan: plan.case.id):
        if decision := plan.decision:
            symptoms = tuple(lessons.symptoms(plan.case.draft))
            alike[symptoms] += 1
            # A replay says nothing of how to mend, and a large group no more than its first few.
            teaches = bool(symptoms) and (decision.action == "drop" or bool(decision.changes))
            rulings.append(
                Ruling(plan.case, decision, teaches and alike[symptoms] <= lessons.MEMORY)
            )
    return rulings

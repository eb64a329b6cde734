"""Working on cases. The corrector, the commands and the console all do it through this.

with CaseService(connection, settings) as service:
    plans = Planner(service, author).fix(listing.get(connection, [17]), {"ToStatus": "Paid"})
    service.decide(plans, author)
    service.follow(plans, seconds=10)
"""

from collections.abc import Callable, Iterator, Sequence
from time import monotonic, sleep
from typing import Self

from msgspec import Struct

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import details, filing, listing, settling
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.outbox import Outbox
from dataflow.correction.cases.records import Plan
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import Draft, Unverified
from dataflow.correction.intake.failures import caught
from dataflow.correction.model.lessons import Decided
from dataflow.correction.rules import evidence, out_of_range
from dataflow.correction.rules.decisions import Assessment, by_rules
from dataflow.correction.rules.repairs import Evidence, Rules
from dataflow.domain.limits import Limits
from dataflow.errors import Unavailable
from dataflow.settings import Settings
from dataflow.store import cases, runs, schema, shared_table
from dataflow.store.connection import Connection
from dataflow.store.sql import queries


class Batch(Struct):
    """Cases with their evidence, and what the stages have made of each so far."""

    cases: Sequence[Case]
    assessments: list[Assessment]
    evidence: Evidence
    is_stored: bool = False

    def __iter__(self) -> Iterator[tuple[Case, Assessment]]:
        return zip(self.cases, self.assessments, strict=True)

    def apply(self, rules: Rules) -> None:
        for at, (case, found) in enumerate(self):
            with caught("the rules") as failure:
                found = by_rules(rules, case.draft, found.unverified, self.evidence)
            found.doubts += failure
            self.assessments[at] = found
        self.hold(rules.checker.limits)
        for case, found in self:
            may_close = found.decision and found.decision.action == "close" != case.undone
            if case.person_only and not may_close:
                found.decision = None

    def hold(self, limits: Limits) -> None:
        """Leave what is out of range to a person."""
        out_of_range.hold((([case.reason, *case.doubts], found) for case, found in self), limits)


class CaseService:
    """For one thread. Its methods raise Unavailable or Fatal."""

    def __init__(self, connection: Connection, settings: Settings) -> None:
        schema.require_current(connection)
        guid_currencies = shared_table.needs_guid_currencies(connection)
        self.connection, self._settings = connection, settings
        self.checker = Checker(
            settings.currencies, guid_currencies=guid_currencies, limits=settings.limits
        )
        self.filing = filing.Filing(settings, self.checker)
        self.commit = -1  # the worker's commit up to which conflicts and unknown statuses are filed
        self._outbox = Outbox(settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.filing.dlq.close()

    def advance(self) -> None:
        """Take every case as far as it goes with no judgement. Any number may do this at once."""
        # 1. Send the repairs that have been decided.
        self._outbox.send(self.connection)
        # 2. Give a case to a batch of dead letters, and to each conflict and unknown status.
        self.filing.take(self.connection)
        self.file_events()
        # 3. End the cases that the ledger has answered.
        cases.end_settled_conflicts(self.connection)
        settling.end_repairs(self.connection)
        # 4. Put the producer's own event in the place of a repair that it contradicts.
        settling.supersede_repairs(self.connection, self._settings)

    def look(self, progress: Callable[[int, int], object] = lambda done, total: None) -> None:
        """Only bring the list of cases up to date. This decides nothing and sends nothing."""
        self.file_events()
        cases.end_settled_conflicts(self.connection)
        cases.mark_applied(self.connection)
        self.filing.dlq.survey()
        done = self.filing.take(self.connection)
        while unread := self.filing.dlq.unread:
            progress(done, done + unread)
            done += self.filing.take(self.connection)

    def file_events(self) -> None:
        run = runs.latest(self.connection)
        commit = run.commit_number if run else 0
        if commit != self.commit:
            filing.file_events(self.connection, since=self.commit)
            self.commit = commit

    def batch(
        self, chosen: Sequence[Case], needs_letter: Callable[[Draft], bool] | None = None
    ) -> Batch:
        """It reads a case's dead letter again if the rules need that, or `needs_letter` says so."""
        wanted = [
            case
            for case in chosen
            if case.draft.needs_its_letter or (needs_letter and needs_letter(case.draft))
        ]
        read = {case: each.unverified for case, each in self.filing.readings(wanted).items()}
        found = [Assessment(case.draft, read.get(case.id) or Unverified()) for case in chosen]
        self.file_events()  # an accrual with a conflict is no evidence
        accruals = [
            accrual
            for each in found
            for accrual in (
                [each.draft.accrual] if each.draft.accrual else each.unverified.possible_accruals()
            )
        ]
        return Batch(chosen, found, evidence.gather(self.connection, accruals))

    def take_to_study(self) -> list[Decided]:
        """Decisions that the model has yet to learn from. Call it in the lessons' transaction."""
        taken = sorted(queries.take_decisions_to_study(self.connection, limit=BATCH))
        if not taken:
            return []
        chosen = listing.get(self.connection, [case for _, case, _ in taken])
        by_id = {case.id: (case, found) for case, found in self.batch(chosen, lambda _: True)}
        decided = []
        for decision, case_id, action in taken:
            case, found = by_id[case_id]
            if action in ("drop", "undo") or case.terms:  # otherwise it has been reopened since
                terms = None if action == "drop" else case.terms
                decided.append(Decided(decision, action, case.draft, found.unverified, terms))
        return decided

    def decide(self, plans: Sequence[Plan], author: Author) -> None:
        """Of two people who decide one case, the second is refused, and told who came first."""
        settling.decide(self.connection, plans, author)

    def follow(self, plans: Sequence[Plan], seconds: float) -> None:
        """Send the repairs, wait for the worker, and note in each plan what really came of it."""
        connection, deadline, outage = self.connection, monotonic() + seconds, None
        sent = {plan.case.id: plan for plan in plans if plan.result == "repaired"}
        try:
            self.advance()
            while queries.any_repaired(connection, ids=list(sent)) and monotonic() < deadline:
                if runs.writer(connection) is None:
                    break
                sleep(0.1)
                self.advance()
        except Unavailable as error:
            if error.dependency != "kafka":
                raise
            outage = f"{error}. The corrector, or the next command that decides, will send it"

        why = {each.case_id: each.evidence for each in listing.decisions_of(connection, list(sent))}
        for case in listing.get(connection, list(sent)):
            plan = sent[case.id]
            if case.state != "repaired":
                plan.result, plan.detail = case.state, why[case.id]
            elif outage and case.sent_at is None:
                plan.result, plan.detail = "unsent", outage
            else:
                plan.detail = "sent, but the worker has yet to read it"
        applied = {plan.case.id: plan for plan in plans if plan.result == "applied"}
        remarks = details.remarks(connection, list(applied))
        for case_id, plan in applied.items():
            plan.detail = remarks.get(case_id)

"""The work behind the corrector's steps. All its state is in PostgreSQL; this only caches."""

import logging
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct

from dataflow.correction.cases import conflicts, metrics, outbox, records
from dataflow.correction.cases.failures import caught
from dataflow.correction.cases.filing import Intake, checker_for, take_conflicts
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Ruling
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import ACCRUAL, AGENT, KIND, TENANT, Unverified
from dataflow.correction.rules import evidence, mappings
from dataflow.correction.rules.decisions import Assessment, by_rules
from dataflow.correction.rules.repairs import Evidence
from dataflow.correction.settings import NEEDS_EXTRA, CorrectionSettings, has_model
from dataflow.errors import Unavailable
from dataflow.store import runs, schema
from dataflow.store.connection import Connection, connect, translated
from dataflow.store.sql import from_json, queries
from dataflow.telemetry import logs
from dataflow.telemetry.logs import log
from dataflow.worker.lifecycle import guarded
from dataflow.worker.retry import patiently

if TYPE_CHECKING:
    from dataflow.correction.model.learning import Learner

T = TypeVar("T")

_SHORTEST_REST, _LONGEST_REST = 0.25, 10
_CHORES_REST = 10  # times as long as they took


class Batch(Struct):
    """Cases that are due, with their evidence. The rules add an assessment of each."""

    cases: list[Case]
    unverified: dict[int, Unverified]
    evidence: Evidence
    assessments: list[Assessment] = []


class Corrector:
    def __init__(self, settings: CorrectionSettings) -> None:
        self.settings = settings
        self.busy = False  # a batch is on its way through the steps
        self._connection: Connection | None = None
        self._meter = metrics.Meter()
        self._outbox = outbox.Outbox(settings)
        self._learner: Learner | None = None
        self._run: runs.RunRow | None = None
        self._chores_due = 0.0
        self._patiently(self._prepare)

    @property
    def is_done(self) -> bool:
        """After `gather` has found nothing: whether the DLQ has been read to its end."""
        return not self._intake.unread

    @guarded
    def gather(self) -> Batch | None:
        """File new dead letters, and take the cases that are due."""
        batch = self._patiently(self._gather)
        self.busy = batch is not None
        return batch

    @guarded
    def by_rules(self, batch: Batch) -> Batch:
        for case in batch.cases:
            unverified = batch.unverified.get(case.id) or Unverified()
            with caught("the rules") as failure:
                assessment = by_rules(self._rules, case.draft, unverified, batch.evidence)
            if failure:
                assessment = Assessment(case.draft, unverified, doubts=failure)
            if case.person_only and assessment.decision and assessment.decision.action != "close":
                assessment.decision = None
            batch.assessments.append(assessment)
        return batch

    @guarded
    def by_model(self, batch: Batch) -> Batch:
        left = [
            (case, assessment)
            for case, assessment in zip(batch.cases, batch.assessments, strict=True)
            if not assessment.decision and assessment.draft.lacking
        ]
        if left and (learner := self._learner):
            with caught("training"):
                adviser = self._patiently(lambda db: learner.adviser(db, self._rules, self._commit))
                for case, assessment in left:
                    act = self.settings.correction_model == "act" and not case.person_only
                    with caught("the model") as failure:
                        adviser.by_model(assessment, batch.evidence, act=act)
                    assessment.doubts += failure
        return batch

    @guarded
    def conclude(self, batch: Batch) -> None:
        """Record the decisions, send the repairs, and leave the rest for a person."""
        assessed = list(zip(batch.cases, batch.assessments, strict=True))
        rulings = [
            Ruling(case, assessment.decision)
            for case, assessment in assessed
            if assessment.decision
        ]
        undecided = [(case, assessment) for case, assessment in assessed if not assessment.decision]
        taken = self._patiently(partial(records.conclude, rulings=rulings, undecided=undecided))
        self._patiently(self._outbox.send)
        for case, decision, _ in rulings:
            if case.id in taken and logs.allows("case-decided"):
                ids = {name: decision.fields.get(name) for name in (ACCRUAL, AGENT, TENANT, KIND)}
                fields = {"case": case.id, "stage": decision.stage, "action": decision.action}
                logs.line("case-decided", fields | {"reason": case.reason, **ids}, logging.INFO)
        self.busy = False

    @property
    def _commit(self) -> int:
        return self._run.commit_number if self._run else 0

    def _prepare(self, connection: Connection) -> None:
        if not schema.is_current(connection):
            raise Unavailable("postgres", "waiting for the worker, or `init`, to make the tables")
        checker = checker_for(connection, self.settings)
        self._rules = mappings.rules_for(connection, checker)
        self._intake = Intake(self.settings, checker)
        self._intake.dlq.create_own_topics()
        self._meter.read(connection)
        self._run = runs.latest(connection)
        take_conflicts(connection)
        queries.wake_all(connection)  # the settings or the release may be new
        if self.settings.correction_model == "off":
            return
        if has_model():
            from dataflow.correction.model.learning import Learner

            self._learner = Learner(self._intake)
        else:
            log.warning("model-off", message=NEEDS_EXTRA)

    def _gather(self, connection: Connection) -> Batch | None:
        self._intake.take(connection)
        metrics.unread.set(self._intake.unread)
        if monotonic() >= self._chores_due:
            self._chores(connection)
        due = from_json(queries.due_cases(connection, limit=BATCH), Case)
        if not due and self.settings.stop_at_end and self.is_done:
            self._chores(connection)
            due = from_json(queries.due_cases(connection, limit=BATCH), Case)
        if not due:
            return None
        readings = self._intake.readings([case for case in due if self._needs_letter(case)])
        unverified = {case: reading.unverified for case, reading in readings.items()}
        take_conflicts(connection, self._commit)
        return Batch(due, unverified, evidence.about(connection, due, unverified))

    def _needs_letter(self, case: Case) -> bool:
        """Whether a stage could use a value that only the DLQ has."""
        draft, learner = case.draft, self._learner
        return draft.needs_its_letter or (learner is not None and learner.needs_letter(draft))

    def _chores(self, connection: Connection) -> None:
        """Catch up with the worker, with people and with the operator's mappings."""
        began, run = monotonic(), runs.latest(connection)
        if run and run != self._run:
            take_conflicts(connection, self._commit)
            queries.wake_by_facts(connection, since=self._commit)
            self._run = run

        self._outbox.send(connection)
        outbox.settle(connection)
        conflicts.close_settled(connection)
        conflicts.supersede_repairs(connection, self.settings)
        rules = mappings.rules_for(connection, self._rules.checker)
        if rules.mappings != self._rules.mappings:
            queries.wake_all(connection)
            self._rules = rules
        if self._learner:
            with caught("study"):
                self._learner.study(connection, rules, self._commit)
        self._meter.read(connection)
        rest = _CHORES_REST * (monotonic() - began)
        self._chores_due = monotonic() + min(max(rest, _SHORTEST_REST), _LONGEST_REST)

    def _patiently(self, work: Callable[[Connection], T]) -> T:
        """Do `work`, on a new connection after each failure. It must be safe to repeat."""

        def attempt() -> T:
            connection, self._connection = self._connection, None
            connection = connection or connect(self.settings, "agent-performance corrector")
            try:
                with translated():
                    result = work(connection)
            except Unavailable:
                connection.close()
                raise
            self._connection = connection
            return result

        return patiently(attempt)

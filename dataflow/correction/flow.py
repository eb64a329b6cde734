"""The corrector: `python -m bytewax.run dataflow.correction.flow`.

A bad event never holds up the stream. It is worked on here, beside it. Each stage may drop the
event, repair it and send it to be processed again, or hand it on to the next.

    dead letters ─────┐
    conflicts ────────┼─► intake ─► rules ─► model ─► person
    unknown statuses ─┘               │        │        │
                                      └────────┴────────┴─► corrected topic, or dropped

Intake also gives a case to each new fact whose amount is suspect. Only a person decides those.
A case that is left open comes round again when a new fact, lesson or mapping bears on it.
Cases and DLQ positions are in PostgreSQL, so this flow needs no recovery directory.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, TypeVar

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition

from dataflow.correction.cases import listing, metrics, records
from dataflow.correction.cases.service import Batch, CaseService
from dataflow.correction.cases.suspect_watch import Watch
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import ACCRUAL, AGENT, KIND, TENANT, Draft
from dataflow.correction.intake.failures import caught, in_parts
from dataflow.correction.rules.evidence import rules_for
from dataflow.correction.rules.repairs import Rules
from dataflow.correction.settings import NEEDS_EXTRA, CorrectionSettings, has_model
from dataflow.errors import Unavailable
from dataflow.store import cases, schema
from dataflow.store.connection import connect, translated
from dataflow.telemetry import logs, server
from dataflow.telemetry.logs import log
from dataflow.worker.bytewax_compat.pace import after
from dataflow.worker.lifecycle import collect_garbage_rarely, guarded, lifecycle
from dataflow.worker.retry import patiently
from dataflow.worker.state import Phase, state

if TYPE_CHECKING:
    from dataflow.correction.model.learning import Learner

T = TypeVar("T")

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 5


def flow() -> Dataflow:
    corrector = _start()
    flow = Dataflow("agent_performance_corrector")
    due = op.input("intake", flow, _Intake(corrector))
    mended = op.map("rules", due, corrector.rules)
    advised = op.map("model", mended, corrector.model)
    op.inspect("person", advised, lambda _, batch: corrector.person(batch))
    return flow


class Corrector:
    """The four steps. One batch passes through them at a time."""

    def __init__(self, settings: CorrectionSettings) -> None:
        self.settings = settings
        self.unread = 0  # dead letters that have no case yet
        self._service: CaseService | None = None
        self._resources = ExitStack()
        self._rules: Rules
        self._commit = 0  # up to which new facts have woken cases
        self._meter = metrics.Meter()
        self.suspects = Watch()
        self._learner = _learner(settings)
        self._patiently(lambda service: service.filing.dlq.create_own_topics())

    @guarded
    def intake(self) -> Batch | None:
        """Give each new bad event a case, and take the cases that are due."""
        return self._patiently(self._due)

    @guarded
    def rules(self, batch: Batch) -> Batch:
        """Make the repairs whose evidence leaves no doubt."""
        batch.apply(self._rules)
        return batch

    @guarded
    def model(self, batch: Batch) -> Batch:
        """Suggest what people have done in such cases, and do it once that has earned trust."""
        left = [
            (case, found) for case, found in batch if not found.decision and found.draft.lacking
        ]
        if not left or not (learner := self._learner):
            return batch
        adviser = self._patiently(lambda s: learner.adviser(s.connection, self._rules, s.commit))
        for case, found in left:
            act = self.settings.correction_model == "act" and not case.person_only
            with caught("the model") as failure:
                adviser.by_model(found, batch.evidence, act=act)
            found.doubts += failure
        return batch

    @guarded
    def person(self, batch: Batch) -> None:
        """Record what has been decided, and leave the rest for a person."""
        batch.hold(self.settings.limits)
        for plan in self._patiently(lambda service: records.conclude(service.connection, batch)):
            decision = plan.decision
            if decision and plan.result != "refused" and logs.allows("case-decided"):
                ids = {name: decision.fields.get(name) for name in (ACCRUAL, AGENT, TENANT, KIND)}
                what = {"case": plan.case.id, "stage": decision.stage, "action": decision.action}
                logs.line("case-decided", what | {"reason": plan.case.reason, **ids}, logging.INFO)
        batch.is_stored = True

    def _due(self, service: CaseService) -> Batch | None:
        connection, learner = service.connection, self._learner
        service.advance()
        self.unread = service.filing.dlq.unread
        if service.commit != self._commit:
            cases.wake_by_facts(connection, since=self._commit)
            self._commit = service.commit
        rules = rules_for(connection, service.checker)
        if rules != self._rules:
            cases.wake(connection)
            self._rules = rules
        if learner:
            study = partial(learner.study, connection, rules, service.commit)
            with connection.transaction():
                in_parts("study", connection, study, service.take_to_study())
            learner.read_lessons(connection)
        with caught("suspects") as failure:
            self.suspects.turn(connection, service.commit, hurry=self.settings.stop_at_end)
        self.suspects.is_behind &= not failure
        self._meter.read(connection, self.unread)
        due = listing.due(connection, BATCH)
        return service.batch(due, self._needs_letter) if due else None

    def _needs_letter(self, draft: Draft) -> bool:
        learner = self._learner
        return self._rules.needs_letter(draft) or bool(learner and learner.needs_letter(draft))

    def _patiently(self, work: Callable[[CaseService], T]) -> T:
        """Do `work`, on new connections after each outage. It must be safe to repeat."""

        def attempt() -> T:
            try:
                with translated():
                    self._service = self._service or self._connect()
                    return work(self._service)
            except Unavailable:
                self._service = None
                self._resources.close()
                raise

        return patiently(attempt)

    def _connect(self) -> CaseService:
        connection = connect(self.settings, "agent-performance corrector")
        self._resources.callback(connection.close)
        if not schema.is_current(connection):
            raise Unavailable("postgres", "waiting for the worker, or `init`, to make the tables")
        service = self._resources.enter_context(CaseService(connection, self.settings))
        service.file_events()
        self._rules = rules_for(connection, service.checker)
        self._commit = self._commit or service.commit
        self._meter.read(connection, self.unread)
        cases.wake(connection)  # the settings, the release or the ledger may be new
        return service


def _learner(settings: CorrectionSettings) -> "Learner | None":
    if settings.correction_model == "off":
        return None
    if not has_model():
        log.warning("model-off", message=NEEDS_EXTRA)
        return None
    from dataflow.correction.model.learning import Learner

    return Learner()


@guarded
def _start() -> Corrector:
    logs.configure()
    settings = CorrectionSettings.load()
    logs.configure(settings.log_level)
    lifecycle.own_process(settings.stop_seconds)
    server.serve(settings, state)
    corrector = Corrector(settings)
    collect_garbage_rarely()
    state.enter(Phase.SYNCING)
    state.enter(Phase.LIVE)
    log.info("live", model=settings.correction_model)
    return corrector


class _Intake(DynamicSource[Batch], StatelessSourcePartition[Batch]):
    """On the first worker only. A case stays due until the last step has stored it."""

    def __init__(self, corrector: Corrector, *, idle: bool = False) -> None:
        self._corrector, self._idle = corrector, idle
        self._batch: Batch | None = None
        self._pause = 0.0

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Intake":
        return _Intake(self._corrector, idle=worker_index > 0)

    def next_batch(self) -> list[Batch]:
        if self._idle or state.ending.is_set():
            raise StopIteration
        if self._batch and not self._batch.is_stored:
            return []
        state.turn()
        began, corrector = monotonic(), self._corrector
        self._batch = corrector.intake()
        if self._batch or corrector.unread:
            self._pause = 0
        elif corrector.settings.stop_at_end and not corrector.suspects.is_behind:
            raise StopIteration
        else:
            # An idle corrector takes about a tenth of the database's time at most.
            self._pause = min(max(10 * (monotonic() - began), _SHORTEST_PAUSE), _LONGEST_PAUSE)
        return [self._batch] if self._batch else []

    def next_awake(self) -> datetime | None:
        return after(self._pause)

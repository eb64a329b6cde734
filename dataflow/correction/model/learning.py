"""Keeping the model's stage up to date with the ledger and with people's decisions."""

from collections.abc import Sequence
from time import monotonic

from dataflow.correction.intake.drafts import Draft
from dataflow.correction.model import injection, lessons
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.candidates import Generators
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.injection import Example
from dataflow.correction.model.lessons import Book, Decided
from dataflow.correction.model.scorer import Model
from dataflow.correction.model.teaching import teach
from dataflow.correction.rules import evidence
from dataflow.correction.rules.repairs import Rules
from dataflow.store import cases
from dataflow.store.connection import Connection
from dataflow.store.sql import as_json, from_json, queries
from dataflow.telemetry.logs import log

_SAMPLE = 2_000  # accruals to inject faults into
_DECIDED = 2_000  # lessons trained on
_INJECT_SECONDS = 3600
_DIRECTORY_REST = 20  # times as long as it took to load


class Learner:
    def __init__(self) -> None:
        self._book = Book()
        self._latest_lesson = -1
        self._directory = Directory(())
        self._directory_commit: int | None = None
        self._directory_due = 0.0
        self._injected: list[Example] = []
        self._injected_at, self._injected_agents = 0.0, 0
        self._model: Model | None = None

    def study(
        self, connection: Connection, rules: Rules, commit: int, decided: Sequence[Decided]
    ) -> None:
        """Store the lessons in new decisions, and wake the open cases that they bear on."""
        self._refresh_directory(connection, commit)
        ledger = evidence.gather(connection, [each.draft.accrual for each in decided])
        book = Book(queries.recent_lessons(connection, memory=lessons.MEMORY))
        generators = Generators(rules.checker, book, self._directory)
        found = [
            (each.id, *lesson)
            for each in decided
            for lesson in teach(generators, each.draft, each.unverified, ledger, each.terms)
        ]
        rows = [
            {"decision_id": decision, "symptom": symptom, "edit": edit, "examples": as_json(some)}
            for decision, symptom, edit, some in found
        ]
        queries.add_lesson(connection, rows)
        # A lesson that offers no edit changes a case only by speaking against one.
        telling = {s for _, s, edit, _ in found if edit != lessons.OTHER or self._book.edits(s)}
        cases.wake(connection, symptoms=list(telling))

    def read_lessons(self, connection: Connection) -> None:
        if (latest := queries.latest_lesson(connection)) != self._latest_lesson:
            self._book = Book(queries.recent_lessons(connection, memory=lessons.MEMORY))
            self._latest_lesson, self._model = latest, None

    def needs_letter(self, draft: Draft) -> bool:
        """Whether a generator needs what only the DLQ has: a mangled id, or a field to move."""
        if any(fault.problem == "mangled" for fault in draft.faults.values()):
            return True
        return bool(draft.unknown_fields) and any(
            edit.startswith(lessons.MOVE)
            for field in draft.faults
            for edit in self._book.edits(lessons.symptom_of(draft, field))
        )

    def adviser(self, connection: Connection, rules: Rules, commit: int) -> Adviser:
        """It trains first, if there is anything new to train on."""
        self._refresh_directory(connection, commit)
        agents = len(self._directory.of_agent)
        is_old = monotonic() - self._injected_at > _INJECT_SECONDS
        if is_old or agents > 2 * self._injected_agents or not self._injected:
            sample = cases.sample_accruals(connection, _SAMPLE)
            ledger = evidence.gather(connection, sample)
            accruals = list(filter(None, map(ledger.trusted, sorted(ledger.facts))))
            self._injected, self._model = injection.examples(accruals, self._directory), None
            self._injected_at, self._injected_agents = monotonic(), agents
        if self._model is None:
            decided = from_json(queries.recent_examples(connection, limit=_DECIDED), list[Example])
            self._model = Model(self._injected, [each for some in decided for each in some])
            log.info("trained", examples=self._model.examples, threshold=self._model.threshold)
        return Adviser(rules, Generators(rules.checker, self._book, self._directory), self._model)

    def _refresh_directory(self, connection: Connection, commit: int) -> None:
        began = monotonic()
        if commit != self._directory_commit and began >= self._directory_due:
            self._directory = Directory(cases.engagements(connection))
            self._directory_commit = commit
            self._directory_due = monotonic() + _DIRECTORY_REST * (monotonic() - began)

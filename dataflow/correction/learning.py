"""Keeping the model's stage up to date with the ledger and with people's decisions."""

from collections.abc import Iterator
from time import monotonic

from dataflow.correction import cases, evidence, injection, lessons
from dataflow.correction.candidates import Generators
from dataflow.correction.cases import Case
from dataflow.correction.directory import Directory, Engagement
from dataflow.correction.drafts import Loose
from dataflow.correction.injection import Example
from dataflow.correction.intake import Intake
from dataflow.correction.lessons import Book
from dataflow.correction.letters import is_repair
from dataflow.correction.model import Model
from dataflow.correction.rules import Rules
from dataflow.correction.sql import decoded, encoded, queries
from dataflow.correction.teaching import teach
from dataflow.correction.verdicts import Adviser
from dataflow.store.connection import Connection
from dataflow.telemetry.logs import log

_SAMPLE = 2_000
_DECIDED = 2_000
_INJECT_SECONDS = 3600
_DIRECTORY_REST = 20  # times as long as it took to load


class Learner:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self.book = Book()
        self._lesson = -1
        self._directory = Directory(())
        self._directory_commit: int | None = None
        self._directory_due = 0.0
        self._injected: list[Example] = []
        self._injected_at, self._injected_rows = 0.0, 0
        self._model: Model | None = None

    def study(self, connection: Connection, rules: Rules, commit: int) -> None:
        """Draw lessons from new decisions, and wake the open cases that they bear on."""
        with connection.transaction():
            taken = sorted(queries.take_decisions_to_study(connection, limit=_DECIDED))
            if taken:
                self._refresh_directory(connection, commit)
                found = list(self._lessons(connection, rules, taken))
                queries.add_lesson(connection, found)
                # A lesson that offers no edit changes a case only by speaking against one.
                telling = {
                    each["symptom"]
                    for each in found
                    if each["edit"] != lessons.OTHER or self.book.edits(str(each["symptom"]))
                }
                queries.wake_by_symptom(connection, symptoms=list(telling))
        if (latest := queries.latest_lesson(connection)) != self._lesson:
            self.book = Book(queries.recent_lessons(connection, memory=lessons.MEMORY))
            self._lesson, self._model = latest, None

    def adviser(self, connection: Connection, rules: Rules, commit: int) -> Adviser:
        """It trains first, if there is anything new to train on."""
        self._refresh_directory(connection, commit)
        rows = len(self._directory.of_agent)
        is_old = monotonic() - self._injected_at > _INJECT_SECONDS or rows > 2 * self._injected_rows
        if is_old or not self._injected:
            sample = [each for (each,) in queries.sample_accruals(connection, wanted=_SAMPLE)]
            accruals = [
                valid
                for _, facts in sorted(evidence.gather(connection, sample).facts.items())
                if (valid := [f for f in facts if not f.voided and not is_repair(f.message_id)])
            ]
            self._injected, self._model = injection.examples(accruals, self._directory), None
            self._injected_at, self._injected_rows = monotonic(), rows
        if self._model is None:
            decided = decoded(queries.recent_examples(connection, limit=_DECIDED), list[Example])
            self._model = Model(self._injected, [each for some in decided for each in some])
            log.info("trained", examples=self._model.examples, threshold=self._model.threshold)
        return Adviser(rules, Generators(rules.checker, self.book, self._directory), self._model)

    def _refresh_directory(self, connection: Connection, commit: int) -> None:
        began = monotonic()
        if commit != self._directory_commit and began >= self._directory_due:
            self._directory = Directory(Engagement(*row) for row in queries.engagements(connection))
            self._directory_commit = commit
            self._directory_due = monotonic() + _DIRECTORY_REST * (monotonic() - began)

    def _lessons(
        self, connection: Connection, rules: Rules, taken: list[tuple[int, int, str]]
    ) -> Iterator[dict[str, object]]:
        by_id: dict[int, Case] = {c.id: c for c in cases.get(connection, [t[1] for t in taken])}
        readings = self._intake.readings(list(by_id.values()))
        ledger = evidence.gather(connection, [case.draft.accrual for case in by_id.values()])
        book = Book(queries.recent_lessons(connection, memory=lessons.MEMORY))
        generators = Generators(rules.checker, book, self._directory)
        for decision, case_id, action in taken:
            case = by_id[case_id]
            if action != "drop" and not case.terms:
                continue  # it has been reopened since
            loose = readings[case_id].loose if case_id in readings else Loose()
            terms = None if action == "drop" else case.terms
            for symptom, edit, examples in teach(generators, case.draft, loose, ledger, terms):
                lesson = {"symptom": symptom, "edit": edit, "examples": encoded(examples)}
                yield {"decision_id": decision, **lesson}

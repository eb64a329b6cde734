"""Keeping the model's stage up to date with the ledger and with people's decisions."""

from collections.abc import Sequence
from time import monotonic

from dataflow.correction.intake.drafts import ACCRUAL, Draft
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import OTHER, Book, Decided
from dataflow.correction.rules import edits, evidence
from dataflow.correction.rules.checks import MEMORY
from dataflow.correction.rules.repairs import Rules
from dataflow.store import cases, lessons
from dataflow.store.connection import Connection

_DIRECTORY_REST = 20  # times as long as it took to load


class Learner:
    def __init__(self) -> None:
        self._book = Book()
        self._version: tuple[int, int] | None = None
        self._directory = Directory(())
        self._directory_commit: int | None = None
        self._directory_due = 0.0

    def study(
        self, connection: Connection, rules: Rules, commit: int, decided: Sequence[Decided]
    ) -> None:
        """Store the lessons in new decisions, and wake the open cases that they bear on."""
        if self._directory_commit is None:  # a fresh one would know the answers
            self._refresh_directory(connection, commit)
        named = [each.terms[ACCRUAL] if each.terms else each.draft.accrual for each in decided]
        ledger = evidence.gather(connection, named)
        adviser = Adviser(rules, Book(lessons.recent(connection, MEMORY)), self._directory)
        found = [lesson for each in decided for lesson in adviser.study(each, ledger)]
        lessons.add(connection, found)
        telling = {each.symptom for each in found if each.edit != OTHER or each.scores}
        cases.wake(connection, symptoms=list(telling))

    def read_lessons(self, connection: Connection) -> None:
        if (version := lessons.version(connection)) != self._version:
            self._book, self._version = Book(lessons.recent(connection, MEMORY)), version

    def needs_letter(self, draft: Draft) -> bool:
        """Whether a candidate needs what only the DLQ has: a mangled id, or a value to read."""
        if any(fault.problem == "mangled" for fault in draft.faults.values()):
            return True
        return draft.has_unstored_values and any(
            not edit.startswith((edits.SET, edits.DROP))
            for field in draft.faults
            for edit in self._book[edits.symptom_of(draft, field)].edits
        )

    def adviser(self, connection: Connection, rules: Rules, commit: int) -> Adviser:
        self._refresh_directory(connection, commit)
        return Adviser(rules, self._book, self._directory)

    def _refresh_directory(self, connection: Connection, commit: int) -> None:
        began = monotonic()
        if commit != self._directory_commit and began >= self._directory_due:
            self._directory = Directory(cases.engagements(connection))
            self._directory_commit = commit
            self._directory_due = monotonic() + _DIRECTORY_REST * (monotonic() - began)

"""What the rules go by: the ledger's facts, and what people have approved."""

from collections import defaultdict
from collections.abc import Iterable

from dataflow.correction.intake.checker import Checker
from dataflow.correction.rules.checks import MEMORY
from dataflow.correction.rules.repairs import STANDING, Evidence, Rules
from dataflow.store import ledger, mappings, standing_rules
from dataflow.store.connection import Connection
from dataflow.store.lessons import Lesson
from dataflow.store.sql import queries, select


def gather(connection: Connection, accruals: Iterable[str | None]) -> Evidence:
    evidence, wanted = Evidence(), list(set(filter(None, accruals)))
    if wanted:
        for fact in ledger.facts_of(connection, wanted):
            evidence.facts.setdefault(fact.accrual_id, []).append(fact)
        evidence.disputed = {each for each, _ in queries.disputed(connection, accruals=wanted)}
    return evidence


def rules_for(connection: Connection, checker: Checker) -> Rules:
    approved = {(each.field, each.old): each.new for each in mappings.listed(connection)}
    for each in standing_rules.approvals(connection):
        if each.withdrawn_at is None:
            approved[STANDING, each.name] = each.approved_by
    rules, lessons = Rules(checker, approved, standing_rules.learned(connection)), defaultdict(list)
    if rules.learned:
        for lesson in select(connection, queries.lessons_on_rules, Lesson, memory=MEMORY):
            lessons[lesson.symptom].append(lesson)
    return rules.with_lessons(lessons)

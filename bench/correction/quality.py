"""Dead letters through the corrector's own stages, in memory, with a person who is never wrong.

They come in waves. In each, half the accruals' other facts arrive after the dead letter. Then the
person takes the open cases in turn, and each is first tried again with what has been learnt.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from bench.correction.faults import MAPPINGS, Spoilt, World, spoil
from dataflow.admin.backfill.message import DEFAULT_TOPICS
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import differences, terms_of
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.recognition import Reading, recognise
from dataflow.correction.model import injection
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.candidates import Generators
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import Book
from dataflow.correction.model.scorer import Model
from dataflow.correction.model.teaching import teach
from dataflow.correction.rules.decisions import Decision, by_rules
from dataflow.correction.rules.repairs import Evidence, Rules
from dataflow.domain import folding
from dataflow.domain.facts import CREATED
from dataflow.store.cases import Engagement

WAVES = 10


@dataclass
class Score:
    """Each kind's counts: cases, unattended, repairs, wrong and people."""

    kinds: defaultdict[str, Counter] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def total(self) -> Counter:
        return sum(self.kinds.values(), Counter())

    def note(self, case: Spoilt, decision: Decision | None) -> None:
        counts = self.kinds[case.kind]
        counts.update(cases=1, people=decision is None)
        if decision:
            is_repair = decision.action == "repair"
            counts.update(unattended=1, repairs=is_repair, wrong=not _is_right(case, decision))


def measure(score: Score, seed: int, cases: int, *, model: bool, sequential_ids: bool) -> None:
    world = World(seed, sequential_ids=sequential_ids)
    checker, ledger = Checker({"RUB", "USD"}), Evidence()
    rules = Rules(checker, MAPPINGS)
    directory = _directory(world)
    generators = Generators(checker, Book(), directory)
    injected = injection.examples(world.history[:2_000], directory) if model else []
    decided: list[injection.Example] = []

    def attempt(case: Spoilt, reading: Reading) -> bool:
        review = by_rules(rules, reading.draft, reading.unverified, ledger)
        if adviser:
            adviser.by_model(review, ledger, act=True)
        if review.decision:
            score.note(case, review.decision)
        return review.decision is not None

    for _ in range(WAVES):
        adviser = Adviser(rules, generators, Model(injected, decided)) if model else None
        wave = [
            (case, recognise(letter(case), DEFAULT_TOPICS.inputs, checker))
            for case in spoil(world, cases // WAVES)
        ]
        _arrive(ledger, [case for case, _ in wave[::2]])
        waiting = [each for each in wave if not attempt(*each)]
        _arrive(ledger, [case for case, _ in wave])
        waiting = [each for each in waiting if not attempt(*each)]
        for case, reading in waiting:
            if not attempt(case, reading):
                score.note(case, None)
                terms = case.truth and terms_of(case.truth)
                for lesson in teach(generators, reading.draft, reading.unverified, ledger, terms):
                    decided += lesson.examples


def letter(case: Spoilt) -> Letter:
    is_change = case.truth is not None and case.truth.kind != CREATED
    topic = DEFAULT_TOPICS.status_topic if is_change else DEFAULT_TOPICS.created_topic
    headers = {"dlq.topic": topic.encode(), "dlq.partition": b"0", "dlq.offset": b"0"}
    if case.truth:
        headers["MessageId"] = case.truth.message_id.encode()
        headers["OccurredAt"] = case.truth.occurred_at.isoformat().encode()
    key = case.truth and case.truth.accrual_id.encode()
    return Letter(0, 0, 0, key, case.value, headers)


def _arrive(ledger: Evidence, cases: list[Spoilt]) -> None:
    ledger.facts |= {case.truth.accrual_id: case.siblings for case in cases if case.truth}


def _directory(world: World) -> Directory:
    rows = folding.totals([fact for facts in world.history for fact in facts])
    return Directory(
        Engagement(*r.key, r.currency_id, r.creations, r.first_activity_at, r.last_activity_at)
        for r in rows
    )


def _is_right(case: Spoilt, decision: Decision) -> bool:
    if case.truth is None or decision.action == "drop":
        return case.truth is None and decision.action == "drop"
    truth = terms_of(case.truth)
    if decision.action == "close":
        return case.truth in case.siblings
    return decision.fields.keys() == truth.keys() and not differences(decision.fields, truth)

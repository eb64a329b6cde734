"""Dead letters through the corrector's own stages, in memory, with people who are sometimes wrong.

They come in waves. In each, half the accruals' other facts arrive after the dead letter. Then a
person takes the open cases in turn, and each is first tried again with what has been learnt.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from itertools import islice
from random import Random
from typing import NamedTuple

from bench.correction.faults import MAPPINGS, Spoilt
from bench.correction.world import CURRENCIES, World
from dataflow.admin.backfill.message import DEFAULT_TOPICS
from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import CURRENCY, KIND, REASON, Fields, differences, terms_of
from dataflow.correction.intake.letters import Letter
from dataflow.correction.intake.recognition import Reading, recognise
from dataflow.correction.model.adviser import Adviser
from dataflow.correction.model.candidates import Candidate
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import Book, Decided, Record, symptoms
from dataflow.correction.rules.decisions import Assessment, Decision, Suggestion, by_rules
from dataflow.correction.rules.repairs import Evidence, Rules
from dataflow.domain import folding
from dataflow.domain.facts import CREATED
from dataflow.store.cases import Engagement

WAVE, PREVIEW, SLIPS = 500, 20, 0.02

Case = tuple[Spoilt, Reading]


class NeverSure(Adviser):
    def score(self, record: Record, candidate: Candidate) -> tuple[float, bool]:
        return 0.5, False


class AlwaysSure(Adviser):
    """It repeats any edit that a person has made, where the model might ever act alone."""

    def score(self, record: Record, candidate: Candidate) -> tuple[float, bool]:
        prediction = candidate.prediction
        is_allowed = Record(record.symptom, []).lacking(prediction) is not None
        return 0.5, is_allowed and prediction in record.edits


class Setup(NamedTuple):
    adviser: type[Adviser] | None = None
    approves: bool = False  # people look at each rule that is offered
    maps: bool = False  # people map each faulty code that they meet


SETUPS = {
    "rules alone": Setup(),
    "rules alone, codes mapped by hand": Setup(maps=True),
    "constant scorer, never sure": Setup(NeverSure),
    "constant scorer, always sure": Setup(AlwaysSure),
    "model": Setup(Adviser),
    "constant scorer, offers reviewed": Setup(NeverSure, approves=True),
    "model, offers reviewed": Setup(Adviser, approves=True),
}
_RIVALS = {
    "model": ("constant scorer, never sure", "constant scorer, always sure"),
    "model, offers reviewed": ("constant scorer, offers reviewed", "constant scorer, always sure"),
}


@dataclass
class Score:
    """Each kind's counts, and by tenths of confidence, those of first suggestions."""

    kinds: defaultdict[str, Counter] = field(default_factory=lambda: defaultdict(Counter))
    calibration: defaultdict[int, Counter] = field(default_factory=lambda: defaultdict(Counter))

    def total(self, kinds: Collection[str] = ()) -> Counter:
        return sum((n for kind, n in self.kinds.items() if not kinds or kind in kinds), Counter())


def measure(
    seed: int,
    cases: int,
    kinds: dict[str, Callable[[World], Spoilt]],
    setups: dict[str, Setup] = SETUPS,
) -> dict[str, Score]:
    """Every setup gets the same cases, with the kinds in equal shares."""
    world, checker = World(seed), Checker(CURRENCIES)
    rows = folding.totals([fact for facts in world.history for fact in facts])
    directory = Directory(Engagement(*row.key, row.currency_id, row.creations) for row in rows)
    teams = {
        name: _Team(setup, Rules(checker, MAPPINGS), directory, Random(seed))
        for name, setup in setups.items()
    }
    for start in range(0, cases, WAVE):
        wave = []
        for kind in world.random.choices(list(kinds), k=min(WAVE, cases - start)):
            case = kinds[kind](world)
            case.kind = kind
            wave.append((case, recognise(letter(case), DEFAULT_TOPICS.inputs, checker)))
        for team in teams.values():
            team.clear(wave)
    return {name: team.score for name, team in teams.items()}


def targets_of(totals: dict[str, Counter]) -> dict[str, bool]:
    """To beat a constant is to make fewer wrong repairs, or as many with fewer decisions."""
    met = {}
    for name, constants in _RIVALS.items():
        own = totals[name]
        met[f"{name}: no wrong repair"] = not own["wrong"]
        is_half = 2 * own["decisions"] <= totals["rules alone"]["decisions"]
        met[f"{name}: half the decisions of rules alone"] = is_half
        for constant in constants:
            rival = totals[constant]
            is_better = (own["wrong"], own["decisions"]) < (rival["wrong"], rival["decisions"])
            met[f"{name}: beats the {constant}"] = is_better
    return met


class _Team:
    """A corrector and its people."""

    def __init__(self, setup: Setup, rules: Rules, directory: Directory, random: Random) -> None:
        self.setup, self.rules, self.random = setup, rules, random
        self.adviser = setup.adviser and setup.adviser(rules, Book(), directory)
        self.score, self.ledger = Score(), Evidence()
        self.reviewed: set[tuple[str, str]] = set()

    def clear(self, wave: list[Case]) -> None:
        waiting = wave
        for arrived in (wave[::2], wave):
            self.ledger = Evidence({c.sent.accrual_id: c.siblings for c, _ in arrived if c.sent})
            waiting = [each for each in waiting if not self.attempt(*each).decision]
        for at, (case, reading) in enumerate(waiting, 1):
            if not (found := self.attempt(case, reading)).decision:
                self.decide(case, reading, found, waiting[at:])

    def attempt(self, case: Spoilt, reading: Reading) -> Assessment:
        found = by_rules(self.rules, *reading, self.ledger)
        if self.adviser and found.draft.lacking:
            self.adviser.by_model(found, self.ledger, act=True)
        if decision := found.decision:
            is_wrong, counts = not _is_right(case, decision), self.score.kinds[case.kind]
            counts.update(cases=1, wrong=is_wrong)
            counts.update(wrong_as_approved=is_wrong and "approved" in decision.evidence)
        return found

    def decide(self, case: Spoilt, reading: Reading, found: Assessment, rest: list[Case]) -> None:
        counts = self.score.kinds[case.kind]
        counts.update(cases=1, decisions=1, seen=1)
        for first in found.suggestions[:1]:
            right = _is_right(case, first)
            counts.update(suggested=1, first_right=right)
            bucket = self.score.calibration[min(int(10 * first.confidence), 9)]
            bucket.update({"cases": 1, "right": right, "confidence": first.confidence})
        terms = case.truth and terms_of(case.truth)
        if self.slips():  # they take a wrong suggestion, or else drop the event
            terms = (
                next((s.fields for s in found.suggestions if not _is_right(case, s)), {}) or None
            )
        if self.setup.maps and terms:
            counts["decisions"] += self.map_codes(found, terms)
        if self.adviser:
            decided = Decided(0, "repair" if terms else "drop", *reading, terms)
            for lesson in self.adviser.study(decided, self.ledger):
                counts["decisions"] += self.review(lesson.symptom, lesson.edit, rest)
                if lesson.symptom in self.rules.learned:
                    self.rules = self.rules.with_lessons(self.adviser.book.lessons)
                    self.adviser.rules = self.rules

    def map_codes(self, found: Assessment, terms: Fields) -> int:
        faults = found.draft.faults
        codes = [f for f in (KIND, REASON, CURRENCY) if f in terms and f in faults]
        new = {(f, faults[f].seen.upper()): terms[f] for f in codes if faults[f].seen and terms[f]}
        self.rules = self.rules._replace(mappings={**self.rules.mappings, **new})
        return len(new)

    def review(self, symptom: str, edit: str, rest: list[Case]) -> bool:
        """Whether they look at an offer. They approve it if all that its preview shows is right."""
        is_new = self.setup.approves and (symptom, edit) not in self.reviewed
        if not (is_new and edit in self.adviser.book[symptom].offers()):
            return False
        rules = self.rules.with_rule(symptom, edit, "a person")
        alike = ((c, r) for c, r in rest if symptom in symptoms(r.draft))
        planned = ((c, by_rules(rules, *r, self.ledger).decision) for c, r in alike)
        shown = list(islice((_is_right(c, made) for c, made in planned if made), PREVIEW))
        if shown:
            self.reviewed.add((symptom, edit))
            if all(shown) != self.slips():
                self.rules = self.adviser.rules = rules
        return bool(shown)

    def slips(self) -> bool:
        return self.random.random() < SLIPS


def letter(case: Spoilt) -> Letter:
    sent = case.sent
    is_change = sent is not None and sent.kind != CREATED
    topic = DEFAULT_TOPICS.status_topic if is_change else DEFAULT_TOPICS.created_topic
    headers = {"dlq.topic": topic.encode(), "dlq.partition": b"0", "dlq.offset": b"0"}
    if sent:
        headers["MessageId"] = sent.message_id.encode()
        headers["OccurredAt"] = sent.occurred_at.isoformat().encode()
    key = sent and sent.accrual_id.encode()
    return Letter(0, 0, 0, key, case.value, headers)


def _is_right(case: Spoilt, made: Decision | Suggestion) -> bool:
    """By what the producer meant to send. Nothing here asks whether a case could be decided."""
    if case.truth is None or made.action == "drop":
        return case.truth is None and made.action == "drop"
    if made.action == "close":
        return case.truth in case.siblings
    truth = terms_of(case.truth)
    return made.fields.keys() == truth.keys() and not differences(made.fields, truth)

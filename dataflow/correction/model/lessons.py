"""Lessons: what each decision says of its symptom, and the track record that they add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from math import comb
from typing import Final, NamedTuple

from msgspec import Struct

from dataflow.correction.intake.drafts import Draft, Fields, Unverified
from dataflow.correction.rules import checks, edits
from dataflow.correction.rules.checks import MEMORY
from dataflow.store.lessons import Lesson

OTHER: Final = "other"  # in place of an edit, where none explains a decision

# An edit is trusted once its record shows, with this confidence, that it is right this often.
CONFIDENCE, ACCURACY = 0.95, 0.9
_SHARE_FOR_AN_OFFER = 0.8
_PRIOR_WEIGHT = 4
_YOUNG = 3  # scores. A longer record mostly speaks for itself


class Decided(NamedTuple):
    """A decision to learn from."""

    id: int
    action: str
    draft: Draft
    unverified: Unverified
    terms: Fields | None  # what the event should have been, or None if it was dropped


class Tally(Struct, frozen=True):
    """How a prediction has fared against real decisions."""

    right: int = 0
    scored: int = 0

    def confidence(self, prior: float) -> float:
        """That it is right next time. What was expected of it weighs as a few decisions."""
        return (self.right + _PRIOR_WEIGHT * prior) / (self.scored + _PRIOR_WEIGHT)

    @property
    def lacking(self) -> int | None:
        """How many more times it must be right to be trusted. None if that is out of reach."""
        needed = _needed(self.scored - self.right)
        return needed and max(needed - self.scored, 0)

    def __str__(self) -> str:
        return f"{self.right} of {self.scored}"


@cache
def _needed(misses: int) -> int | None:
    """The fewest decisions with so many misses whose exact binomial lower bound is ACCURACY."""
    for n in range(misses, MEMORY + 1):
        by_luck = sum(
            comb(n, k) * (1 - ACCURACY) ** k * ACCURACY ** (n - k) for k in range(misses + 1)
        )
        if by_luck <= 1 - CONFIDENCE:
            return n
    return None


class Record:
    """Of one symptom, from its lessons in order."""

    def __init__(self, symptom: str, lessons: list[Lesson]) -> None:
        self.symptom, self.decisions = symptom, len(lessons)
        taught = Counter(each.edit for each in reversed(lessons) if each.edit != OTHER)
        self.edits = [edit for edit, _ in taught.most_common()]  # in a tie, the latest first
        reset = max((at + 1 for at, each in enumerate(lessons) if each.resets), default=0)
        self.was_reset = reset > 0
        firsts = [each.first_was_right for each in lessons if each.first_was_right is not None]
        self.first = Tally(sum(firsts), len(firsts))
        self._all, self._since_reset = _tallies(lessons), _tallies(lessons[reset:])
        self._latest = lessons[reset:]

    def tally(self, prediction: str) -> Tally:
        return self._all.get(prediction, Tally())

    def is_contested(self, edit: str) -> bool:
        return checks.is_contested(edit, self._latest)

    def offers(self) -> list[str]:
        """The edits that may become standing rules, and that people haven't often gone against."""
        return [
            edit
            for edit in self.edits
            if edits.may_be_a_rule(self.symptom, edit)
            and self.tally(edit).right >= _SHARE_FOR_AN_OFFER * self.tally(edit).scored
        ]

    def lacking(self, edit: str) -> int | None:
        """Right predictions to go until the model acts alone. None if it never will."""
        if not edits.may_be_a_rule(self.symptom, edit) or edits.needs_approval(edit):
            return None
        return self._since_reset.get(edit, Tally()).lacking


def _tallies(lessons: list[Lesson]) -> dict[str, Tally]:
    scores = Counter(score for each in lessons for score in each.scores.items())
    return {p: Tally(scores[p, True], scores[p, True] + scores[p, False]) for p, _ in scores}


class Book:
    """The latest lessons of each symptom."""

    def __init__(self, lessons: Iterable[Lesson] = ()) -> None:
        self.lessons: defaultdict[str, list[Lesson]] = defaultdict(list)
        self._records: dict[str, Record] = {}
        self._scored = Counter[tuple[str, str]]()  # by symptom and prediction
        self._young: defaultdict[str, Tally] = defaultdict(Tally)  # first scores, by family
        for each in lessons:
            self.add(each)

    def add(self, lesson: Lesson) -> None:
        self.lessons[lesson.symptom] = [*self.lessons[lesson.symptom], lesson][-MEMORY:]
        self._records.pop(lesson.symptom, None)
        for prediction, is_right in lesson.scores.items():
            self._scored[lesson.symptom, prediction] += 1
            if self._scored[lesson.symptom, prediction] <= _YOUNG:
                so_far = self._young[family := _family(prediction)]
                self._young[family] = Tally(so_far.right + is_right, so_far.scored + 1)

    def confidence(self, symptom: str, prediction: str) -> float:
        """Its own record. While that is short, how such predictions began on other symptoms."""
        young = self._young[_family(prediction)]
        prior = (young.right + 1) / (young.scored + 2)  # Laplace's rule of succession
        return self[symptom].tally(prediction).confidence(prior)

    def __getitem__(self, symptom: str) -> Record:
        if symptom not in self.lessons:
            return Record(symptom, [])
        if symptom not in self._records:
            self._records[symptom] = Record(symptom, self.lessons[symptom])
        return self._records[symptom]


def _family(prediction: str) -> str:
    """All edits that may be applied are one family. So is each kind of guess."""
    name, has_argument, _ = prediction.partition(":")
    return "edit" if has_argument and " " not in name else name.partition(",")[0]


def symptoms(draft: Draft) -> list[str]:
    """One for each faulty field; first, if it may be no accrual event at all, one for the whole."""
    of_fields = [edits.symptom_of(draft, field) for field in draft.lacking]
    return [edits.symptom_of_whole(draft), *of_fields] if draft.is_blank else of_fields


def is_first(draft: Draft, met: set[str]) -> bool:
    """Whether it has symptoms, and none has been met. If so, they now have."""
    own = symptoms(draft)
    if is_new := bool(own) and met.isdisjoint(own):
        met.update(own)
    return is_new

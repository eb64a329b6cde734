"""What the model starts from: faults injected into the deployment's own valid facts.

Each example is the evidence for one candidate, and whether the candidate was the real value.
"""

from collections.abc import Iterator, Sequence
from random import Random

from dataflow.correction.intake.checker import Checker
from dataflow.correction.intake.drafts import (
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    TENANT,
    Draft,
    Fault,
    Fields,
    Unverified,
    same,
    terms_of,
)
from dataflow.correction.model import lessons
from dataflow.correction.model.candidates import Candidate, Generators, Signals
from dataflow.correction.model.directory import Directory
from dataflow.correction.model.lessons import MEMORY, Book
from dataflow.correction.rules.repairs import Evidence
from dataflow.domain.facts import CREATED, STATUSES, Fact

Example = tuple[Signals, bool]

_FAULTS = 16_000
_MANGLED, _LOST = 3_000, 5_000  # of those; the rest are recoded

# Assumed, since no ledger shows it: how often the first 0, 1 or 2 decisions on a new fault are
# one and the same mistake, and how often a symptom has no single answer.
_FALSE_STARTS = (90, 7, 3)
_MIXED = 0.15


def examples(accruals: Sequence[list[Fact]], directory: Directory) -> list[Example]:
    """`accruals` are the facts of a sample of accruals. It may be empty."""
    random, checker = Random(0), Checker()
    found: list[Example] = []
    for number in range(_FAULTS):
        truth, evidence = {KIND: CREATED}, Evidence()
        if accruals:
            fact = random.choice(facts := random.choice(accruals))
            truth = terms_of(fact)
            if random.random() < 0.3:
                evidence.facts[fact.accrual_id] = [each for each in facts if each is not fact]
        generators = Generators(checker, Book(), directory)
        if accruals and number < _MANGLED:
            inject = _mangled
        elif accruals and number < _MANGLED + _LOST:
            inject = _lost
        else:
            inject = _recoded
        for value, field, candidate in inject(truth, evidence, generators, random):
            found.append((candidate.signals, same(field, candidate.value, value)))
    return found


_Proposals = Iterator[tuple[str, str, Candidate]]  # the real value, its field, and a candidate


def _spoil(truth: Fields, field: str, fault: Fault) -> Draft:
    return Draft({name: value for name, value in truth.items() if name != field}, {field: fault})


def _mangled(
    truth: Fields, evidence: Evidence, generators: Generators, random: Random
) -> _Proposals:
    """Typos in an id. Half the time its owner is new to us, so any match is somebody else."""
    field = random.choice((AGENT, TENANT))
    text = truth[field]
    for _ in range(random.choice((1, 1, 2, 3))):
        at = random.randrange(len(text))
        text = text[:at] + random.choice(("", "x", text[at] * 2)) + text[at + 1 :]
    draft, unverified = _spoil(truth, field, Fault("mangled")), Unverified(mangled={field: text})
    if random.random() < 0.5:
        found = generators.near(field, draft, unverified, unknown=truth[field])
    else:
        found = generators.propose(field, draft, unverified, evidence)
    return ((truth[field], field, each) for each in found)


def _lost(truth: Fields, evidence: Evidence, generators: Generators, random: Random) -> _Proposals:
    """A field left out, or an amount with two readings."""
    field, fault = random.choice((AGENT, TENANT, CURRENCY, AMOUNT)), Fault("missing")
    if field == AMOUNT and random.random() < 0.5:
        digits = f"{random.randrange(1, 1000)},{random.randrange(1000):03}"
        truth = truth | {AMOUNT: digits.replace(",", random.choice(("", ".")))}
        fault, evidence = Fault("malformed", digits), Evidence()
    draft = _spoil(truth, field, fault)
    if field == TENANT and random.random() < 0.05:
        # The table already counts this fact. It wouldn't, had the agent just changed agency.
        truth, evidence = truth | {TENANT: "another"}, Evidence()
    found = generators.propose(field, draft, Unverified(), evidence)
    return ((truth[field], field, each) for each in found)


def _recoded(
    truth: Fields, evidence: Evidence, generators: Generators, random: Random
) -> _Proposals:
    """A new convention of the producer's, and some decisions that people have made on it."""
    unverified = Unverified()
    if COMPLETED in truth:
        field, offsets = COMPLETED, random.sample(range(0, 600, 60), 2)
        # Any date serves, and the fact's own may be too near the calendar's end to shift.
        truth = truth | {field: f"2026-03-01T{12 - offsets[0] // 60:02}:00:00+00:00"}
        fault = Fault("no-offset", "2026-03-01T12:00:00")
        right, wrong = (f"{lessons.OFFSET}:{each}" for each in offsets)
    elif AGENT in truth and random.random() < 0.5:
        field, fault = AGENT, Fault("missing")
        unverified.unknown_fields = {"One": truth[AGENT], "Another": truth[TENANT]}
        right, wrong = (f"{lessons.MOVE}:{name}" for name in unverified.unknown_fields)
    else:
        field, fault = KIND, Fault("number", "3")
        kind = truth[KIND] if truth[KIND] != CREATED else random.choice(STATUSES)
        truth = truth | {KIND: kind}
        other = random.choice([each for each in STATUSES if each != kind])
        right, wrong = f"{lessons.SET}:{kind}", f"{lessons.SET}:{other}"

    count = random.randint(1, MEMORY)
    if count > 1 and random.random() < _MIXED:
        edits = [right, wrong, *random.choices((right, wrong), k=count - 2)]
    else:
        (slips,) = random.choices(range(len(_FALSE_STARTS)), _FALSE_STARTS)
        edits = ([wrong] * slips + [right] * count)[:count]
    draft = _spoil(truth, field, fault)
    for edit in edits:
        generators.book.add(lessons.symptom_of(draft, field), edit)
    found = generators.propose(field, draft, unverified, evidence)
    return ((truth[field], field, each) for each in found)

"""A review: one person's decision on a case or a group, from its check to what became of it.

The work may wait on Kafka or on the worker, so it runs in the background and pages look in on it.
"""

import secrets
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Literal

from dataflow.admin.amend.record import Author
from dataflow.console import errors
from dataflow.console.settings import ConsoleSettings
from dataflow.correction.cases import details, listing
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.plans import Planner
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake.checker import Refused
from dataflow.store.connection import session
from dataflow.store.rows import RowChange
from dataflow.store.sql import queries

_SAMPLE = 20
_CHUNK = 2_000
_KEPT = 200
_WORKER_SECONDS = 15


@dataclass
class Review:
    author: Author
    cause: str
    action: Literal["accept", "edit", "drop"]
    case: int | None = None  # None for the whole group
    values: dict[str, str] = field(default_factory=dict)
    suggestion: int = 1
    versions: dict[int, int] = field(default_factory=dict)  # of the cases, as they were seen

    id: str = field(default_factory=secrets.token_urlsafe)
    stage: Literal["checking", "checked", "deciding", "waiting", "done"] = "checking"
    at_rest: Event = field(default_factory=Event)
    failure: str | None = None
    total: int = 0
    handled: int = 0
    sample: list[Plan] = field(default_factory=list)
    rows: list[RowChange] = field(default_factory=list)  # what the sample would do
    refusals: Counter[str] = field(default_factory=Counter)  # by the check
    results: Counter[tuple[str, str | None]] = field(default_factory=Counter)

    def plans(self, planner: Planner, chosen: list[Case]) -> list[Plan]:
        if self.action == "accept":
            return planner.accept(chosen, self.suggestion)
        return planner.fix(chosen, self.values) if self.action == "edit" else planner.drop(chosen)


class Reviews:
    def __init__(self, settings: ConsoleSettings) -> None:
        self._settings = settings
        self._recent: deque[Review] = deque(maxlen=_KEPT)
        self._threads = ThreadPoolExecutor(8)
        self._lock = Lock()

    def find(self, review_id: str) -> Review | None:
        return next((each for each in self._recent.copy() if each.id == review_id), None)

    def begin(self, review: Review, *, confirmed: bool) -> None:
        """Unless it is `confirmed` already, it is only checked, and changes nothing."""
        review.stage = "deciding" if confirmed else "checking"
        self._recent.append(review)
        self._threads.submit(self._run, _decide if confirmed else _check, review)

    def confirm(self, review: Review) -> None:
        """A second click does nothing."""
        with self._lock:
            if review.stage == "checked":
                review.stage = "deciding"
                review.at_rest.clear()
                self._threads.submit(self._run, _decide, review)

    def close(self) -> None:
        """Blocks until what was confirmed has been carried out."""
        self._threads.shutdown()

    def _run(self, work: Callable[[CaseService, Review], None], review: Review) -> None:
        try:
            with (
                session(self._settings) as connection,
                CaseService(connection, self._settings) as service,
            ):
                work(service, review)
        except Exception as error:
            review.failure = str(error) if isinstance(error, Refused) else errors.told(error)
        with self._lock:
            ready = review.stage == "checking" and review.versions and not review.failure
            review.stage = "checked" if ready else "done"
            review.at_rest.set()


def _check(service: CaseService, review: Review) -> None:
    """Leaves in `versions` the cases that can be decided."""
    if review.case is None:
        group = queries.open_cases(service.connection, cause=review.cause, after=0, limit=None)
        review.versions = dict(group)
    sound: list[int] = []
    refusals = Counter[str]()
    for plans in _planned(service, review):
        decided = [plan for plan in plans if plan.decision]
        sound += [plan.case.id for plan in decided]
        refusals.update(plan.detail for plan in plans if plan.detail)
        review.sample = (review.sample + decided)[:_SAMPLE]
    review.rows = details.rows_after(service.connection, review.sample)
    review.versions, review.refusals = {case: review.versions[case] for case in sound}, refusals


def _decide(service: CaseService, review: Review) -> None:
    decided: list[Plan] = []
    for plans in _planned(service, review):
        service.decide(plans, review.author)
        decided += plans
        review.results = review.results + _tally(plans)  # a new one, since a page may be reading
    review.stage, review.versions = "waiting", {}
    service.follow(decided, _WORKER_SECONDS)
    review.results = _tally(decided)


def _planned(service: CaseService, review: Review) -> Iterator[list[Plan]]:
    """A case that has changed since it was seen is refused, with word of who changed it."""
    planner, ids = Planner(service, review.author), list(review.versions)
    review.total, review.handled = len(ids), 0
    for start in range(0, len(ids), _CHUNK):
        chosen = listing.get(service.connection, ids[start : start + _CHUNK])
        changed = [case for case in chosen if case.version != review.versions[case.id]]
        words = listing.last_words(service.connection, [case.id for case in changed])
        plans = review.plans(planner, [case for case in chosen if case.id not in words])
        yield plans + [Plan(case, detail=words[case.id]) for case in changed]
        review.handled += len(chosen)


def _tally(plans: list[Plan]) -> Counter[tuple[str, str | None]]:
    return Counter((each.result, each.detail) for each in plans)

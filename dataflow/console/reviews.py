"""A review: one person's decision, from its preview to what became of it.

It is kept in PostgreSQL and confirmed in the decision's own transaction. So any replica can go on
with it, and it is carried out once, however often it is confirmed.
"""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct, json

from dataflow.console import errors, previews
from dataflow.console.database import Database
from dataflow.console.previews import Preview, Proposal
from dataflow.console.settings import ConsoleSettings
from dataflow.correction.cases import details
from dataflow.correction.cases.records import Plan
from dataflow.correction.cases.service import CaseService
from dataflow.correction.intake.checker import Refused
from dataflow.store.connection import Connection, session
from dataflow.store.sql import as_json, queries

_WORKER_SECONDS = 5
_CHANGED = "what it would do has changed since you saw it; look again"


class Review(Struct):
    id: str
    proposal: Proposal
    preview: Preview
    is_confirmed: bool = False
    decided: dict[int, int] = {}  # the cases, with the versions that it gave them
    refusals: dict[str, int] = {}  # at its confirmation


class Reviews:
    """Its methods raise Refused, having changed nothing."""

    def __init__(self, settings: ConsoleSettings, database: Database) -> None:
        self._settings, self._database = settings, database

    def find(self, review_id: str) -> Review | None:
        with self._database.session() as connection:
            return _decoded(queries.find_review(connection, id=review_id))

    def check(self, proposal: Proposal) -> Review:
        """Changes nothing but that the review is kept."""
        with self.service() as service:
            review = Review(secrets.token_urlsafe(), proposal, previews.of(service, proposal))
            _save(service.connection, review)
        return review

    def take(self, proposal: Proposal) -> tuple[Review, list[Plan]]:
        """For what the person has seen already. It is only checked if there is more to be told."""
        same_click = previews.digest(proposal)
        with self.service() as service, service.connection.transaction():
            if earlier := _decoded(queries.lock_review(service.connection, id=same_click)):
                return earlier, []
            preview = previews.of(service, proposal)
            is_plain = preview.digests and not preview.warned
            review = Review(same_click if is_plain else secrets.token_urlsafe(), proposal, preview)
            plans = _carry_out(service, review) if is_plain else []
            _save(service.connection, review)
        return review, plans

    def confirm(self, review_id: str) -> list[Plan]:
        with self.service() as service, service.connection.transaction():
            review = _decoded(queries.lock_review(service.connection, id=review_id))
            if review is None or review.is_confirmed:
                return []
            plans = _carry_out(service, review)
            _save(service.connection, review)
        return plans

    def follow(self, plans: list[Plan]) -> None:
        """Send the repairs now. It may wait on Kafka, and only saves time: any replica would."""
        if any(plan.result == "repaired" for plan in plans):
            try:
                with (
                    session(self._settings) as connection,
                    CaseService(connection, self._settings) as service,
                ):
                    service.follow(plans, _WORKER_SECONDS)
            except Exception as error:
                errors.told(error)

    @contextmanager
    def service(self) -> Iterator[CaseService]:
        with (
            self._database.session() as connection,
            connection.unhurried(),
            CaseService(connection, self._settings) as service,
        ):
            yield service


def results(connection: Connection, review: Review) -> Counter[tuple[str, str | None]]:
    """How its cases stand now, each with a remark or None."""
    now = list(queries.case_states(connection, ids=list(review.decided)))
    remarks = details.remarks(connection, [case for case, _, state, _ in now if state == "applied"])
    found = Counter((state, remarks.get(case, doubt)) for case, _, state, doubt in now)
    found.update({("refused", why): number for why, number in review.refusals.items()})
    return found


def _carry_out(service: CaseService, review: Review) -> list[Plan]:
    """Only what its preview showed."""
    proposal, seen = review.proposal, review.preview.digests
    effect = previews.effect_of(service, proposal)
    if proposal.rule:  # it is approved for whatever comes
        plans = [plan for plan in effect.plans if plan.decision]
    elif proposal.mapping:
        plans = [plan for plan in effect.plans if plan.decision]
        if effect.lines != review.preview.notes or {p.case.id for p in plans} - seen.keys():
            raise Refused("More has come since the preview, so nothing was changed. Ask again.")
    else:
        plans = [
            plan
            if not plan.decision or previews.digest_of(plan) == seen[plan.case.id]
            else Plan(plan.case, detail=_CHANGED)
            for plan in effect.plans
            if plan.case.id in seen
        ]
        service.decide(plans, proposal.author)
    review.is_confirmed = True
    review.decided = {p.case.id: p.case.version + 1 for p in plans if p.result != "refused"}
    review.refusals = Counter(p.detail or "" for p in plans if p.result == "refused")
    return plans


def _save(connection: Connection, review: Review) -> None:
    queries.save_review(connection, id=review.id, review=as_json(review))


def _decoded(text: str | None) -> Review | None:
    return json.decode(text, type=Review) if text else None

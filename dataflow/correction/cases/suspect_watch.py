"""Reading each new fact of the ledger once, and giving a case to those that are suspect."""

from collections.abc import Sequence
from datetime import UTC, datetime
from math import log as logarithm
from time import monotonic
from uuid import NAMESPACE_OID, uuid5

from prometheus_client import Gauge

from dataflow.correction.cases import suspects as cases
from dataflow.correction.intake.drafts import Draft, terms_of
from dataflow.correction.rules.decisions import SUSPECT
from dataflow.correction.rules.levels import MIN_HISTORY, Levels, Suspicion
from dataflow.domain.facts import CREATED
from dataflow.domain.origin import Origin
from dataflow.store import ledger, suspects
from dataflow.store.connection import Connection
from dataflow.store.suspects import NewFact, Suspect
from dataflow.telemetry.logs import log

_REST_SECONDS, _REST_FACTOR = 2, 3  # so that it takes a quarter of the time at most

suspect_cases = Gauge(
    "rewards_correction_suspect_cases", "Open cases of each group of suspects.", ["cause", "what"]
)


class Watch:
    def __init__(self) -> None:
        self.is_behind = False
        self._levels = Levels()
        self._saved: int | None = None  # the version in PostgreSQL that `_levels` stands for
        self._amendment: int | None = None
        self._due = 0.0
        self._groups: dict[str, str] = {}
        self._told: set[str] = set()

    def turn(self, connection: Connection, commit: int, *, hurry: bool) -> None:
        """Judge some of the facts up to `commit`. Safe to repeat, and beside other correctors."""
        began = monotonic()
        if not (hurry or began >= self._due) or not ledger.has_indexes(connection):
            return
        self._due = began + _REST_SECONDS  # even if it fails
        if (amendment := suspects.latest_amendment(connection)) != self._amendment:
            suspects.end_settled(connection)
            self._amendment = amendment
        expected, self._saved = self._saved, None
        with connection.transaction():
            position, version = suspects.lock_position(connection)
            if version != expected:
                self._load(connection)
            self._learn_from_people(connection)
            until = suspects.next_position(connection, position, commit)
            for facts in suspects.facts_between(connection, position, until):
                judged = [(each, self._levels.judge(each, each.created)) for each in facts]
                _file(connection, [(fact, why) for fact, why in judged if why])
            if until != position or self._levels.unsaved:
                version = self._save(connection, until)
        self._saved, self.is_behind = version, until < commit
        self._report(connection)
        self._due = monotonic() + max(_REST_SECONDS, _REST_FACTOR * (monotonic() - began))

    def _load(self, connection: Connection) -> None:
        self._levels = Levels()
        for currency, tenant, values in suspects.windows(connection):
            self._levels.currencies[currency].add(tenant, values)

    def _learn_from_people(self, connection: Connection) -> None:
        for each in suspects.take_verdicts(connection):
            change = self._levels.learn if each.confirmed else self._levels.forget
            change(each.currency_id, each.tenant_id, each.log_amount)
        self._levels.summarise()

    def _save(self, connection: Connection, position: int) -> int:
        levels = self._levels
        changed = [(c, t, list(levels.currencies[c].windows[t])) for c, t in levels.unsaved]
        levels.unsaved.clear()
        levels.summarise()
        return suspects.save(connection, position, changed)

    def _report(self, connection: Connection) -> None:
        for name, currency in self._levels.currencies.items():
            if currency.deals < MIN_HISTORY and name not in self._told:
                log.info("too-little-history", currency=name, needed=MIN_HISTORY)
                self._told.add(name)
        groups = cases.groups(connection)
        now = {group.cause: cases.describe(group) for group in groups}
        for group in groups:
            suspect_cases.labels(group.cause, now[group.cause]).set(group.cases)
            if group.cause not in self._groups:
                log.warning("suspects", cause=group.cause, what=now[group.cause], cases=group.cases)
        for labels in self._groups.items() - now.items():
            suspect_cases.remove(*labels)
        self._groups = now


def _file(connection: Connection, found: Sequence[tuple[NewFact, Suspicion]]) -> None:
    if not found:
        return
    vouched = suspects.confirmed_creations(connection, [fact.accrual_id for fact, _ in found])
    causes, now, new = suspects.recent_causes(connection), datetime.now(UTC), []
    for fact, suspicion in found:
        if fact.accrual_id in vouched and fact.created and fact.amount <= fact.created:
            continue
        side, at = "high" if suspicion.distance > 0 else "low", fact.occurred_at or now
        own = f"{SUSPECT}.{side}={fact.currency_id}@{at.astimezone(UTC):%Y-%m-%dT%H:%MZ}"
        identity = uuid5(NAMESPACE_OID, f"{SUSPECT} {fact.accrual_id} {fact.kind} {fact.origin}")
        suspect = Suspect(
            identity=str(identity),
            reason=SUSPECT,
            cause=causes.setdefault((fact.currency_id, side == "high"), own),
            origin=Origin(fact.topic, fact.kafka_partition, fact.kafka_offset),
            draft=Draft(terms_of(fact), form=SUSPECT.lower(), occurred_at=fact.occurred_at),
            doubts=[f"it counts, but {suspicion}"],
            accrual_id=fact.accrual_id,
            kind=fact.kind,
            currency_id=fact.currency_id,
            tenant_id=fact.tenant_id,
            occurred_at=at,
            log_amount=logarithm(fact.amount) if fact.kind == CREATED else None,
            distance=suspicion.distance,
        )
        new.append(suspect)
    suspects.file(connection, new)

"""Sending decided repairs to the corrected topic, and seeing what the ledger makes of them.

A repair is decided in PostgreSQL first and sent afterwards. A crash in between sends the same
message again, which the worker skips as a duplicate.
"""

from datetime import datetime
from decimal import Decimal

import msgspec
from confluent_kafka import KafkaError, KafkaException, Producer
from msgspec import structs

from dataflow.admin.amend.record import Author
from dataflow.correction.cases import conflicts, listing, records
from dataflow.correction.cases.listing import Case
from dataflow.correction.cases.records import Ruling
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import (
    ACCRUAL,
    AGENT,
    AMOUNT,
    COMPLETED,
    CURRENCY,
    KIND,
    REASON,
    TENANT,
    Fields,
    differences,
    terms_of,
)
from dataflow.correction.intake.letters import is_repair
from dataflow.correction.rules import evidence
from dataflow.correction.rules.decisions import Decision, superseded
from dataflow.domain.contract import event_for
from dataflow.domain.facts import Fact
from dataflow.kafka import clients
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries

_TUNING = {"linger.ms": 2, "message.timeout.ms": 10_000, "enable.idempotence": True}
_CORRECTOR = Author("corrector", "A repair came after its fact.")


class Outbox:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: Producer | None = None

    def send(self, connection: Connection) -> None:
        """Blocks until Kafka has every decided repair. Raises Unavailable or Fatal."""
        while True:
            with connection.transaction():
                repairs = list(queries.unsent_repairs(connection, limit=BATCH))
                if repairs:
                    self._produce(repairs)
                    queries.mark_sent(connection, ids=[case for case, *_ in repairs])
            if len(repairs) < BATCH:
                return

    def _produce(self, repairs: list[tuple[int, str, str, str | None]]) -> None:
        # Some errors are the end of an idempotent producer, so only one that succeeds is kept.
        producer, self._producer = self._producer or clients.producer(self._settings, _TUNING), None
        topic = self._settings.corrected_topic
        reports: list[KafkaError | None] = []
        try:
            for _, message_id, stored, occurred_at in repairs:
                fact = fact_of(msgspec.json.decode(stored, type=Fields))
                time = datetime.fromisoformat(occurred_at) if occurred_at else None
                producer.produce(
                    topic,
                    event_for(structs.replace(fact, message_id=message_id, occurred_at=time)),
                    fact.accrual_id.encode(),
                    # If the worker refuses it, this leads from the dead letter to the case.
                    headers=[("MessageId", message_id)],
                    on_delivery=lambda error, _: reports.append(error),
                )
            producer.flush()
        except KafkaException as refusal:
            reports.append(refusal.args[0])
        if error := next(filter(None, reports), None):
            raise clients.translate(error, f"topic {topic}")
        self._producer = producer


def fact_of(terms: Fields) -> Fact:
    """The reverse of `terms_of`."""
    return Fact(
        accrual_id=terms[ACCRUAL],
        kind=terms[KIND],
        agent_user_id=terms[AGENT],
        tenant_id=terms[TENANT],
        currency_id=terms[CURRENCY],
        amount=Decimal(terms[AMOUNT]),
        cancel_reason=terms.get(REASON) or None,
        completed_at=datetime.fromisoformat(terms[COMPLETED]) if COMPLETED in terms else None,
    )


def settle(connection: Connection) -> None:
    """End each repaired case whose fact is in the ledger, whichever message brought it."""
    refused = from_json(queries.refused_repairs(connection), Case)
    reopened = [Ruling(c, Decision("rule", "rules", "reopen", c.doubts[0])) for c in refused]
    records.record(connection, reopened)
    if not queries.has_indexes(connection):
        return  # a first load is under way, and each look-up would read the whole ledger
    beaten = listing.get(connection, [case for (case,) in queries.mark_applied(connection)])
    ledger = evidence.gather(connection, [(case.terms or {}).get(ACCRUAL) for case in beaten])
    rulings = []
    for case in beaten:
        if case.state != "repaired" or not case.terms or not (fact := ledger.stated(case.terms)):
            continue
        if not differences(case.terms, terms_of(fact)):
            why = "another message brought the same fact first"
            decision = Decision("rule", "rules", "close", why, fields=case.terms)
        elif is_repair(fact.message_id):
            why = "another repair stated this fact first, in other terms"
            decision = Decision("rule", "rules", "reopen", why)
        else:
            decision = superseded(case.terms, terms_of(fact))
        rulings.append(Ruling(case, decision, to_study=decision.action == "supersede"))
    # The worker has stored each repair that lost as a conflict, which now needs nobody.
    lost = [case.terms or {} for case, decision, _ in rulings if decision.action != "close"]
    with connection.transaction():
        if lost:
            queries.lock_ledger(connection)
        records.record(connection, rulings)
        conflicts.let_lose(connection, lost, _CORRECTOR)

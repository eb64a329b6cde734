"""Sending decided repairs to the corrected topic.

A repair is decided in PostgreSQL first and sent afterwards. A crash in between sends the same
message again, which the worker skips as a duplicate.
"""

from confluent_kafka import KafkaError, KafkaException, Producer
from msgspec import structs

from dataflow.correction.cases.listing import Case
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import fact_of
from dataflow.domain.contract import event_for
from dataflow.domain.envelope import WAIVER
from dataflow.kafka import clients
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries

_TUNING = {"linger.ms": 2, "message.timeout.ms": 10_000, "enable.idempotence": True}


class Outbox:
    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._producer: Producer | None = None

    def send(self, connection: Connection) -> None:
        """Blocks until Kafka has every decided repair. Raises Unavailable or Fatal."""
        while True:
            with connection.transaction():
                if repairs := from_json(queries.unsent_repairs(connection, limit=BATCH), Case):
                    self._produce(repairs)
                    queries.mark_sent(connection, ids=[case.id for case in repairs])
            if len(repairs) < BATCH:
                return

    def _produce(self, repairs: list[Case]) -> None:
        # Some errors are the end of an idempotent producer, so only one that succeeds is kept.
        producer, self._producer = self._producer or clients.producer(self._settings, _TUNING), None
        topic = self._settings.corrected_topic
        reports: list[KafkaError | None] = []
        try:
            for case in repairs:
                message = {"message_id": case.message_id, "occurred_at": case.draft.occurred_at}
                fact = structs.replace(fact_of(case.terms or {}), **message)
                producer.produce(
                    topic,
                    event_for(fact, waived=WAIVER in (case.terms or {})),
                    fact.accrual_id.encode(),
                    # If the worker refuses it, this leads from the dead letter to the case.
                    headers=[("MessageId", case.message_id)],
                    on_delivery=lambda error, _: reports.append(error),
                )
            producer.flush()
        except KafkaException as refusal:
            reports.append(refusal.args[0])
        if error := next(filter(None, reports), None):
            raise clients.translate(error, f"topic {topic}")
        self._producer = producer

"""Sending decided repairs to the corrected topic.

A repair is decided in PostgreSQL first and sent afterwards. A crash in between sends the same
message again, which the worker skips as a duplicate.
"""

from datetime import datetime

from msgspec import convert, json

from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import Fields, fact_of
from dataflow.domain.contract import event_for
from dataflow.domain.envelope import WAIVER
from dataflow.kafka.sender import Record, Sender
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import queries


class Outbox:
    def __init__(self, settings: KafkaSettings) -> None:
        self._sender = Sender(settings, settings.corrected_topic)

    def send(self, connection: Connection) -> None:
        """Blocks until Kafka has every decided repair. Raises Unavailable or Fatal."""
        while True:
            with connection.transaction():
                if repairs := list(queries.take_unsent_repairs(connection, limit=BATCH)):
                    self._sender.send([_record(*each) for each in repairs])
            if len(repairs) < BATCH:
                return


def _record(message_id: str, stored_terms: str, occurred_at: str | None) -> Record:
    terms = json.decode(stored_terms, type=Fields)
    fact = fact_of(terms)
    fact.message_id, fact.occurred_at = message_id, convert(occurred_at, datetime | None)
    # If the worker refuses it, the header leads from the dead letter to the case.
    headers = [("MessageId", message_id.encode())]
    return fact.accrual_id.encode(), event_for(fact, waived=WAIVER in terms), headers

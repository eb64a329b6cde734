"""Sending decided repairs to the corrected topic.

A repair is decided in PostgreSQL first and sent afterwards. A crash in between sends the same
message again, which the worker skips as a duplicate.
"""

from msgspec import structs

from dataflow.correction.cases.listing import Case
from dataflow.correction.intake.dlq import BATCH
from dataflow.correction.intake.drafts import fact_of
from dataflow.domain.contract import event_for
from dataflow.domain.envelope import WAIVER
from dataflow.kafka.sender import Record, Sender
from dataflow.settings import KafkaSettings
from dataflow.store.connection import Connection
from dataflow.store.sql import from_json, queries


class Outbox:
    def __init__(self, settings: KafkaSettings) -> None:
        self._sender = Sender(settings, settings.corrected_topic)

    def send(self, connection: Connection) -> None:
        """Blocks until Kafka has every decided repair. Raises Unavailable or Fatal."""
        while True:
            with connection.transaction():
                if repairs := from_json(queries.unsent_repairs(connection, limit=BATCH), Case):
                    self._sender.send([_record(case) for case in repairs])
                    queries.mark_sent(connection, ids=[case.id for case in repairs])
            if len(repairs) < BATCH:
                return


def _record(case: Case) -> Record:
    message = {"message_id": case.message_id, "occurred_at": case.draft.occurred_at}
    fact = structs.replace(fact_of(case.terms or {}), **message)
    # If the worker refuses it, the header leads from the dead letter to the case.
    headers = [("MessageId", (case.message_id or "").encode())]
    event = event_for(fact, waived=WAIVER in (case.terms or {}))
    return fact.accrual_id.encode(), event, headers

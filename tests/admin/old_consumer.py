"""The consumer that we take over from: its table as EF Core makes it, and its rules, literally."""

import json
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from threading import Event, Thread
from uuid import uuid4

from confluent_kafka import OFFSET_STORED, Consumer, TopicPartition

from tests.support.waiting import wait_for

RUB = "c0de0000-0000-4000-8000-000000000643"

TABLE = """
CREATE SCHEMA rewards;
CREATE TABLE rewards.agent_performance (
    id uuid NOT NULL CONSTRAINT pk_agent_performance PRIMARY KEY,
    agent_user_id uuid NOT NULL,
    tenant_id uuid NOT NULL,
    deals_won_count integer NOT NULL,
    deals_lost_count integer NOT NULL,
    commission_accrued_total numeric(18,2) NOT NULL,
    commission_paid_total numeric(18,2) NOT NULL,
    currency_id uuid NOT NULL,
    first_activity_at timestamptz,
    last_activity_at timestamptz,
    fixations_count integer NOT NULL,
    membership_status character varying(32) NOT NULL,
    version integer NOT NULL,
    updated_at timestamptz NOT NULL
);
CREATE UNIQUE INDEX ON rewards.agent_performance (agent_user_id, tenant_id);
"""
_ADD_ROW = """
INSERT INTO rewards.agent_performance
VALUES (%(id)s, %(agent)s, %(tenant)s, 0, 0, 0, 0, %(currency)s, NULL, NULL, 0, 'Active', 0, now())
ON CONFLICT (agent_user_id, tenant_id) DO NOTHING
"""
_STEPS = {
    "Created": """deals_won_count = deals_won_count + 1,
        commission_accrued_total = commission_accrued_total + %(amount)s,
        first_activity_at = coalesce(first_activity_at, %(at)s),
        last_activity_at = greatest(last_activity_at, %(at)s)""",
    "Paid": "commission_paid_total = commission_paid_total + %(amount)s",
    "Cancelled": """commission_accrued_total = greatest(commission_accrued_total - %(amount)s, 0),
        deals_won_count = greatest(deals_won_count - %(lost)s, 0),
        deals_lost_count = deals_lost_count + %(lost)s""",
}


class OldConsumer:
    """It runs in a thread for as long as its `with` block, and may be entered again.

    The embedded Kafka takes no commits from outside a group that has ever had members, so it
    joins the group only if told to.
    """

    def __init__(self, database, topics, *, joins=False):
        self._database, self._topics, self._joins = database, topics, joins
        self._seen = set()
        database.execute(TABLE)

    def __enter__(self):
        self._stop = Event()
        self._thread = Thread(target=self._run)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def feed(self, *items):
        """Sends them one by one, each once it has read the one before."""
        for item in items:
            self._topics.send(item)
            self.catch_up()

    def catch_up(self):
        ends = self._topics.ends(self._topics.created, self._topics.status).items()
        wait_for(lambda: ends <= self._topics.group_offsets().items(), "the old consumer")

    def apply(self, value):
        event = json.loads(value, parse_float=Decimal)
        kind = event.get("ToStatus", "Created")
        if (event["AccrualId"], kind) in self._seen or kind not in _STEPS:
            return
        self._seen.add((event["AccrualId"], kind))
        values = {
            "id": uuid4(),
            "agent": event["AgentUserId"],
            "tenant": event["TenantId"],
            "currency": event["CommissionAmount"]["CurrencyId"],
            "amount": event["CommissionAmount"]["Value"],
            "at": datetime.fromisoformat(event["DealCompletedAt"]) if kind == "Created" else None,
            "lost": int(event.get("CancelReason") == "DealCancelled"),
        }
        with self._database.connect() as connection, connection.transaction():
            connection.execute(_ADD_ROW, values)
            connection.execute(
                f"""UPDATE rewards.agent_performance
                    SET {_STEPS[kind]}, version = version + 1, updated_at = now()
                    WHERE (agent_user_id, tenant_id) = (%(agent)s, %(tenant)s)""",
                values,
            )

    def _run(self):
        names = [self._topics.created, self._topics.status]
        config = {
            "bootstrap.servers": self._topics.kafka.brokers,
            "group.id": self._topics.group,
            "client.id": "pin-rewards",
            "auto.offset.reset": "earliest",
            "enable.auto.commit": False,
            "fetch.wait.max.ms": 10,
        }
        with closing(Consumer(config)) as consumer:
            if self._joins:
                consumer.subscribe(names)
            else:
                known = consumer.list_topics().topics
                keys = [(name, number) for name in names for number in known[name].partitions]
                consumer.assign([TopicPartition(*key, OFFSET_STORED) for key in keys])
            while not self._stop.is_set():
                if (message := consumer.poll(0.05)) and not message.error():
                    self.apply(message.value())
                    consumer.commit(message, asynchronous=False)

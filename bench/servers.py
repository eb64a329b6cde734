"""Apache Kafka, whose topics last from one invocation to the next, and a scratch PostgreSQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.postgres import Postgres
from dataflow.store.schema import printable_sql

PARTITIONS = 12
DATABASE = "bench"
RUN_PREFIX = "bench-run-"  # of consumer groups, and so in the names of the peers' changelogs

POSTGRES_SETTINGS = {
    "shared_buffers": "2GB",
    "work_mem": "64MB",
    "maintenance_work_mem": "1GB",
    "wal_buffers": "64MB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "30min",
    "jit": "off",
}


@dataclass(frozen=True)
class Servers:
    work: Path
    kafka: ApacheKafka
    postgres: Postgres

    @property
    def url(self) -> str:
        return self.postgres.url_of(DATABASE)

    def connect(self) -> psycopg.Connection:
        return psycopg.connect(self.url, autocommit=True)

    def reset(self) -> None:
        """Leaves nothing of the run before: only the product's tables, empty."""
        self.delete_topics(RUN_PREFIX)
        with psycopg.connect(self.postgres.url, autocommit=True) as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {DATABASE} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {DATABASE}")
        with self.connect() as connection:
            connection.execute(printable_sql())

    def settle(self) -> None:
        """So that a run doesn't pay for what was written before it."""
        with self.connect() as connection:
            connection.execute("CHECKPOINT")
        os.sync()

    def delete_topics(self, marked: str) -> None:
        admin = self.kafka.admin()
        if names := [name for name in admin.list_topics(timeout=60).topics if marked in name]:
            for deleted in admin.delete_topics(names).values():
                deleted.result()

    def ends(self, topic: str) -> list[int]:
        admin = self.kafka.admin()
        places = [TopicPartition(topic, partition) for partition in range(PARTITIONS)]
        found = admin.list_offsets({place: OffsetSpec.latest() for place in places})
        return [found[place].result().offset for place in places]


@contextmanager
def running(work: Path) -> Iterator[Servers]:
    properties = {"log.retention.ms": "-1", "log.segment.delete.delay.ms": "0"}
    with ApacheKafka(work / "kafka", properties=properties) as kafka:
        try:
            with Postgres(work / "postgres", settings=POSTGRES_SETTINGS) as postgres:
                yield Servers(work, kafka, postgres)
        finally:
            kafka.stop()  # after a crash, the next start would read gigabytes of topics again

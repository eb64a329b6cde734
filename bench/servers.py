"""Apache Kafka and PostgreSQL, whose topics and ledgers last from one invocation to the next."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec
from filelock import FileLock, Timeout

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.conda import cache_folder
from dataflow.demo.postgres import Postgres
from dataflow.errors import Fatal

WORK = cache_folder() / "bench"
PARTITIONS = 12
DATABASE = "bench"  # where runs happen
EMPTY = "empty"  # a database with only the product's tables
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

    def connect(self, database: str = DATABASE) -> psycopg.Connection:
        return psycopg.connect(self.postgres.url_of(database), autocommit=True)

    def logs(self, *names: str) -> Path:
        folder = self.work.joinpath("logs", *names)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def reset(self, template: str) -> None:
        """Leaves nothing of the run before."""
        self.delete_topics(RUN_PREFIX)
        self.create_database(DATABASE, template)

    def create_database(self, name: str, template: str = "template0") -> None:
        """In place of any that has the name."""
        self.drop_database(name)
        with self.connect("postgres") as connection:
            # From version 15 on, the default is to write every page to the log as well.
            how = "STRATEGY file_copy" if connection.info.server_version >= 150_000 else ""
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} {how}")

    def drop_database(self, name: str) -> None:
        with self.connect("postgres") as connection:
            connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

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
    try:
        lock = FileLock(work / "lock", timeout=0).acquire()
    except Timeout:
        raise Fatal(f"Another benchmark is using {work}.") from None
    with lock, ApacheKafka(work / "kafka", properties=properties) as kafka:
        try:
            with Postgres(work / "postgres", settings=POSTGRES_SETTINGS) as postgres:
                _use_lasting_data(postgres, work / "postgres")
                servers = Servers(work, kafka, postgres)
                yield servers
                servers.drop_database(DATABASE)
                postgres.stop()
        finally:
            kafka.stop()  # after a crash, the next start would read gigabytes of topics again


def _use_lasting_data(postgres: Postgres, folder: Path) -> None:
    """The server deletes its data when it ends, so it is given only a link to ours."""
    with psycopg.connect(postgres.url) as connection:
        scratch = Path(connection.execute("SHOW data_directory").fetchone()[0])
    postgres.stop()
    data, password = folder / "data", folder / "password"
    if data.exists():
        shutil.rmtree(scratch)
    else:
        password.touch(0o600)
        password.write_text(postgres.password)
        scratch.rename(data)
    scratch.symlink_to(data)
    postgres.password = password.read_text()
    postgres.start()

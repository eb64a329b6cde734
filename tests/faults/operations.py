"""What operators and accidents do to the servers and volumes."""

import shutil
import subprocess
from contextlib import contextmanager

import psutil
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource


@contextmanager
def frozen(process):
    """SIGSTOP for a worker or a server that this test started."""
    psutil.Process(process.pid).suspend()
    try:
        yield
    finally:
        psutil.Process(process.pid).resume()


@contextmanager
def down(server, *, cleanly=False):
    server.stop() if cleanly else server.crash()
    try:
        yield
    finally:
        server.start()


def back_up(database):
    return _client(database, "pg_dump", "--schema=rewards")


def restore(site, backup):
    """To a running worker this is a failover to a replica that had fallen behind."""
    with site.proxy.down(), site.reader.looking_away(restored=True):
        script = b"SET client_min_messages = warning; DROP SCHEMA rewards CASCADE;\n" + backup
        _client(site.database, "psql", "-X1", "--set=ON_ERROR_STOP=1", "--file=-", input=script)


def _client(database, program, *arguments, **options):
    command = [database.postgres.programs / program, *arguments, database.url]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def expire(kafka, ends):
    """Does what retention would to all before `{(topic, partition): offset}`."""
    admin = kafka.admin()
    partitions = [TopicPartition(*partition, end) for partition, end in ends.items()]
    for deleted in admin.delete_records(partitions).values():
        deleted.result()


def configure(kafka, topic, config):
    entries = [
        ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in config.items()
    ]
    resource = ConfigResource("topic", topic, incremental_configs=entries)
    admin = kafka.admin()
    admin.incremental_alter_configs([resource])[resource].result()


@contextmanager
def refusing_dlq(topics):
    configure(topics.kafka, topics.dlq, {"max.message.bytes": 20})
    try:
        yield
    finally:
        configure(topics.kafka, topics.dlq, {"max.message.bytes": 2**20})


def replace_directory(directory, copy):
    shutil.rmtree(directory)
    shutil.move(copy, directory)

"""The servers that the demo and these tests stand on."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg
import pytest

from dataflow.demo.apache_kafka import ApacheKafka
from dataflow.demo.postgres import Postgres
from dataflow.errors import Fatal
from tests.support.events import created
from tests.support.topics import Topics
from tests.support.waiting import wait_for

OWNER = """
import pathlib, sys
from dataflow.demo.postgres import Postgres
with Postgres(pathlib.Path(sys.argv[1])) as server:
    print(server.pid, flush=True)
    input()
"""


def hosts_listened_on(pid):
    connections = psutil.Process(pid).net_connections()
    return {each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_postgres_keeps_its_data_and_address_through_a_crash_and_a_stop(tmp_path):
    with Postgres(tmp_path) as server:
        with psycopg.connect(server.url) as connection:
            connection.execute("CREATE TABLE kept AS SELECT 'агент' AS word")

        for end in (server.crash, server.stop):
            end()
            with pytest.raises(psycopg.OperationalError):
                psycopg.connect(server.url)
            server.start()

        with psycopg.connect(server.url) as connection:
            query = (
                "SELECT length(word), current_setting('fsync'), inet_server_addr()::text FROM kept"
            )
            assert connection.execute(query).fetchall() == [(5, "on", "127.0.0.1/32")]
        assert "automatic recovery in progress" in server.log.read_text()
        pid = server.pid
    assert has_ended(pid)


def test_postgres_that_cannot_start_says_why(tmp_path):
    with pytest.raises(Fatal, match="no_such_setting"):
        Postgres(tmp_path, settings={"no_such_setting": "1"}).__enter__()


def test_postgres_ends_when_its_owner_is_killed(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, tmp_path], **pipes) as owner:
        pid = int(owner.stdout.readline())
        home = Path(psutil.Process(pid).cwd()).parent

        owner.send_signal(signal.SIGKILL)

        wait_for(lambda: has_ended(pid), "PostgreSQL to end")
    shutil.rmtree(home)


@pytest.mark.full_broker
def test_apache_kafka_keeps_its_messages_and_address_through_a_crash(tmp_path):
    with ApacheKafka(tmp_path, properties={"log.flush.interval.messages": "1"}) as server:
        with Topics(server) as topics:
            [origin] = topics.send(created())

            server.crash()
            server.start()

            [next_origin] = topics.send(topics.message(created(), partition=origin.partition))
            assert next_origin.offset == origin.offset + 1
        assert hosts_listened_on(server.pid) == {"127.0.0.1"}
        pid = server.pid
    assert has_ended(pid)

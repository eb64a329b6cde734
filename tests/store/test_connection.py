"""Our connections, whatever the server's version and the role's settings."""

import os
from datetime import UTC, datetime

import pytest

from dataflow.demo import conda
from dataflow.demo.postgres import Postgres
from dataflow.errors import Unavailable
from dataflow.settings import DatabaseSettings
from dataflow.store.connection import connect, session, snapshot
from dataflow.worker.retry import Database
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import wait_for


@pytest.fixture(scope="module", params=[14, 18])
def postgres(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        programs = conda.install(f"postgresql={request.param}") / "bin"
        patch.setenv("PATH", str(programs), prepend=os.pathsep)
        with Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as server:
            patch.undo()
            assert server.programs == programs
            server.version = request.param
            yield server


def settings_with(database, **defaults):
    """They are the defaults of a role of its own, so that the test's own queries are spared."""
    role, url = database.new_role()
    database.execute(f"GRANT CREATE ON DATABASE {database.name} TO {role}")
    for name, value in defaults.items():
        database.execute(f"ALTER ROLE {role} SET {name} = '{value}'")
    return DatabaseSettings(database_url=url)


def timeouts(database, length):
    newer = {"transaction_timeout": length} if database.postgres.version >= 17 else {}
    return {"statement_timeout": length, **newer}


def test_worker_and_commands_run_under_a_role_with_unusual_defaults(deployment):
    unusual = {"default_transaction_isolation": "serializable", "DateStyle": "German"}
    settings = settings_with(deployment.database, **unusual, **timeouts(deployment.database, "1s"))
    url, deal = settings.database_url.get_secret_value(), created()
    worker = deployment.start(database_url=url)

    with deployment.database.connect() as other, other.transaction():
        other.execute("LOCK rewards.agent_performance_facts IN SHARE MODE")
        deployment.topics.send(deal)
        outlasted = """SELECT count(*) FROM pg_stat_activity
                       WHERE wait_event_type = 'Lock' AND query_start < now() - interval '1.5s'"""
        worker.wait_for(lambda: deployment.database.value(outlasted), "a long transaction")
    deployment.wait_for_facts(deal)

    assert deployment.database.rows() == fold([deal])
    assert worker.logged("rewound") == []
    assert deployment.command("verify", database_url=url).returncode == 0


def test_timeouts_of_the_role_end_none_of_our_work(database):
    with session(settings_with(database, **timeouts(database, "300ms"))) as connection:
        connection.execute("SELECT pg_sleep(0.4)")
        with snapshot(connection):
            assert connection.execute("SELECT 1 FROM pg_sleep(0.4)").fetchall() == [(1,)]


def test_times_are_read_in_utc_whatever_the_role_prefers(database):
    with session(settings_with(database, DateStyle="German", TimeZone="Asia/Tokyo")) as connection:
        [(time,)] = connection.execute("SELECT timestamptz '2026-03-01 12:00Z'")

    assert time.isoformat() == datetime(2026, 3, 1, 12, tzinfo=UTC).isoformat()


def test_statement_with_no_answer_is_an_outage_and_ends_its_connection(database):
    connection = connect(settings_with(database), patience=0.3)

    with pytest.raises(Unavailable, match=r"no answer in 0\.3 s"):
        connection.execute("SELECT pg_sleep(5)")

    assert connection.closed


def test_connection_that_the_server_dropped_while_idle_is_no_outage(database, monkeypatch):
    monkeypatch.setattr("dataflow.worker.retry.patiently", lambda attempt, **_: attempt())
    pages = Database(settings_with(database, idle_session_timeout="300ms"))

    def backend():
        return pages.ask(lambda on: on.execute("SELECT pg_backend_pid()").fetchone()[0])

    first = backend()
    wait_for(lambda: not database.query("SELECT FROM pg_stat_get_activity(%s)", first), "its end")

    assert backend() != first

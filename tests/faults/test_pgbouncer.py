"""Everything through a real PgBouncer in transaction mode."""

import subprocess
import sys
from uuid import uuid4

import psycopg
import pytest

from tests.faults import catalogue
from tests.support.events import ABSENT, created
from tests.support.pgbouncer import PgBouncer
from tests.support.waiting import PATIENCE_SECONDS

SESSION = """SELECT pg_backend_pid(), array_agg(name || '=' || setting ORDER BY name)
             FROM pg_settings"""


def sessions(pooler, url):
    """The settings that another client of the pool finds in each of its sessions."""
    # Each keeps its transaction open, and so gets a session of its own.
    clients = [psycopg.connect(url, application_name="other") for _ in range(pooler.size)]
    found = dict(client.execute(SESSION).fetchone() for client in clients)
    for client in clients:
        client.rollback()
        client.close()
    return found


def test_worker_corrector_and_commands_leave_nothing_in_the_sessions_of_the_pool(deployment):
    database, topics, deal = deployment.database, deployment.topics, created(agent=uuid4())
    for setting in "statement_timeout = '7s'", "TimeZone = 'Asia/Tokyo'", "DateStyle = 'German'":
        database.execute(f"ALTER DATABASE {database.name} SET {setting}")
    topics.send(deal, topics.message(deal.paid(), AgentUserId=ABSENT))

    with PgBouncer(database.postgres, size=3) as pooler:
        url = pooler.url(database.url)
        before = sessions(pooler, url)

        def succeeds(*arguments):
            result = deployment.command(*arguments, database_url=url)
            assert result.returncode == 0, result.stderr

        succeeds("init")
        worker = deployment.start(database_url=url)
        succeeds("status", "--check")
        corrector = subprocess.run(
            [sys.executable, "-m", "bytewax.run", "dataflow.correction.flow"],
            env=deployment.environment(database_url=url, stop_at_end="true", metrics_address="off"),
            timeout=2 * PATIENCE_SECONDS,
        )
        assert corrector.returncode == 0
        succeeds("wait")
        assert database.value("SELECT count(*) FROM rewards.agent_performance_facts") == 2
        succeeds("show", str(deal.agent))
        succeeds("void", "--accrual", str(deal.accrual), "--reason", "a test", "--yes")
        succeeds("rebuild")
        succeeds("verify")
        worker.stop()
        succeeds("accept-gap")

        assert sessions(pooler, url) == before
        assert database.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0
    assert worker.logged("unavailable") == []
    assert database.value("SELECT sum(deals_won_count) FROM rewards.agent_performance") == 0


@pytest.mark.parametrize(
    "fault",
    [
        catalogue.second_deployment,
        catalogue.kill_mid_transaction,
        catalogue.commit_never_arrives,
        catalogue.frozen_writer_is_replaced,
    ],
)
def test_rows_stay_exact_behind_the_pooler(site, fault):
    with PgBouncer(site.postgres) as pooler:
        site.proxy.server_port = pooler.port
        site.start()

        fault(site)

        site.assert_exact()

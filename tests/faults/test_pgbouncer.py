"""Everything through a real PgBouncer in transaction mode."""

import subprocess
import sys
from uuid import uuid4

import psycopg
import pytest

from dataflow.correction.intake.drafts import CURRENCY
from tests.console.site import Visitor, launch
from tests.correction.office import Office
from tests.faults import catalogue
from tests.support.events import ABSENT, created
from tests.support.pgbouncer import PgBouncer
from tests.support.reference import fold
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


def test_console_signs_in_searches_and_decides_beside_a_running_corrector(deployment):
    office, database, token = Office(deployment), deployment.database, uuid4().hex
    (tokens := deployment.directory / "tokens").write_text(f"reviewer Ann {token}\n")
    deal, other = created(100, agent=uuid4()), created(7, agent=uuid4())
    office.record(deal)
    repairable = office.spoil(deal.paid(), AgentUserId=ABSENT)
    doubtful = office.spoil(other.but(currency="AAA"))

    with PgBouncer(database.postgres, size=3) as pooler:
        url = pooler.url(database.url)
        before = sessions(pooler, url)
        corrector = office.launch_corrector(database_url=url)
        console, address = launch(deployment, database_url=url, console_tokens=tokens)
        office.case(repairable, "applied")
        case = f"/cases/{office.case(doubtful).id}"
        indexed = "SELECT count(*) FROM rewards.agent_performance_message_ids WHERE message_id = %s"
        console.wait_for(lambda: database.value(indexed, str(deal.message_id)), "the index")

        with Visitor(address) as ann:
            assert ann.submit(ann.get("/sign-in"), token=token).url.path == "/"
            found = ann.get("/search", params={"q": str(deal.message_id)})
            assert (found.status_code, found.url.path) == (200, f"/accruals/{deal.accrual}")
            ann.submit(ann.submit(ann.get(case), action="edit", **{CURRENCY: "RUB"}))
            office.case(doubtful, "applied")
            agent = f"/agents/{deal.agent}"
            for page in (
                "/",
                agent,
                f"{agent}/facts.csv",
                "/cases",
                case,
                "/history",
                "/cases/rules",
            ):
                answer = ann.get(page)
                assert (answer.status_code, answer.url.path) == (200, page)
        corrector.stop()
        console.stop()

        assert sessions(pooler, url) == before
        assert database.value("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == 0
    assert database.rows() == fold([deal, deal.paid(), other])
    assert console.logged("console-error") + corrector.logged("unavailable") == []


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

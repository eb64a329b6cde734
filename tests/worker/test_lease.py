"""Who may write, and when the next may. A lease of an hour shows that nobody waited for its end."""

import json
import shutil
import signal

import psycopg
import pytest

from dataflow.errors import Stale
from dataflow.settings import DatabaseSettings
from dataflow.store import schema
from dataflow.worker.lease import Lease
from tests.support.events import created
from tests.support.reference import fold
from tests.support.steps import Steps
from tests.support.waiting import wait_for

HOUR = {"lease_seconds": 3600}


def mode(deployment):
    return json.loads(deployment.command("status", "--json").stdout)["mode"]


def test_standby_takes_over_at_a_clean_stop_and_goes_on_with_no_rebuild(deployment):
    deal, first = created(), deployment.start(**HOUR)
    deployment.record(deal)
    standby = deployment.launch(process="standby", **HOUR)
    assert f"(process {first.pid})" in standby.wait_for_log("standby")["message"]

    first.stop()
    deployment.record(deal.paid())

    assert standby.logged("started", rebuild=False)
    assert standby.logged("skipped-duplicate") == []
    assert deployment.database.rows() == fold([deal, deal.paid()])


def test_restart_after_a_kill_and_restart_in_place_wait_for_no_lease(deployment):
    deployment.start(**HOUR).kill()
    assert deployment.start(**HOUR).logged("standby") == []
    deployment.worker.stop()

    worker = deployment.start(recovery=False, **HOUR)
    assert deployment.command("rebuild").returncode == 0
    assert (len(worker.logged("started")), worker.logged("standby")) == (2, [])


def test_workers_with_one_directory_or_copies_of_it_do_not_evict_each_other(deployment):
    first = deployment.start(**HOUR)
    deployment.launch(**HOUR).wait_for_log("standby")
    deployment.worker.stop()

    deployment.recovery_directory("copy").mkdir()
    shutil.copy(deployment.recovery_directory() / "lease", deployment.recovery_directory("copy"))
    deployment.start(process="copy", **HOUR)

    first.wait_for_log("standby")
    assert deployment.database.value("SELECT count(*) FROM rewards.agent_performance_runs") == 2


def test_status_tells_a_frozen_or_dead_worker_from_a_live_and_a_stopped_one(deployment):
    worker = deployment.start(lease_seconds=2)

    for sent, expected in [
        (signal.SIGSTOP, "unresponsive"),
        (signal.SIGCONT, "live"),
        (signal.SIGKILL, "unresponsive"),
    ]:
        worker.signal(sent)
        wait_for(lambda wanted=expected: mode(deployment) == wanted, expected)

    deployment.run()
    assert mode(deployment) == "stopped"


def test_writer_commits_nothing_once_its_lease_has_been_taken(database):
    steps = Steps(database, [created()])
    steps.drain()
    database.execute("UPDATE rewards.agent_performance_lease SET expires_at = now()")
    assert Lease(steps.run.settings, is_working=lambda: False).try_to_take() is None

    with pytest.raises(Stale):
        steps.commit(steps.read(1))

    assert database.facts() == []


def test_lease_of_a_worker_that_has_stalled_expires(database):
    settings, working = DatabaseSettings(database_url=database.url, lease_seconds=1), [True]
    stalling, standby = Lease(settings, is_working=lambda: bool(working)), Lease(settings)
    assert stalling.try_to_take() is None

    working.clear()

    wait_for(lambda: standby.try_to_take() is None, "the lease")
    standby.close()


def test_schema_is_not_migrated_under_a_worker_of_the_release_without_a_lease(deployment):
    database = deployment.database
    first_revision = schema.printable_sql().partition("-- Running upgrade 0001")[0]
    database.execute(f"{first_revision} COMMIT")

    with psycopg.connect(database.url, autocommit=True, application_name="old") as old:
        old.execute("SELECT pg_advisory_lock(hashtextextended('rewards.agent_performance', 0))")
        worker = deployment.launch()
        assert "old (backend" in worker.wait_for_log("standby")["message"]
        assert "Stop the worker first" in deployment.command("init").stderr
        assert database.value("TABLE rewards.agent_performance_migrations") == "0001"

    worker.wait_for_log("live")

"""Others at work in the same places: a second deployment, another service, an open transaction."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import psycopg

from tests.faults import catalogue, operations
from tests.faults.site import probe
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import PATIENCE_SECONDS

RUNS = "SELECT count(*) FROM rewards.agent_performance_runs"


def stand_by(site):
    rival = site.deployment.launch(process="rival", **site.settings)
    return rival, rival.wait_for_log("standby")["message"]


def test_second_deployment_says_why_it_waits_and_takes_over_when_the_first_dies(site):
    site.start()
    rival, why = stand_by(site)
    assert "holds the lease" in why
    assert (probe(rival, "/healthz"), probe(rival, "/readyz")) == ((200, "ok"), (503, "standby"))

    site.kill()
    rival.wait_for_log("live")
    site.relaunch()
    site.lead.wait_for_log("standby")
    site.processes = [rival]

    site.assert_exact()
    assert site.database.value(RUNS) == 2


def test_writer_that_was_overtaken_while_frozen_writes_nothing_and_stands_by(site):
    site.start()
    first, (rival, _) = site.lead, stand_by(site)

    with operations.frozen(first):
        site.proxy.cut()
        site.processes = [rival]
        site.await_flow()

    first.wait_for_log("standby")
    site.assert_exact()
    assert site.database.value(RUNS) == 2


def test_columns_and_version_bumps_of_another_service_survive(site):
    site.traffic.send(1000)
    site.start()
    site.database.execute(
        """ALTER TABLE rewards.agent_performance ADD bumps int NOT NULL DEFAULT 0,
                                                 ADD writes bigint;
           UPDATE rewards.agent_performance SET writes = version;
           CREATE FUNCTION count_write() RETURNS trigger LANGUAGE plpgsql
               AS 'BEGIN NEW.writes = OLD.writes + 1; RETURN NEW; END';
           CREATE TRIGGER counts BEFORE UPDATE ON rewards.agent_performance
               FOR EACH ROW EXECUTE FUNCTION count_write()"""
    )
    keys, done = sorted(site.database.rows(), reverse=True), Event()

    def other_service():
        rounds = 0
        while not done.wait(0.02):
            with (
                suppress(psycopg.errors.DeadlockDetected),
                site.database.connect() as connection,
            ):
                with connection.transaction():
                    connection.cursor().executemany(
                        """UPDATE rewards.agent_performance
                           SET version = version + 1, bumps = bumps + 1, membership_status = 'Left'
                           WHERE (agent_user_id, tenant_id) = (%s, %s)""",
                        keys,
                    )
                rounds += 1
        return rounds

    with ThreadPoolExecutor(1) as thread:
        bumping = thread.submit(other_service)
        try:
            site.traffic.send(500)
            site.await_flow()
            catalogue.rebuild_command(site)
            site.await_flow()
        finally:
            done.set()

    site.assert_exact()
    assert bumping.result() > 0
    for row in map(site.database.columns, keys):
        assert (row.bumps, row.membership_status) == (bumping.result(), "Left")
        assert row.version == row.writes


def test_open_transaction_is_no_backlog_and_counts_only_once_committed(deployment):
    topics, before, inside = deployment.topics, created(1), created(20)
    topics.send(topics.message(before, partition=0))
    producer = topics.producer(
        {"transactional.id": topics.group, "transaction.timeout.ms": 600_000}
    )
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(**topics.message(inside, partition=0)._asdict())
    producer.flush()

    deployment.run()
    worker = deployment.start()
    assert deployment.database.rows() == fold([before])
    assert worker.metric("rewards_agent_performance_lag_seconds") == 0

    producer.commit_transaction(PATIENCE_SECONDS)
    deployment.wait_for_facts(inside)
    assert deployment.database.rows() == fold([before, inside])

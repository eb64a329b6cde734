"""Lag is the age of the oldest message that readers can't see yet, whatever is down."""

from time import time

from dataflow.demo.postgres import Postgres
from tests.support.database import Database
from tests.support.deployment import Deployment
from tests.support.events import created

LAG = "rewards_agent_performance_lag_seconds"
HOUR = 3600
# Longer than a worker's longest pause between two attempts.
RECOVERY_SECONDS = 120


def send_aged(topics, seconds, *events):
    """Returns the time that the events bear."""
    sent_at = int(time() - seconds)
    topics.send(*events, timestamp=sent_at * 1000)
    return sent_at


def assert_lag_follows(worker, sent_at):
    """It reaches the message's age, goes on growing with it, and never passes it."""
    for _ in range(2):
        age = time() - sent_at
        worker.wait_for(lambda age=age: worker.metric(LAG) >= age, f"a lag of {age}")
        assert worker.metric(LAG) <= time() - sent_at


def await_no_lag(worker):
    worker.wait_for(lambda: worker.metric(LAG) == 0, "a lag of 0", RECOVERY_SECONDS)


def test_lag_is_true_while_postgres_is_down(topics, tmp_path, tmp_path_factory):
    with (
        Postgres(tmp_path_factory.mktemp("postgres"), fsync=False) as postgres,
        Database(postgres) as database,
        Deployment(database, topics, tmp_path) as deployment,
    ):
        worker = deployment.start()
        postgres.stop()
        worker.wait_for_log("unavailable", times=3, dependency="postgres")
        assert worker.metric(LAG) == 0  # nothing is waiting

        sent_at = send_aged(topics, HOUR, created())
        topics.send(created())
        assert_lag_follows(worker, sent_at)

        postgres.start()
        await_no_lag(worker)
        assert len(database.facts()) == 2


def test_lag_is_the_time_since_the_last_look_while_kafka_is_down(deployment, kafka):
    began = time()
    worker = deployment.start()
    deployment.feed(created())
    kafka.crash()
    try:
        worker.wait_for_log("unavailable", dependency="kafka")
        outage = time()
        for least in 10, 15:
            worker.wait_for(lambda least=least: worker.metric(LAG) >= least, f"a lag of {least}")
            assert time() - outage <= worker.metric(LAG) <= time() - began
    finally:
        kafka.start()
    await_no_lag(worker)


def test_in_a_rebuild_only_new_events_are_lag_and_only_process_0_reports_it(deployment):
    topics, database = deployment.topics, deployment.database
    send_aged(topics, 24 * HOUR, *(created() for _ in range(100)))
    deployment.run()
    deployment.wipe()

    # The rebuild can't finish while it has a row to mend and can't write it.
    database.execute("UPDATE rewards.agent_performance SET deals_won_count = 0")
    with database.connect() as other, other.transaction():
        other.execute("SELECT FROM rewards.agent_performance FOR UPDATE")
        sent_at = send_aged(topics, HOUR, created())
        lead, peer = deployment.launch_cluster(2)
        lead.wait_for_log("started", rebuild=True)
        lead.wait_for(lambda: lead.metric("rewards_perf_syncing") == 1, "the sync to begin")
        assert_lag_follows(lead, sent_at)
        assert lead.metric("rewards_perf_live") == peer.metric(LAG) == 0

    await_no_lag(lead)
    assert len(database.facts()) == 101

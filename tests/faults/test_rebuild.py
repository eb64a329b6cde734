"""Starting over, by command or by wiping, and mending a table that someone has spoilt."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.faults import operations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import wait_for

SPOIL_THREE = """
    WITH chosen AS (
        SELECT agent_user_id, row_number() OVER () AS number FROM rewards.agent_performance LIMIT 3
    ), deleted AS (
        DELETE FROM rewards.agent_performance
        WHERE agent_user_id IN (SELECT agent_user_id FROM chosen WHERE number = 1)
    )
    UPDATE rewards.agent_performance SET deals_won_count = deals_won_count + 7
    WHERE agent_user_id IN (SELECT agent_user_id FROM chosen WHERE number > 1)"""


def settled(site, *shape, **settings):
    site.traffic.send(500)
    site.start(*shape, **settings)
    site.settle()


def by_command(site):
    pids = [process.pid for process in site.processes]
    result = site.deployment.command("rebuild")
    assert (result.returncode, result.stdout) == (0, "Rebuilt. Rows changed: 0.\n"), result
    assert [process.pid for process in site.processes] == pids


def by_wiping(site):
    site.stop()
    site.deployment.wipe(0)
    site.relaunch()


@pytest.mark.parametrize(("rebuild", "processes"), [(by_command, 1), (by_wiping, 2)])
def test_rebuild_of_a_right_table_writes_no_row_and_no_dead_letter(site, rebuild, processes):
    settled(site, processes)
    run, image, letters = site.run().id, site.database.image(), site.topics.dead_letters()

    rebuild(site)

    site.wait_for(lambda: site.run().id != run and site.run().caught_up_at, "the replay")
    site.settle()
    assert site.run().rebuild
    read = sum(process.metric("rewards_perf_consumed_total") for process in site.processes)
    assert read == sum(site.topics.ends().values())
    assert site.database.image() == image
    assert len(site.topics.dead_letters()) == len(letters) > 0
    site.assert_exact()


def test_rebuild_shows_its_progress_and_reports_the_rows_that_it_mended(site):
    settled(site, drift_check_seconds=3600)

    with site.reader.looking_away():
        site.database.execute(SPOIL_THREE)
        result = site.deployment.command("rebuild")

    assert (result.returncode, result.stdout) == (0, "Rebuilt. Rows changed: 3.\n")
    sync, replay = result.stderr.splitlines()
    for line, stage in (sync, "Folding the ledger"), (replay, "Reading the topics"):
        assert line.startswith(stage)
        assert line.split()[-2:] == ["100%", "0:00:00"]
    site.assert_exact()


def test_rebuild_with_no_worker_running_is_done_by_the_next_one(deployment):
    assert deployment.command("init").returncode == 0
    assert "nothing to rebuild" in deployment.command("rebuild").stderr
    deal = created()
    deployment.topics.send(deal)
    deployment.run()
    deployment.database.execute("TRUNCATE rewards.agent_performance")

    result = deployment.command("rebuild")

    assert result.returncode == 0
    assert "No worker is running" in result.stdout
    assert deployment.run().logged("started", rebuild=True)
    assert deployment.database.rows() == fold([deal])
    assert deployment.run().logged("started", rebuild=False)


def test_idle_worker_renews_its_lease_again_after_postgres_restarts(site):
    settled(site, drift_check_seconds=3600)

    with operations.down(site.postgres):
        site.lead.wait_for_log("unavailable")

    expiry = "SELECT expires_at FROM rewards.agent_performance_lease"
    before = site.database.value(expiry)
    wait_for(lambda: site.database.value(expiry) > before, "the lease to be renewed")
    by_command(site)


def test_edits_under_a_running_worker_are_mended_and_counted_as_drift(site):
    settled(site, 2, drift_check_seconds=1)
    rows = len(site.database.rows())

    for statement, spoilt in (SPOIL_THREE, 3), ("TRUNCATE rewards.agent_performance", rows):
        with site.reader.looking_away(), site.lead.counting("rewards_perf_drift_total", by=spoilt):
            site.database.execute(statement)

    site.assert_exact()


def test_wipe_loses_nothing_that_compaction_has_dropped(deployment):
    topics, deal = deployment.topics, created()
    events = [deal, deal.paid(), deal.cancelled()]
    _, paid, _ = topics.send(*events)
    worker = deployment.start()
    compacting = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}
    operations.configure(topics.kafka, topics.status, compacting)

    def payment_is_gone():
        deployment.feed(events[-1])  # Only a later message closes a segment.
        config = {"bootstrap.servers": topics.kafka.brokers, "group.id": "nobody"}
        with closing(Consumer(config)) as consumer:
            consumer.assign([TopicPartition(*paid)])
            return wait_for(lambda: consumer.poll(1), "a message").offset() > paid.offset

    wait_for(payment_is_gone, "compaction")
    worker.stop()
    deployment.wipe()
    deployment.database.execute("TRUNCATE rewards.agent_performance")
    deployment.run()

    assert deployment.database.rows() == fold(events)


def test_dropped_table_stops_us_instead_of_restarting_for_ever(deployment):
    worker = deployment.start()

    deployment.database.execute("DROP TABLE rewards.agent_performance_positions CASCADE")
    deployment.topics.send(created())

    assert 'agent_performance_positions" does not exist' in worker.refusal()

"""kill -9 before there is anything to resume from, and SIGTERM at good and bad moments."""

import signal

import pytest

from tests.faults import catalogue, operations
from tests.faults.site import probe


@pytest.mark.parametrize(
    ("statement", "commits"),
    [(b"CREATE TABLE", False), (catalogue.NEW_RUN, True), (catalogue.NEW_FACTS, True)],
    ids=["migrating", "before its recovery state exists", "in its first epoch"],
)
def test_first_start_may_be_killed(site, statement, commits):
    site.traffic.send(200)

    catalogue.kill_lead_at(site, statement, commits=commits, then=site.launch)

    site.assert_exact()


@pytest.mark.parametrize("signalled", [0, 2])
def test_sigterm_to_one_process_stops_the_cluster_with_a_final_snapshot(site, signalled):
    site.start(3)

    site.processes[signalled].stop()

    assert [process.wait() for process in site.processes] == [0, 0, 0]
    site.start(1)
    assert (site.run().rebuild, site.run().facts_to_sync) == (False, None)
    site.assert_exact()


@pytest.mark.parametrize("outage", ["down", "hanging"])
def test_sigterm_without_postgres_gives_up_its_snapshot_and_says_so(site, outage):
    site.start(stop_seconds=3, database_timeout_seconds=600)

    with getattr(site.proxy, outage)():
        site.wait_for(lambda: site.lead.metric("rewards_agent_performance_lag_seconds"), "lag")
        site.lead.wait_for_log("unavailable", dependency="postgres")
        site.lead.signal(signal.SIGTERM)
        assert site.lead.wait() == 1

    assert site.lead.logged("no-final-snapshot", waiting_for=["postgres"])
    site.relaunch()
    site.assert_exact()


def test_sigterm_without_kafka_still_ends_the_process(site):
    site.start(stop_seconds=5)

    with operations.frozen(site.kafka):
        site.lead.wait_for_log("unavailable", dependency="kafka")
        site.lead.signal(signal.SIGTERM)
        # It depends on whether a dead letter was on its way.
        last_word = {0: "stopped", 1: "no-final-snapshot"}[site.lead.wait()]

    assert site.lead.logged(last_word)
    site.relaunch()
    site.assert_exact()


def test_sigterm_before_the_flow_begins_is_a_clean_stop(site):
    with site.proxy.down():
        site.launch()
        site.lead.wait_for_log("unavailable", dependency="postgres")
        site.stop()

    site.launch(2)
    site.processes[1].kill()
    site.lead.wait_for_log("started")
    assert probe(site.lead, "/readyz") == (503, "starting")
    site.lead.stop()

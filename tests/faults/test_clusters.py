"""Several workers, several processes, and changing their number."""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.faults import catalogue, operations
from tests.faults.site import probe


def test_rescaling_reads_neither_the_ledger_nor_the_topics_again(site):
    site.start(1, 2)

    for processes in 1, 3, 2:
        site.stop()
        site.traffic.send(300)
        site.start(processes)
        assert (site.run().rebuild, site.run().facts_to_sync) == (False, None)

    site.assert_exact()


def test_survivors_wait_for_a_killed_process_and_go_on_when_it_is_back(site):
    site.start(3)

    for number, victim in enumerate(site.processes.copy()):
        survivors = [process for process in site.processes if process is not victim]
        victim.kill()
        for survivor in survivors:
            survivor.wait_for(
                lambda survivor=survivor: probe(survivor, "/readyz") == (503, "starting"),
                f"a restart without process {number}",
            )
        site.relaunch()
        site.await_flow()

    site.assert_exact()


def test_cluster_forms_although_a_process_is_killed_while_it_is_forming(site):
    site.start(3)
    lead, second, third = site.processes

    second.kill()
    lead.wait_for_log("started", times=2)
    third.wait_for(lambda: "connecting to worker 1" in since_restart(third), "it to reach the lead")
    lead.kill()
    site.relaunch()

    site.assert_exact()


def test_process_that_is_killed_during_sync_costs_no_rebuild(site):
    site.start(2)
    site.await_snapshot()
    site.processes[1].kill()
    site.lead.wait_for_log("started", times=2)

    with site.database.connect() as other, other.transaction():
        other.execute("LOCK rewards.agent_performance_facts")
        site.relaunch()
        site.wait_for(lambda: catalogue.worker_waits_for_a_lock(site), "sync to begin")
        site.processes[1].kill()

    assert site.lead.wait_for_log("started", times=3)["rebuild"] is False
    site.relaunch()
    site.assert_exact()


def test_cluster_rebuilds_when_bytewax_cannot_load_its_state(site):
    site.start(2)
    site.await_snapshot()
    site.stop()
    with closing(sqlite3.connect(site.deployment.recovery_directory() / "part-0.sqlite3")) as state:
        assert state.execute("UPDATE snaps SET ser_change = x'00'").rowcount
        state.commit()

    site.launch(2)

    site.assert_exact()
    assert site.run().rebuild


def since_restart(process):
    return process.output().partition('"restarting"')[2]


@pytest.mark.parametrize("number", [0, 1])
def test_frozen_process_fails_the_liveness_check_of_its_peer(site, number):
    site.start(2, stall_seconds=4)
    peer = site.processes[1 - number]

    with operations.frozen(site.processes[number]):
        site.wait_for(lambda: probe(peer, "/healthz") == (503, "stalled"), "a stall")
        assert probe(peer, "/readyz") == (503, "stalled")

    site.assert_exact()
    site.wait_for(lambda: probe(peer, "/healthz") == (200, "ok"), "the stall to end")


def test_sigterm_ends_a_process_whose_peer_is_frozen(site):
    site.start(2, stop_seconds=2)

    with operations.frozen(site.processes[1]):
        site.lead.signal(signal.SIGTERM)
        assert site.lead.wait() == 1
        assert site.lead.logged("no-final-snapshot")
    site.kill()

    site.relaunch()
    site.assert_exact()

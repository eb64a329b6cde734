"""A dependency is away: the worker says so, stays alive, isn't ready, and comes back by itself."""

import random
from contextlib import suppress

import pytest

from dataflow.errors import Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import KafkaSettings
from dataflow.worker.retry import BACKOFF
from tests.faults import catalogue, operations
from tests.faults.site import probe
from tests.support.events import created
from tests.support.topics import Message
from tests.support.waiting import wait_for

CONSUMED = "rewards_perf_consumed_total"


def assert_alive_and_waiting(site, dependency):
    def all_say_so():
        answers = [probe(process, "/readyz") for process in site.processes]
        return all(each and each[0] == 503 and dependency in each[1] for each in answers)

    site.wait_for(all_say_so, f"/readyz to name {dependency}")
    assert {probe(process, "/healthz") for process in site.processes} == {(200, "ok")}


def test_pauses_double_from_a_second_to_a_minute():
    class Attempt(int):
        attempt_number = property(int)

    assert [BACKOFF(Attempt(number)) for number in range(1, 9)] == [1, 2, 4, 8, 16, 32, 60, 60]
    assert BACKOFF(Attempt(100_000)) == 60


def test_start_waits_for_kafka_and_then_for_postgres(site):
    with site.proxy.down():
        with operations.down(site.kafka):
            site.launch()
            assert_alive_and_waiting(site, "kafka")
        site.lead.wait_for_log("unavailable", dependency="postgres")
        assert_alive_and_waiting(site, "postgres")

    site.lead.wait_for_log("recovered", dependency="postgres")
    site.assert_exact()


@pytest.mark.parametrize("processes", [1, 2])
def test_outage_longer_than_the_stall_limit_is_no_reason_to_restart(site, processes):
    site.start(processes, stall_seconds=4)
    run = site.run().id

    with site.proxy.down():
        site.lead.wait_for_log("unavailable", dependency="postgres", retry_in_seconds=8)
        assert_alive_and_waiting(site, "postgres")

    site.assert_exact()
    pauses = {line["retry_in_seconds"] for line in site.lead.logged("unavailable")}
    assert sorted(pauses)[:4] == [1, 2, 4, 8]
    assert site.lead.logged("recovered", dependency="postgres")
    assert site.lead.metric("rewards_perf_retries_total", dependency="postgres") >= 4
    assert site.run().id == run


def test_peer_of_a_process_that_the_dlq_holds_up_is_alive_too(site):
    site.start(2, stall_seconds=6)

    with operations.refusing_dlq(site.topics):
        site.wait_for(
            lambda: any(each.logged("unavailable", retry_in_seconds=8) for each in site.processes),
            "a long outage",
        )
        assert_alive_and_waiting(site, "dlq")

    site.assert_exact()


@pytest.mark.parametrize("shape", [(1, 2), (2, 1)], ids=["two workers", "two processes"])
def test_backlog_stays_out_of_memory_and_is_not_blamed_on_kafka(site, shape):
    site.start(*shape)

    def consumed():
        return sum(process.metric(CONSUMED) for process in site.processes)

    with site.proxy.down():
        site.lead.wait_for_log("unavailable", retry_in_seconds=2)
        before = consumed()
        site.traffic.send(5_000)
        site.traffic.finish()
        site.lead.wait_for_log("unavailable", retry_in_seconds=8)
        assert consumed() == before
        assert site.lead.logged("unavailable", cause="no answer to a fetch") == []

    site.assert_exact()


@pytest.mark.parametrize("commits", [True, False], ids=["it was made", "it wasn't"])
def test_commit_in_doubt_is_settled_in_place_and_counted_once(site, commits):
    site.start()
    run = site.run().id

    catalogue.await_trap(site, catalogue.NEW_FACTS, commits=commits)

    site.assert_exact()
    assert site.run().id == run
    assert site.lead.metric("rewards_perf_applied_total") == len(site.database.facts())


def test_worker_leaves_a_server_that_was_demoted_to_read_only(site):
    site.start()
    database = site.database.name

    # Sessions keep this setting, as they would keep their way to the old primary.
    with site.database.connect() as admin:
        admin.execute(f"ALTER DATABASE {database} SET default_transaction_read_only = on")
        site.proxy.cut()
        site.wait_for(lambda: "ReadOnly" in site.lead.output(), "a write to be refused")
        admin.execute(f"ALTER DATABASE {database} RESET default_transaction_read_only")

    site.assert_exact()


def test_dead_letters_that_only_fit_the_dlq_one_by_one_all_arrive_whole(site):
    site.kafka.create_topics(site.topics.dlq, config={"max.message.bytes": "30000"})
    values = [random.Random(seed).randbytes(20_000) for seed in range(40)]
    origins = site.topics.send(*(Message(site.topics.created, value) for value in values))

    site.start()

    site.assert_exact()
    letters = {letter.origin: letter.value for letter in site.topics.dead_letters()}
    assert [letters[origin] for origin in origins] == values


def test_dead_letter_waits_for_a_deleted_dlq_to_be_made_again(deployment):
    topics, admin = deployment.topics, deployment.topics.kafka.admin()
    worker = deployment.start()
    admin.delete_topics([topics.dlq])[topics.dlq].result()
    worker.wait_for(lambda: topics.dlq not in topics.names(), "the DLQ to go")

    [origin] = topics.send(created(-1))
    worker.wait_for_log("unavailable", dependency="dlq")
    topics.kafka.create_topics(topics.dlq)

    worker.wait_for_log("recovered", dependency="dlq")
    assert [letter.origin for letter in topics.dead_letters()] == [origin]


def test_offsets_can_be_asked_for_again_after_the_broker_has_restarted(kafka):
    """Its partitions then have new leader epochs, and it refuses a client that names the old."""
    kafka.create_topics("restarted")
    settings, keys = KafkaSettings(kafka_brokers=kafka.brokers), [("restarted", 0)]

    def answers(cluster):
        with suppress(Unavailable):
            return cluster.ends(keys) == {keys[0]: 0}

    old = Cluster(settings)
    wait_for(lambda: answers(old), "the topic")
    with operations.down(kafka, cleanly=True):
        pass
    wait_for(lambda: answers(Cluster(settings)), "the broker")

    assert any(answers(old) for _ in range(5))

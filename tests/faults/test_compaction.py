"""Compaction removes messages from the middle of a log. Markers and aborts leave holes too."""

from contextlib import closing

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.faults import operations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import PATIENCE_SECONDS, wait_for

EAGERLY = {"cleanup.policy": "compact", "segment.ms": 1, "min.cleanable.dirty.ratio": 0}


def send(topics, *events):
    for event in events:
        topics.send(topics.message(event, partition=0))


def first_offset(topics, offset):
    config = {"bootstrap.servers": topics.kafka.brokers, "group.id": "nobody"}
    with closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
        consumer.assign([TopicPartition(topics.status, 0, offset)])
        return consumer.poll(PATIENCE_SECONDS).offset()


def compact_away(topics, offset, filler):
    """Only a closed segment is compacted, so `filler` is sent until that has happened."""
    operations.configure(topics.kafka, topics.status, EAGERLY)

    def is_gone():
        send(topics, filler)
        return first_offset(topics, offset) > offset

    wait_for(is_gone, "compaction")


@pytest.mark.parametrize("policy_now", ["compact", "delete"])
def test_payment_compacted_before_a_first_start_stops_us_until_accepted(deployment, policy_now):
    topics, deal, other = deployment.topics, created(100), created(5).paid()
    send(topics, deal.paid(), deal.cancelled())
    compact_away(topics, 0, other)
    operations.configure(
        topics.kafka, topics.status, {"cleanup.policy": policy_now, "min.compaction.lag.ms": 10**9}
    )

    message = deployment.launch().refusal()
    assert f"{topics.status} partition 0, among offsets 0 to 0" in message
    assert "agent-performance accept-gap" in message

    assert "Compacted unread" in deployment.command("accept-gap", "--yes").stdout
    deployment.run()
    deployment.wipe()
    deployment.run()
    assert deployment.database.rows() == fold([deal.cancelled(), other])
    assert deployment.database.query("SELECT first_offset FROM rewards.agent_performance_gaps") == [
        (0,)
    ]


def test_payment_compacted_under_a_running_worker_stops_it(deployment):
    topics, worker, deal, other = deployment.topics, deployment.start(), created(), created().paid()

    with operations.frozen(worker):
        send(topics, *[other] * 20)  # A fetch that was already waiting gets the first of these.
        send(topics, deal.paid(), deal.cancelled())
        compact_away(topics, 20, other)

    assert f"{topics.status} partition 0" in worker.refusal()


def test_compaction_of_what_we_have_read_is_no_gap_even_in_a_rebuild(deployment):
    topics, deal = deployment.topics, created(100)
    send(topics, deal, deal.paid())
    deployment.run()
    send(topics, deal.cancelled())
    worker = deployment.start()
    operations.configure(topics.kafka, topics.status, {"segment.ms": 1})
    fillers = [created(1).paid() for _ in range(3)]
    send(topics, *fillers)
    deployment.settle()
    worker.stop()
    operations.configure(topics.kafka, topics.status, EAGERLY)
    wait_for(lambda: first_offset(topics, 0) > 0, "compaction")

    deployment.wipe()
    worker = deployment.run()

    assert worker.logged("topic-compacted", topic=topics.status)
    assert deployment.database.rows() == fold([deal, deal.paid(), deal.cancelled(), *fillers])


def test_markers_and_aborted_batches_in_a_compacted_topic_are_no_gap(deployment):
    topics, events = deployment.topics, [created(n).paid() for n in range(1, 31)]
    operations.configure(topics.kafka, topics.status, {"cleanup.policy": "compact"})
    producer = topics.producer({"transactional.id": topics.group})
    producer.init_transactions(PATIENCE_SECONDS)
    for number, event in enumerate(events):
        producer.begin_transaction()
        producer.produce(**topics.message(event, partition=0)._asdict())
        producer.flush()
        (producer.abort_transaction if number % 3 else producer.commit_transaction)(
            PATIENCE_SECONDS
        )
    wait_for(lambda: topics.ends() == {(topics.status, 0): 60}, "the markers")

    assert deployment.command("init").returncode == 0
    assert "There is no gap" in deployment.command("accept-gap", "--yes").stdout
    deployment.run()

    assert deployment.database.rows() == fold(events[::3])

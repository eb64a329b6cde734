"""Kafka has dropped events that the database doesn't have."""

from confluent_kafka import KafkaException

from tests.faults import operations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import PATIENCE_SECONDS, wait_for


def send(topics, *events):
    topics.send(*(topics.message(event, partition=1) for event in events))


def expire(topics, before):
    operations.expire(topics.kafka, {(topics.created, 1): before})


def test_gap_on_a_first_start_stops_us_until_it_is_accepted(deployment):
    topics, kept = deployment.topics, created(300)
    send(topics, created(1), created(20), kept)
    expire(topics, before=2)
    gap = f"{topics.created} partition 1, offsets 0 to 1"

    message = deployment.launch().refusal()
    assert gap in message
    assert "agent-performance accept-gap" in message
    assert deployment.database.rows() == {}

    result = deployment.command("accept-gap", "--yes")
    assert result.returncode == 0
    assert gap in result.stdout
    deployment.run()
    deployment.wipe()
    deployment.run()

    assert deployment.database.rows() == fold([kept])
    assert deployment.database.query(
        "SELECT partition, first_offset, last_offset FROM rewards.agent_performance_gaps"
    ) == [(1, 0, 1)]


def test_gap_that_opens_under_a_running_worker_stops_it(deployment):
    topics, worker, counted = deployment.topics, deployment.start(), created()
    send(topics, counted)
    deployment.settle()
    image = deployment.database.image()

    with operations.frozen(worker):
        for _ in range(20):  # A fetch that was already waiting gets the first of these.
            send(topics, counted)
        send(topics, created(), created())
        expire(topics, before=23)

    message = worker.refusal()
    assert f"{topics.created} partition 1" in message
    assert "to 22" in message
    assert deployment.database.image() == image


def test_restored_database_stops_at_the_interval_that_kafka_has_dropped(site):
    site.start()
    site.settle()
    site.stop()
    position = site.database.positions().get((site.topics.created, 1), 0)
    backup, rows = operations.back_up(site.database), site.database.rows()
    send(site.topics, created(), created())
    site.relaunch()
    site.await_snapshot()
    expire(site.topics, before=position + 2)

    operations.restore(site, backup)

    assert f"partition 1, offsets {position} to {position + 1}" in site.lead.refusal()
    assert site.database.rows() == rows


def test_topic_made_again_under_a_running_worker_loses_nothing_even_after_a_wipe(deployment):
    topics, admin = deployment.topics, deployment.topics.kafka.admin()
    old, new = [created(1), created(2)], [created(10), created(20), created(30)]
    worker = deployment.start()
    send(topics, *old)
    deployment.settle()

    def made_again():
        try:
            topics.kafka.create_topics(topics.created)
        except KafkaException:
            return False
        return True

    with operations.frozen(worker):
        admin.delete_topics([topics.created])[topics.created].result()
        wait_for(made_again, "the topic to be made again")
        producer = topics.producer()  # The old one remembers the old topic.
        for event in new:
            producer.produce(**topics.message(event, partition=1)._asdict())
        assert producer.flush(PATIENCE_SECONDS) == 0

    deployment.wait_for_facts(*new)
    worker.stop()
    deployment.wipe()
    deployment.run()
    assert deployment.database.rows() == fold(old + new)

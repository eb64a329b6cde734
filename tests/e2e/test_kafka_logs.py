"""A Kafka log is no plain list: it has markers, aborted batches and a moving start."""

from pathlib import Path
from uuid import uuid4

import pytest
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions

from dataflow.store import migrations
from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import PATIENCE_SECONDS, wait_for

pytestmark = pytest.mark.full_broker


def send_to_partition(topics, partition, *events):
    return topics.send(*(topics.message(event, partition=partition) for event in events))


def expire(topics, before):
    """Does to partition 0 of the created topic what retention would."""
    admin = topics.kafka.admin()
    for deleted in admin.delete_records([TopicPartition(topics.created, 0, before)]).values():
        deleted.result()


def test_aborted_events_never_count_and_a_marker_at_the_end_is_no_lag(deployment):
    topics = deployment.topics
    committed, aborted, only_aborted = created(1), created(20), created(300).paid()
    producer = topics.producer({"transactional.id": topics.group})
    producer.init_transactions(PATIENCE_SECONDS)
    for events, finish in [
        ([committed], producer.commit_transaction),
        ([aborted, only_aborted], producer.abort_transaction),
    ]:
        producer.begin_transaction()
        for event in events:
            producer.produce(**topics.message(event, partition=0)._asdict())
        producer.flush()
        finish(PATIENCE_SECONDS)
    ends = {(topics.created, 0): 4, (topics.status, 0): 2}
    wait_for(lambda: topics.ends() == ends, "the transactions' markers")

    worker = deployment.start()

    worker.wait_for(lambda: topics.group_offsets() == ends, "the group to pass the markers")
    worker.wait_for(lambda: worker.metric("rewards_agent_performance_lag_seconds") == 0, "no lag")
    assert deployment.database.rows() == fold([committed])


def test_events_that_expired_unread_stop_us_instead_of_being_skipped(deployment):
    topics = deployment.topics
    send_to_partition(topics, 0, created())
    deployment.run()
    before = deployment.database.image()
    send_to_partition(topics, 0, created(), created(), created())
    expire(topics, before=3)

    message = deployment.launch(stop_at_end="true").refusal()

    assert topics.created in message
    assert deployment.database.image() == before


def test_wipe_loses_nothing_that_kafka_has_since_dropped(deployment):
    topics = deployment.topics
    old, new = [created(1), created(20)], created(300)
    send_to_partition(topics, 0, *old)
    deployment.run()
    expire(topics, before=2)
    send_to_partition(topics, 0, new)

    deployment.wipe()
    deployment.run()

    assert deployment.database.rows() == fold([*old, new])


def test_recreated_topic_is_read_from_its_start(deployment):
    topics = deployment.topics
    old, new = [created(1), created(2)], [created(10), created(20), created(30)]
    send_to_partition(topics, 0, *old)
    deployment.run()

    def recreated():
        try:
            topics.kafka.create_topics(topics.created)
        except KafkaException:
            return False
        return True

    admin = topics.kafka.admin()
    admin.delete_topics([topics.created])[topics.created].result()
    wait_for(recreated, "the topic to be made again")
    producer = topics.producer()  # The old one remembers the old topic.
    for event in [created(-1), *new]:
        producer.produce(**topics.message(event, partition=0)._asdict())
    assert producer.flush(PATIENCE_SECONDS) == 0
    deployment.run()

    assert deployment.database.rows() == fold(old + new)
    assert [letter.origin for letter in topics.dead_letters()] == [(topics.created, 0, 0)]


def test_partition_added_under_a_running_worker_is_read_from_its_start(deployment):
    topics, event = deployment.topics, created(agent=uuid4())
    deployment.start()

    admin = topics.kafka.admin()
    admin.create_partitions([NewPartitions(topics.created, 5)])[topics.created].result()
    producer = topics.producer()  # The old one remembers four partitions.
    producer.produce(**topics.message(event, partition=4)._asdict())
    assert producer.flush(PATIENCE_SECONDS) == 0

    deployment.wait_for_facts(event)
    assert deployment.database.rows() == fold([event])


def test_stored_zero_id_is_no_id_and_its_dead_letters_keep_their_identity(deployment):
    topics, database, zero = deployment.topics, deployment.database, "A" * 22
    send_to_partition(topics, 0, created(1), created(-1))
    first_release = Path(migrations.__file__).parent / "versions" / "0001_projection.sql"
    database.execute(
        f"""CREATE SCHEMA rewards; {first_release.read_text()}
            CREATE TABLE rewards.agent_performance_migrations AS SELECT '0001' AS version_num;
            INSERT INTO rewards.agent_performance_topics (name, kafka_id)
            VALUES ('{topics.created}', '{zero}');
            INSERT INTO rewards.agent_performance_positions VALUES (1, 0, 1, 1, 1)"""
    )

    deployment.run()

    ids = "SELECT number, kafka_id FROM rewards.agent_performance_topics WHERE name = %s"
    [(number, kafka_id)] = database.query(ids, topics.created)
    assert (number, kafka_id in ("", zero)) == (1, False)
    assert [letter.note("topic-id") for letter in topics.dead_letters()] == [zero]

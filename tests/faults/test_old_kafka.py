"""Kafka 2.7 has no topic ids, and gains them when it is upgraded."""

import pytest
from confluent_kafka import KafkaException

from tests.support.events import created
from tests.support.reference import fold
from tests.support.waiting import wait_for
from tests.support.zookeeper_kafka import ZooKeeperKafka


@pytest.fixture
def kafka(tmp_path_factory):
    with ZooKeeperKafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


def send(topics, *events):
    topics.reconnect()
    topics.send(*(topics.message(event, partition=0) for event in events))


def make_again(kafka, topic):
    def made():
        try:
            kafka.create_topics(topic)
        except KafkaException:
            return False
        return True

    admin = kafka.admin()
    admin.delete_topics([topic])[topic].result()
    wait_for(made, "the topic to be made again")


def test_topic_made_again_is_noticed_without_ids_and_gaining_ids_changes_no_topic(deployment):
    topics, kafka = deployment.topics, deployment.topics.kafka
    old, new, later = [created(1)], [created(20), created(300)], created(4000)
    known = "SELECT number, kafka_id FROM rewards.agent_performance_topics ORDER BY number"
    send(topics, created(-1), *old)
    deployment.run()

    make_again(kafka, topics.created)
    send(topics, created(-2), *new)
    deployment.run()

    assert deployment.database.rows() == fold(old + new)
    assert len({letter.note("topic-id") for letter in topics.dead_letters()}) == 2
    assert deployment.database.query(known) == [(1, ""), (2, ""), (3, ""), (4, "")]

    kafka.upgrade()
    send(topics, later)
    worker = deployment.start()

    deployment.wait_for_facts(later)
    assert worker.metric("rewards_perf_consumed_total") == 1
    assert [bool(kafka_id) for _, kafka_id in deployment.database.query(known)] == [
        False,
        True,
        True,
        True,
    ]

"""Our two topics keep everything, whatever the broker's defaults are."""

import pytest
from confluent_kafka.admin import ConfigResource, ConfigSource

from tests.support.waiting import wait_for

pytestmark = pytest.mark.full_broker


def chosen(kafka, topic):
    """The retention that is set on the topic itself."""
    admin, resource = kafka.admin(), ConfigResource("topic", topic)
    return {
        name: entry.value
        for name, entry in admin.describe_configs([resource])[resource].result().items()
        if name.startswith("retention.")
        and ConfigSource(entry.source) is ConfigSource.DYNAMIC_TOPIC_CONFIG
    }


@pytest.mark.parametrize("by", ["init", "worker"])
def test_inherited_retention_is_mended_and_a_chosen_one_gets_a_warning(deployment, by):
    topics, kafka = deployment.topics, deployment.topics.kafka
    kafka.create_topics(topics.dlq, config={"retention.ms": "-1"})
    kafka.create_topics(topics.corrected, config={"retention.bytes": "1000000"})

    if by == "init":
        [warning] = deployment.command("init", "--only", "topics").stderr.splitlines()
    else:
        [warning] = [line["message"] for line in deployment.run().logged("topic-retention")]

    assert warning.endswith(f"--topic {topics.corrected} --add-config retention.bytes=-1")
    for topic, size in [(topics.dlq, "-1"), (topics.corrected, "1000000")]:
        wanted = {"retention.ms": "-1", "retention.bytes": size}
        wait_for(lambda t=topic, w=wanted: chosen(kafka, t) == w, f"{wanted} on {topic}")

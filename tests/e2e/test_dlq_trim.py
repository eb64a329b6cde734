"""`dlq trim`, which needs a broker that can delete messages."""

import json
import time

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.support.events import created
from tests.support.topics import Message

pytestmark = pytest.mark.full_broker


def send_letter(topics, origin_offset, days_old, partition=0):
    origin = {"dlq.topic": topics.created, "dlq.partition": "0", "dlq.offset": str(origin_offset)}
    letter = Message(topics.dlq, created(-1).value(), None, list(origin.items()), partition)
    topics.send(letter, timestamp=int((time.time() - days_old * 86_400) * 1000))


def run(deployment, *arguments):
    result = deployment.command("dlq", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def trim(deployment, option):
    """For each partition: letters deleted, letters held back, and the case that holds them."""
    result = json.loads(run(deployment, "trim", "--older-than", "90d", "--json", option))
    return {
        each["partition"]: (each["letters"], each["held_back"], each["waits_for_case"])
        for each in result["partitions"]
    }


def test_only_old_letters_before_the_first_unsettled_one_are_deleted(deployment):
    topics = deployment.topics
    assert deployment.command("init").returncode == 0
    # The first was dead-lettered twice, and the last is young.
    for origin_offset, days_old in [(1, 200), (1, 199), (2, 150), (3, 100), (4, 89)]:
        send_letter(topics, origin_offset, days_old)
    run(deployment, "list")
    filed = "SELECT id FROM rewards.agent_performance_cases ORDER BY dlq_offset"
    first, unsettled, *later = [str(case.id) for case in deployment.database.query(filed)]
    run(deployment, "drop", first, *later, "--note", "a test", "--yes")
    send_letter(topics, 5, 300, partition=1)  # which has no case yet

    expected = {0: (2, 2, int(unsettled)), 1: (0, 1, None)}
    assert trim(deployment, "--dry-run") == expected
    unconfirmed = deployment.command("dlq", "trim", "--older-than", "90d")
    assert f"case {unsettled}, which is unsettled" in unconfirmed.stdout
    assert "nothing was changed" in unconfirmed.stderr
    assert trim(deployment, "--yes") == expected

    run(deployment, "drop", unsettled, "--note", "a test", "--yes")
    assert "Dead letters deleted: 2." in run(deployment, "trim", "--older-than", "90d", "--yes")
    admin = topics.kafka.admin()
    asked = {TopicPartition(topics.dlq, partition): OffsetSpec.earliest() for partition in (0, 1)}
    starts = {at.partition: each.result().offset for at, each in admin.list_offsets(asked).items()}
    assert starts == {0: 4, 1: 0}
    assert "dropped" in run(deployment, "show", first)


def test_an_age_needs_its_unit(deployment):
    assert "such as 90d" in deployment.command("dlq", "trim", "--older-than", "90").stderr

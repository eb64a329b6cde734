"""The sides of a take-over that need a real broker: group members, and expired history."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from tests.admin.old_consumer import RUB, OldConsumer
from tests.support.events import created

pytestmark = pytest.mark.full_broker


def test_adoption_reports_expired_history_and_refuses_live_members(deployment):
    database, topics = deployment.database, deployment.topics
    old = OldConsumer(database, topics, joins=True)
    gone, kept = created(1, RUB), created(20, RUB)
    admin = AdminClient({"bootstrap.servers": topics.kafka.brokers})

    def refusal(*options):
        result = deployment.command("adopt", "--yes", *options)
        assert result.returncode == 1, result.stdout
        return result.stderr

    with old:
        old.feed(topics.message(gone, partition=0), topics.message(kept, partition=0))
        for reply in admin.delete_records([TopicPartition(topics.created, 0, 1)]).values():
            reply.result()
        worker = deployment.start()
        deployment.settle()
        assert "live members (pin-rewards" in refusal()
    their_offsets = topics.group_offsets()
    database.execute(refusal().partition("Run: ")[2])

    assert "pass --lose-history" in refusal()
    adopted = deployment.command("adopt", "--yes", "--lose-history").stdout

    assert f"Expired before we could read it: {topics.created}:0:0-0" in adopted
    assert "accrued 21.00 -> 20.00  [history-missing]" in adopted
    deployment.feed(kept.paid())
    worker.wait_for(lambda: topics.group_offsets() == topics.ends(), "the mirrored offsets")

    assert deployment.command("adopt", "--undo", "--yes").returncode == 0
    assert (deployment.row(kept).counters, topics.group_offsets()) == ((2, 0, 21, 0), their_offsets)

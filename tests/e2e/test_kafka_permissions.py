"""A broker that asks for a password, and lets the worker read and write but not make topics."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.support.reference import fold
from tests.support.secure_kafka import secure_kafka

pytestmark = pytest.mark.full_broker

PASSWORD = "s3cret"


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with secure_kafka(tmp_path_factory.mktemp("kafka"), ["worker"], PASSWORD) as server:
        grant_reading_and_writing(server)
        yield server


def grant_reading_and_writing(kafka):
    grants = [
        AclBinding(
            resource,
            "test-",
            ResourcePatternType.PREFIXED,
            "User:worker",
            "*",
            operation,
            AclPermissionType.ALLOW,
        )
        for resource in (ResourceType.TOPIC, ResourceType.GROUP)
        for operation in (AclOperation.READ, AclOperation.WRITE)
    ]
    admin = kafka.admin()
    for granted in admin.create_acls(grants).values():
        granted.result()


@pytest.fixture
def as_worker(kafka, tmp_path):
    config = tmp_path / "kafka.properties"
    config.write_text(
        "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\n"
        f"sasl.username=worker\nsasl.password={PASSWORD}\n"
    )
    return {"kafka_brokers": kafka.secure_brokers, "kafka_config": config}


def test_first_start_that_may_not_make_topics_points_to_init_after_which_it_runs(
    deployment, as_worker, deal
):
    topics = deployment.topics
    _, invalid = topics.send(deal, deal.paid(-1))

    message = deployment.launch(**as_worker).refusal()
    assert "agent-performance init" in message
    assert topics.dlq in message or topics.corrected in message

    assert deployment.command("init").returncode == 0
    deployment.run(**as_worker)

    assert deployment.database.rows() == fold([deal])
    assert [letter.origin for letter in topics.dead_letters()] == [invalid]
    assert topics.group_offsets() == topics.ends()
    assert not any(PASSWORD in worker.output() for worker in deployment.workers)

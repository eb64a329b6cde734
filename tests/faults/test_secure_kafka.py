"""SASL/SCRAM over TLS, with a grant for each thing that the worker does."""

import pytest
import trustme
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)
from cryptography.hazmat.primitives import serialization

from dataflow.demo.ports import HOST
from tests.support.events import created
from tests.support.reference import fold
from tests.support.secure_kafka import secure_kafka

PASSWORD = "right-s3cret"
AUTHORITY = trustme.CA()


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    directory, identity = tmp_path_factory.mktemp("kafka"), AUTHORITY.issue_cert(HOST)
    key = serialization.load_pem_private_key(identity.private_key_pem.bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (directory / "identity.pem").write_bytes(key + identity.cert_chain_pems[0].bytes())
    tls = {"ssl.keystore.type": "PEM", "ssl.keystore.location": "identity.pem"}
    with secure_kafka(directory, ["worker"], PASSWORD, "SCRAM-SHA-512", "SASL_SSL", tls) as server:
        yield server


def launch(deployment, *, without=None, authority=AUTHORITY, properties=None):
    """A worker with no more grants than it needs, less that on the topic or group `without`."""
    topics, directory = deployment.topics, deployment.directory
    topics.kafka.create_topics(topics.dlq, topics.corrected)
    needs = [
        (ResourceType.TOPIC, topics.created, AclOperation.READ),
        (ResourceType.TOPIC, topics.status, AclOperation.READ),
        (ResourceType.TOPIC, topics.corrected, AclOperation.READ),
        (ResourceType.TOPIC, topics.dlq, AclOperation.WRITE),
        (ResourceType.GROUP, topics.group, AclOperation.READ),
    ]
    grants = [
        AclBinding(
            resource,
            name,
            ResourcePatternType.LITERAL,
            "User:worker",
            "*",
            AclOperation.DESCRIBE if name == without else operation,
            AclPermissionType.ALLOW,
        )
        for resource, name, operation in needs
    ]
    admin = topics.kafka.admin()
    for granted in admin.create_acls(grants).values():
        granted.result()

    authority.cert_pem.write_to_path(directory / "authority.pem")
    right = {
        "security.protocol": "SASL_SSL",
        "ssl.ca.location": directory / "authority.pem",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "worker",
        "sasl.password": PASSWORD,
    }
    config = directory / "kafka.properties"
    config.write_text("".join(f"{k}={v}\n" for k, v in (right | (properties or {})).items()))
    return deployment.launch(kafka_brokers=topics.kafka.secure_brokers, kafka_config=config)


def refusal(worker):
    message = worker.refusal()
    assert "\n" not in message
    assert "s3cret" not in worker.output()
    return message


def test_it_works_and_a_broker_that_restarts_is_not_taken_for_a_wrong_setting(deployment):
    topics, deal = deployment.topics, created()
    worker = launch(deployment)
    worker.wait_for_log("caught-up")
    _, invalid = deployment.feed(deal, deal.paid(-1))

    topics.kafka.crash()
    topics.kafka.start()
    deployment.feed(deal.paid())

    assert deployment.database.rows() == fold([deal, deal.paid()])
    assert [letter.origin for letter in topics.dead_letters()] == [invalid]
    worker.wait_for(lambda: topics.group_offsets() == topics.ends(), "the group's offsets")
    assert "s3cret" not in worker.output()


@pytest.mark.parametrize(
    "properties", [{"sasl.password": "wrong-s3cret"}, {"sasl.mechanism": "PLAIN"}], ids=str
)
def test_refused_sign_in_names_the_settings(deployment, properties):
    message = refusal(launch(deployment, properties=properties))

    assert "REWARDS_KAFKA_CONFIG" in message
    assert "sasl.*" in message


def test_broker_that_we_have_no_reason_to_trust_names_the_settings(deployment):
    assert "ssl.*" in refusal(launch(deployment, authority=trustme.CA()))


@pytest.mark.parametrize("role", ["status", "dlq", "group"])
def test_missing_grant_is_named(deployment, role):
    name = getattr(deployment.topics, role)

    message = refusal(launch(deployment, without=name))

    assert ("REWARDS_CONSUMER_GROUP" if role == "group" else name) in message

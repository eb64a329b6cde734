"""Signing in with tokens, from a provider's endpoint or the user's callback."""

import time
from pathlib import Path

import pytest

from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import KafkaSettings
from tests.support import token_callbacks
from tests.support.events import created
from tests.support.oauth import Provider, oauth_kafka
from tests.support.reference import fold

SASL = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER"}


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with oauth_kafka(tmp_path_factory.mktemp("kafka")) as server:
        yield server


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


def settings(directory, brokers, properties, **others):
    config = directory / "kafka.properties"
    config.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return {"kafka_brokers": brokers, "kafka_config": config, **others}


def by_endpoint(directory, kafka, provider, secret=token_callbacks.SECRET):
    properties = SASL | {
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": provider.url,
        "sasl.oauthbearer.client.id": "worker",
        "sasl.oauthbearer.client.secret": secret,
    }
    return settings(directory, kafka.secure_brokers, properties)


def by_callback(directory, kafka, provider, function="token"):
    properties = SASL | {"sasl.oauthbearer.config": provider.url}
    callback = f"{token_callbacks.__name__}:{function}"
    return settings(directory, kafka.secure_brokers, properties, kafka_token_callback=callback)


@pytest.mark.parametrize("signing_in", [by_endpoint, by_callback])
def test_a_providers_outage_is_sat_out_at_the_start_and_past_the_tokens_expiry(
    deployment, kafka, provider, signing_in, monkeypatch
):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    deal, provider.lifetime = created(), 8
    provider.stop()
    worker = deployment.launch(**signing_in(deployment.directory, kafka, provider))
    cause = worker.wait_for_log("unavailable")["cause"]
    assert "Failed to connect" in cause or "token raised URLError" in cause
    provider.start()
    worker.wait_for_log("caught-up")
    deployment.feed(deal)

    outages = len(worker.logged("unavailable"))
    provider.stop()
    worker.wait_for(lambda: time.time() > provider.last_expiry, "the last token to expire")
    _, invalid = deployment.topics.send(deal.paid(), deal.paid(-1))
    worker.wait_for_log("unavailable", times=outages + 1)
    provider.lifetime = 3600
    provider.start()
    deployment.settle()

    assert deployment.database.rows() == fold([deal, deal.paid()])
    assert {letter.origin for letter in deployment.topics.dead_letters()} == {invalid}
    assert "s3cret" not in worker.output()
    worker.stop()


def test_a_secret_that_the_provider_refuses_is_no_outage(deployment, kafka, provider):
    wrong = by_endpoint(deployment.directory, kafka, provider, "wrong-s3cret")

    assert "sasl.oauthbearer.* settings: invalid_client" in deployment.launch(**wrong).refusal()


@pytest.mark.parametrize(
    ("function", "problem"), [("missing", "can't load"), ("in_milliseconds", "in seconds")]
)
def test_a_faulty_callback_is_named(tmp_path, kafka, provider, function, problem):
    cluster = Cluster(KafkaSettings(**by_callback(tmp_path, kafka, provider, function)))

    with pytest.raises(Fatal, match=f"REWARDS_KAFKA_TOKEN_CALLBACK.*{problem}"):
        cluster.inputs()


@pytest.mark.parametrize(
    ("listener", "properties", "error", "cause"),
    [
        ("secure_brokers", {}, Unavailable, "needs SASL or TLS, set security.protocol"),
        ("brokers", {"security.protocol": "SSL"}, Unavailable, "SSL handshake failed"),
        ("secure_brokers", SASL, Fatal, "no source of tokens"),
    ],
)
def test_a_protocol_that_does_not_fit_the_listener_is_named(
    tmp_path, kafka, listener, properties, error, cause
):
    cluster = Cluster(KafkaSettings(**settings(tmp_path, getattr(kafka, listener), properties)))

    with pytest.raises(error, match=cause):
        cluster.inputs()

"""Each setting does what it says, and a wrong one stops the worker with one line that names it."""

import socket
from uuid import uuid4

import psutil
import pytest

from dataflow.demo.ports import HOST
from dataflow.settings import Settings
from tests.support.reference import fold


def listening(worker):
    connections = psutil.Process(worker.pid).net_connections()
    return [f"{each.laddr.ip}:{each.laddr.port}" for each in connections if each.status == "LISTEN"]


@pytest.mark.parametrize(
    "settings",
    [
        {"kafka_brokers": None, "database_url": ""},
        {"metrics_address": f"{HOST}:70000", "stop_at_end": "perhaps", "currencies": "RUB\nUSD"},
        {"kafka_config": "no-such.properties"},
    ],
    ids=["unset", "malformed", "no such file"],
)
def test_each_wrong_value_is_named_in_one_line(deployment, settings):
    worker = deployment.launch(**settings)

    for setting in settings:
        assert f"REWARDS_{setting.upper()}" in worker.refusal()
    assert len(worker.lines()) == 1


def test_malformed_database_url_is_refused_without_repeating_it(deployment):
    worker = deployment.launch(database_url=f"postgres ql://app:s3cret@{HOST}/rewards")

    assert "REWARDS_DATABASE_URL" in worker.refusal()
    assert "s3cret" not in worker.output()


def test_wrong_password_stops_at_once_and_is_not_shown(deployment):
    worker = deployment.launch(database_url=deployment.database.url_for("postgres", "s3cret"))

    assert "password" in worker.refusal()
    assert "s3cret" not in worker.output()


def test_database_that_does_not_exist_is_named(deployment):
    worker = deployment.launch(database_url=deployment.database.postgres.url_of("misspelt"))

    assert "misspelt" in worker.refusal()


@pytest.mark.full_broker
def test_input_topic_that_does_not_exist_is_named_and_not_made(deployment):
    misspelt = f"{deployment.topics.created}-misspelt"

    assert misspelt in deployment.launch(created_topic=misspelt).refusal()
    assert misspelt not in deployment.topics.names()


def test_unknown_kafka_property_is_refused_by_name_and_no_secret_is_shown(deployment, tmp_path):
    config = tmp_path / "kafka.properties"
    config.write_text("sasl.password=s3cret\nsecurity.protocl=SSL\n")

    worker = deployment.launch(kafka_config=config)

    assert "REWARDS_KAFKA_CONFIG" in worker.refusal()
    assert "security.protocl" in worker.refusal()
    assert "s3cret" not in worker.output()


def test_kafka_config_reaches_the_clients(deployment, tmp_path, deal):
    config = tmp_path / "kafka.properties"
    config.write_text("# Tuning\n\nclient.id = named-in-the-file\ndebug=broker\n")
    deployment.topics.send(deal)

    worker = deployment.run(kafka_config=config, log_level="debug")

    assert "named-in-the-file" in worker.output()
    assert deployment.database.rows() == fold([deal])


def test_worker_listens_on_the_metrics_address_and_nowhere_else(live):
    assert listening(live.worker) == [live.worker.address]


def test_defaults_are_the_names_that_users_rely_on():
    defaults = {name: field.default for name, field in Settings.model_fields.items()}

    assert {
        "created_topic": "pin.rewards.commission-accrual-created.v1",
        "status_topic": "pin.rewards.commission-accrual-status-changed.v1",
        "corrected_topic": "pin.rewards.agent-performance-corrected.v1",
        "dlq_topic": "pin.rewards.agent-performance-dlq.v1",
        "consumer_group": "pin-rewards-agent-performance",
        "metrics_address": "127.0.0.1:9464",
    }.items() <= defaults.items()


def test_metrics_address_off_opens_no_port(deployment):
    assert listening(deployment.start(metrics_address="off")) == []


def test_metrics_address_in_use_is_refused_by_name(deployment):
    with socket.create_server((HOST, 0)) as taken:
        worker = deployment.launch(metrics_address=f"{HOST}:{taken.getsockname()[1]}")

        assert "REWARDS_METRICS_ADDRESS" in worker.refusal()


def test_stop_at_end_of_empty_topics_leaves_an_empty_table(deployment):
    deployment.run()

    assert deployment.database.rows() == {}


def test_currency_outside_the_allow_list_is_invalid(deployment, deal):
    guid = uuid4()
    allowed = [
        deal.but(accrual=uuid4(), agent=uuid4(), currency=currency)
        for currency in ("RUB", "usd", str(guid), 978)
    ]
    origin, *_ = deployment.topics.send(deal.but(currency="EUR"), *allowed)

    deployment.run(currencies=f"rub, USD,{guid.hex.upper()},978")

    assert deployment.database.rows() == fold(allowed)
    assert "CurrencyId" in deployment.topics.dead_letter(origin).note("reason")

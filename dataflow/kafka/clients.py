"""Making Kafka clients, and telling a wrong setting from an outage."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from dataflow.errors import Fatal, Unavailable
from dataflow.settings import KafkaSettings

Client = TypeVar("Client", Consumer, Producer, AdminClient)
Config = dict[str, Any]

_TUNING: Config = {"client.id": "agent-performance", "log_level": 0}


def consumer(
    settings: KafkaSettings,
    tuning: Config,
    needs: Config | None = None,
    on_error: Callable[[], None] = lambda: None,
) -> Consumer:
    """A consumer of committed messages that is assigned its partitions and commits nothing.

    The user's file can't override `needs`. A poll calls `on_error` if a connection was lost.
    """

    def hear(error: KafkaError) -> None:
        _stop_if_refused(error)
        on_error()

    fixed = {
        "group.id": settings.consumer_group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "auto.offset.reset": "error",
        "log.connection.close": True,  # or error_cb isn't told
        "error_cb": hear,
    }
    return _make(Consumer, settings, {"fetch.wait.max.ms": 100} | tuning, fixed | (needs or {}))


def producer(settings: KafkaSettings, tuning: Config) -> Producer:
    return _make(Producer, settings, tuning, {"acks": "all", "delivery.report.only.error": False})


def admin(settings: KafkaSettings, *, auto_create: bool = False) -> AdminClient:
    return _make(AdminClient, settings, {}, {"allow.auto.create.topics": auto_create})


def translate(error: KafkaError, subject: str) -> Fatal | Unavailable:
    """Our error for Kafka's. `subject` names what was being used, such as "topic X"."""
    if error.name().endswith("AUTHORIZATION_FAILED"):
        subject = "REWARDS_CONSUMER_GROUP" if error.name().startswith("GROUP") else subject
        return Fatal(
            f"Kafka refuses access to {subject} ({error.name()}). "
            "Grant it to the user in REWARDS_KAFKA_CONFIG."
        )
    return Unavailable("kafka", f"{subject}: {error.str()}")


def ask(subject: str, request: Any, *args: Any, **kwargs: Any) -> Any:
    """Make a request of a client, with its error translated."""
    try:
        return request(*args, **kwargs)
    except KafkaException as failure:
        raise translate(failure.args[0], subject) from None


def _make(kind: type[Client], settings: KafkaSettings, tuning: Config, fixed: Config) -> Client:
    """The user's file overrides our tuning, but not what exactness rests on."""
    own = _read_properties(settings.kafka_config) if settings.kafka_config else {}
    always = {"bootstrap.servers": settings.kafka_brokers, "error_cb": _stop_if_refused}
    config: Config = _TUNING | tuning | own | {"allow.auto.create.topics": False} | always | fixed
    try:
        return kind(config)
    except (KafkaException, TypeError, ValueError) as error:
        cause = error.args[0].str() if isinstance(error, KafkaException) else error
        raise Fatal(f"REWARDS_KAFKA_CONFIG: {cause}") from None


def _stop_if_refused(error: KafkaError) -> None:
    """Raised from the poll that calls it. Any other trouble, librdkafka retries by itself."""
    text = error.str()
    # A broker that goes down in the middle of a handshake gives the same codes.
    cut_off = any(word in text for word in ("transport failure", "Timed out", "Disconnected"))
    if error.code() == KafkaError._AUTHENTICATION and not cut_off:
        raise Fatal(f"REWARDS_KAFKA_CONFIG: Kafka refused the sasl.* settings: {text}")
    if error.code() == KafkaError._SSL and "certificate" in text:
        raise Fatal(f"REWARDS_KAFKA_CONFIG: the ssl.* settings don't fit the broker: {text}")


def _read_properties(path: Path) -> Config:
    """librdkafka's format has no escapes, so a reader of Java's would spoil a password."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        why = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
        raise Fatal(f"REWARDS_KAFKA_CONFIG: can't read {path}: {why}") from None
    properties = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if line and not line.startswith("#"):
            name, equals, value = line.partition("=")
            if not equals or not re.fullmatch(r"[\w.]+", name.strip()):
                raise Fatal(f"REWARDS_KAFKA_CONFIG: line {number} of {path} isn't NAME=VALUE")
            properties[name.strip()] = value.strip()
    return properties

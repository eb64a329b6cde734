"""Making Kafka clients, and telling a wrong setting from an outage."""

import re
from collections.abc import Callable
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.token_callback import token_source
from dataflow.settings import KafkaSettings

Client = TypeVar("Client", Consumer, Producer, AdminClient)
Config = dict[str, Any]

_TUNING: Config = {"client.id": "agent-performance", "log_level": 0}
# A file that is shared with other services may have these. We join no group and no transaction.
_NOT_FOR_US = ("group.protocol", "group.remote.assignor", "group.instance.id", "transactional.id")

_TOKEN_SOURCES = {"sasl.oauthbearer.method", "enable.sasl.oauthbearer.unsecure.jwt"}
_NO_TOKEN = "Failed to acquire SASL OAUTHBEARER token"
# How a token endpoint says that asking again won't help (RFC 6749, section 5.2).
_is_denied = re.compile(
    r"invalid_(client|grant|request|scope)|unauthorized_client|unsupported_grant_type|access_denied"
).search

signed_in = Event()  # a broker has answered this process, so its settings are right


def consumer(
    settings: KafkaSettings,
    tuning: Config,
    needs: Config | None = None,
    on_error: Callable[[KafkaError], None] = lambda error: None,
) -> Consumer:
    """A consumer of committed messages that is assigned its partitions and commits nothing.

    The user's file can't override `needs`. A poll calls `on_error` if a connection was lost.
    """
    fixed = {
        "group.id": settings.consumer_group,
        "enable.auto.commit": False,
        "enable.auto.offset.store": False,
        "enable.partition.eof": True,
        "isolation.level": "read_committed",
        "auto.offset.reset": "error",
        "log.connection.close": True,  # or error_cb isn't told
    }
    tuning = {"fetch.wait.max.ms": 100} | tuning
    return _make(Consumer, settings, tuning, fixed | (needs or {}), on_error)


def producer(settings: KafkaSettings, tuning: Config) -> Producer:
    """It reports only the deliveries that fail."""
    return _make(Producer, settings, tuning, {"acks": "all", "delivery.report.only.error": True})


def admin(
    settings: KafkaSettings,
    on_error: Callable[[KafkaError], None] = lambda error: None,
    *,
    auto_create: bool = False,
) -> AdminClient:
    return _make(AdminClient, settings, {}, {"allow.auto.create.topics": auto_create}, on_error)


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


def _make(
    kind: type[Client],
    settings: KafkaSettings,
    tuning: Config,
    fixed: Config,
    on_error: Callable[[KafkaError], None] = lambda error: None,
) -> Client:
    """The user's file overrides our tuning, but not what exactness rests on.

    Raises Fatal, or Unavailable if the token callback has no token for now.
    """
    own = _read_properties(settings.kafka_config) if settings.kafka_config else {}
    own = {name: value for name, value in own.items() if name not in _NOT_FOR_US}
    uses_tokens = "OAUTHBEARER" in (own.get("sasl.mechanism"), own.get("sasl.mechanisms"))

    def hear(error: KafkaError) -> None:
        _stop_if_refused(error, uses_tokens=uses_tokens)
        on_error(error)

    always: Config = {"bootstrap.servers": settings.kafka_brokers, "error_cb": hear}
    if callback := settings.kafka_token_callback:
        if not uses_tokens or not own.get("security.protocol", "").upper().startswith("SASL"):
            raise Fatal(
                "REWARDS_KAFKA_TOKEN_CALLBACK needs security.protocol=SASL_SSL and "
                "sasl.mechanism=OAUTHBEARER in REWARDS_KAFKA_CONFIG."
            )
        always["oauth_cb"] = token_source(callback, own.get("sasl.oauthbearer.config", ""))
    elif uses_tokens and not own.keys() & _TOKEN_SOURCES:
        raise Fatal(
            "REWARDS_KAFKA_CONFIG: OAUTHBEARER has no source of tokens. "
            "Add sasl.oauthbearer.method=oidc, or set REWARDS_KAFKA_TOKEN_CALLBACK."
        )
    config: Config = _TUNING | tuning | own | {"allow.auto.create.topics": False} | always | fixed
    try:
        return kind(config)
    except KafkaException as failure:
        error = failure.args[0]
        if error.code() == KafkaError.SASL_AUTHENTICATION_FAILED:  # no token came in time
            raise Unavailable("kafka", error.str()) from None
        raise Fatal(f"REWARDS_KAFKA_CONFIG: {error.str()}") from None
    except (TypeError, ValueError) as error:
        raise Fatal(f"REWARDS_KAFKA_CONFIG: {error}") from None


def _stop_if_refused(error: KafkaError, *, uses_tokens: bool) -> None:
    """Raised from the poll that calls it. Any other problem, librdkafka retries by itself."""
    text = error.str()
    if text.startswith(_NO_TOKEN):
        if denial := _is_denied(text):
            raise Fatal(
                "REWARDS_KAFKA_CONFIG: the OAuth provider refused the sasl.oauthbearer.* "
                f"settings: {denial[0]}"
            )
    elif error.code() == KafkaError._AUTHENTICATION:
        # A broker that goes down in the middle of a handshake gives the same code. So does one
        # that is shown an expired token, while the provider has no new one.
        cut_off = any(word in text for word in ("transport failure", "Timed out", "Disconnected"))
        if not cut_off and not (uses_tokens and signed_in.is_set()):
            raise Fatal(f"REWARDS_KAFKA_CONFIG: Kafka refused the sasl.* settings: {text}")
    elif error.code() == KafkaError._SSL and "certificate" in text:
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

"""Settings, from `REWARDS_*` environment variables."""

from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl
from zoneinfo import ZoneInfo

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from dataflow.domain import values
from dataflow.domain.facts import Carries
from dataflow.domain.limits import Limits
from dataflow.errors import Fatal

TopicName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
LogLevel = Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)]


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="REWARDS_", env_ignore_empty=True)

    @classmethod
    def load(cls) -> Self:
        """Raises Fatal, naming each wrong variable but never its value."""
        try:
            return cls()
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                what = "set it" if problem["type"] == "missing" else problem["msg"]
                where = [f"REWARDS_{str(field).upper()}: " for field in problem["loc"][:1]]
                problems.append("".join(where) + what.removeprefix("Value error, "))
            raise Fatal("; ".join(problems)) from None


class Topics(_Environment):
    created_topic: TopicName = "pin.rewards.commission-accrual-created.v1"
    status_topic: TopicName = "pin.rewards.commission-accrual-status-changed.v1"
    corrected_topic: TopicName = "pin.rewards.agent-performance-corrected.v1"
    dlq_topic: TopicName = "pin.rewards.agent-performance-dlq.v1"
    consumer_group: str = "pin-rewards-agent-performance"

    @property
    def inputs(self) -> dict[str, Carries]:
        return {
            self.created_topic: "creations",
            self.status_topic: "status-changes",
            self.corrected_topic: "either",
        }

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({*self.inputs, self.dlq_topic}) < 4:
            raise ValueError("the four REWARDS_*_TOPIC settings must name four different topics")
        return self


class KafkaSettings(Topics):
    kafka_brokers: str
    kafka_config: Path | None = None
    kafka_token_callback: str | None = None


class DatabaseSettings(_Environment):
    database_url: SecretStr
    database_timeout_seconds: PositiveFloat = 60
    lease_seconds: Annotated[float, Field(ge=1, le=3600)] = 15
    time_zone: ZoneInfo = ZoneInfo("UTC")

    @field_validator("time_zone", mode="before")
    @classmethod
    def _is_known(cls, name: object) -> ZoneInfo:
        try:
            return ZoneInfo(str(name))
        except (KeyError, ValueError, OSError):
            raise ValueError("use an IANA name, such as Europe/Moscow or UTC") from None

    @field_validator("database_url")
    @classmethod
    def _parses(cls, url: SecretStr) -> SecretStr:
        # libpq's own errors would quote the URL, or a part of its password taken for a host.
        advice = "use postgresql://USER:PASSWORD@HOST:PORT/DATABASE, the password percent-encoded"
        text = url.get_secret_value().strip()  # a Secret often ends with a newline
        try:
            parts = conninfo_to_dict(text)
        except ProgrammingError as error:
            # Named only where it can't be a part of the password: in the query, after any @.
            query = text.rpartition("@")[2].partition("?")[2]
            for name, _ in parse_qsl(query, keep_blank_values=True):
                if f'query parameter: "{name}"' in str(error):
                    raise ValueError(f"libpq has no parameter {name}; remove it") from None
            raise ValueError(advice) from None
        names = f"{parts.get('host')} {parts.get('dbname')} {parts.get('user')}"
        misread = set(names) & set(";=") or "@" in f"{parts.get('host')} {parts.get('dbname')}"
        if misread or str(parts.get("port", "")).strip("0123456789,"):
            raise ValueError(advice)
        return SecretStr(text)


class Settings(KafkaSettings, DatabaseSettings):
    currencies: Annotated[frozenset[str], NoDecode] = frozenset()
    max_amount: Annotated[dict[str, Decimal], NoDecode] = {}
    metrics_address: str = "127.0.0.1:9464"
    stop_at_end: bool = False
    log_level: LogLevel = "info"
    drift_check_seconds: PositiveFloat = 120
    kept_in_memory: NonNegativeInt = 50_000
    stall_seconds: PositiveFloat = 60
    stop_seconds: PositiveFloat = 25

    @field_validator("currencies", mode="before")
    @classmethod
    def _stored_forms(cls, listed: object) -> object:
        if not isinstance(listed, str):
            return listed
        try:
            return {values.currency(each) for each in listed.split(",") if each.strip()}
        except values.Invalid:
            raise ValueError("list GUIDs, codes or integers, separated by commas") from None

    @field_validator("max_amount", mode="before")
    @classmethod
    def _by_currency(cls, listed: object) -> object:
        if not isinstance(listed, str):
            return listed
        pairs = [each.partition("=") for each in listed.split(",") if each.strip()]
        with suppress(values.Invalid):
            limits = {values.currency(code): values.amount(most.strip()) for code, _, most in pairs}
            if len(limits) == len(pairs):
                return limits
        raise ValueError("give each currency once with a plain number: RUB=50000000,USD=500000")

    @property
    def limits(self) -> Limits:
        return Limits(self.max_amount)

    @field_validator("metrics_address")
    @classmethod
    def _host_and_port(cls, address: str) -> str:
        host, _, port = address.rpartition(":")
        if address.lower() != "off" and not (host and port.isdecimal() and int(port) < 65536):
            raise ValueError("use HOST:PORT, or off")
        return address.lower()

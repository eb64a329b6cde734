"""Topics, their partitions and their offsets."""

from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from functools import cached_property, partial
from time import monotonic, sleep
from typing import Any, NamedTuple

from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import (
    AclOperation,
    AdminClient,
    AlterConfigOpType,
    ClusterMetadata,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewTopic,
    OffsetSpec,
)

from dataflow.errors import Fatal, Unavailable
from dataflow.kafka import clients
from dataflow.settings import KafkaSettings

PartitionKey = tuple[str, int]

TIMEOUT = 5
_SPREADING_SECONDS = 30  # in which one broker may deny a topic that another has shown us

# Our topics hold the only copy of what they hold, and a dead letter outgrows its original.
_KEEP_EVERYTHING = {"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
_OWN_TOPIC = _KEEP_EVERYTHING | {"max.message.bytes": str(2**21)}

# librdkafka reports why it can't connect, but not that a broker hung up on its first request.
_HUNG_UP = (
    "no answer, or the broker hung up. If its listener needs SASL or TLS, "
    "set security.protocol in REWARDS_KAFKA_CONFIG"
)

_NO_ID = "AAAAAAAAAAAAAAAAAAAAAA"  # the zero UUID, from a broker that has no topic ids


class NoSuchTopic(Fatal):
    """An input topic is missing, or hidden from us."""


class Topic(NamedTuple):
    kafka_id: str  # empty where the cluster has no topic ids
    partitions: int

    def may_be(self, kafka_id: str) -> bool:
        """Whether it can be the topic that had this id. A broker gains ids when it is upgraded."""
        return not (kafka_id and self.kafka_id) or kafka_id == self.kafka_id


class Cluster:
    """Every method blocks for a few seconds at most, and raises Unavailable or Fatal."""

    def __init__(self, settings: KafkaSettings) -> None:
        self.settings = settings
        self._connected = False
        self._causes = deque[str](maxlen=3)  # what librdkafka has said since the last answer
        self._spreading_until = 0.0

    @cached_property
    def _admin(self) -> AdminClient:
        """Made on first use, since even that may meet an outage: of the source of tokens."""
        return clients.admin(self.settings, partial(_remember, self._causes))

    def create_own_topics(self) -> list[str]:
        """Make the DLQ and the corrected topic if they are missing. Returns those that were."""
        settings, metadata = self.settings, self._metadata()
        own = (settings.dlq_topic, settings.corrected_topic)
        missing = [name for name in own if name not in metadata.topics]
        if not _has_controller(metadata):
            # librdkafka's embedded cluster makes a topic only when it is asked about it.
            asking = clients.admin(settings, auto_create=True)
            for name in {*own, *settings.inputs} - metadata.topics.keys():
                clients.ask("topic " + name, asking.list_topics, name, timeout=TIMEOUT)
        else:
            for name in missing:
                self._create(name)
        self._spreading_until = monotonic() + _SPREADING_SECONDS
        return missing

    def mend_own_topics(self) -> list[str]:
        """Make them keep everything, unless somebody chose otherwise. Returns warnings."""
        if not _has_controller(self._metadata()):
            return []
        warnings = []
        for name in (self.settings.dlq_topic, self.settings.corrected_topic):
            wrong, problem = _KEEP_EVERYTHING, "can't be checked without DESCRIBE_CONFIGS"
            if config := self._config(name):
                ours = {key: config[key] for key in _KEEP_EVERYTHING if key in config}
                inherited = [key for key, entry in ours.items() if not _is_chosen(entry)]
                mended = inherited if inherited and self._keep_everything(name, inherited) else []
                wrong = {
                    key: _KEEP_EVERYTHING[key]
                    for key, entry in ours.items()
                    if key not in mended and entry.value != _KEEP_EVERYTHING[key]
                }
                problem = "has " + ", ".join(f"{key}={ours[key].value}" for key in wrong)
            if wrong:
                warnings.append(
                    f"Topic {name} {problem}, so Kafka may delete the only copy of an event. "
                    "An administrator can run: kafka-configs.sh --bootstrap-server BROKERS --alter "
                    f"--topic {name} --add-config {','.join(map('='.join, wrong.items()))}"
                )
        return warnings

    def is_compacted(self, name: str) -> bool:
        """False too where the broker won't tell us."""
        policy = self._config(name).get("cleanup.policy")
        return policy is not None and "compact" in (policy.value or "")

    def check_permissions(self) -> None:
        """Stop now for a permission that the first event would otherwise find missing."""
        if not _has_controller(self._metadata()):
            return
        needs = dict.fromkeys(self.settings.inputs, AclOperation.READ)
        needs[self.settings.dlq_topic] = AclOperation.WRITE
        for name, topic in self._describe(needs, include_authorized_operations=True).items():
            allowed = topic.authorized_operations
            if allowed and needs[name] not in allowed:
                raise Fatal(
                    f"Kafka: the user in REWARDS_KAFKA_CONFIG needs {needs[name].name} "
                    f"on topic {name}."
                )

    def inputs(self, *, identified: bool = False) -> dict[str, Topic]:
        """`identified` says that this cluster has given topic ids before."""
        topics = self.topics(self.settings.inputs, identified=identified)
        for name in self.settings.inputs:
            if name in topics:
                continue
            if name == self.settings.corrected_topic and monotonic() < self._spreading_until:
                raise Unavailable("kafka", f"not every broker knows topic {name} yet")
            raise NoSuchTopic(
                f"Kafka has no topic {name}, or won't let us describe it. "
                "Create it, grant access, or correct the REWARDS_*_TOPIC setting."
            )
        return topics

    def topics(self, names: Iterable[str], *, identified: bool = False) -> dict[str, Topic]:
        """Those of them that exist."""
        metadata = self._metadata()
        names = [name for name in names if name in metadata.topics]
        if identified and not _has_controller(metadata):
            raise Unavailable("kafka", "the cluster has no controller at the moment")
        if not names or not _has_controller(metadata):
            return {name: Topic("", len(metadata.topics[name].partitions)) for name in names}
        return {
            name: Topic(str(topic.topic_id).replace(_NO_ID, ""), len(topic.partitions))
            for name, topic in self._describe(names).items()
        }

    def held(self, name: str, topic: Topic) -> dict[int, range]:
        """The offsets that can be read in each partition."""
        keys = [(name, number) for number in range(topic.partitions)]
        starts, ends = self.starts(keys), self.ends(keys)
        return {key[1]: range(starts[key], ends[key]) for key in keys}

    def starts(self, partitions: Iterable[PartitionKey]) -> dict[PartitionKey, int]:
        return self._offsets(partitions, OffsetSpec.earliest(), IsolationLevel.READ_UNCOMMITTED)

    def ends(self, partitions: Iterable[PartitionKey]) -> dict[PartitionKey, int]:
        """Where reading stops for now: at the end, or at a transaction that is still open."""
        return self._offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_COMMITTED)

    def tips(self, partitions: Iterable[PartitionKey]) -> dict[PartitionKey, int]:
        """The ends of the logs, even past a transaction that is still open."""
        return self._offsets(partitions, OffsetSpec.latest(), IsolationLevel.READ_UNCOMMITTED)

    def size(self, name: str) -> int:
        """How many offsets a topic holds. One that doesn't exist holds none."""
        topic = self._metadata().topics.get(name)
        keys = [(name, number) for number in topic.partitions] if topic else []
        return sum(self.tips(keys).values()) - sum(self.starts(keys).values()) if keys else 0

    def delete_before(self, name: str, offsets: dict[int, int]) -> None:
        """Delete for good each partition's messages before that offset."""
        if not _has_controller(self._metadata()):
            raise Unavailable("kafka", "a cluster with no controller can't delete messages")
        wanted = [TopicPartition(name, *each) for each in offsets.items()]
        for reply in self._admin.delete_records(wanted, request_timeout=6 * TIMEOUT).values():
            _result(f"topic {name} for DELETE", reply)

    def group_members(self) -> list[str]:
        """The clients that have joined the group. We never do. The embedded cluster can't tell."""
        group = self.settings.consumer_group
        if not _has_controller(self._metadata()):
            return []
        reply = self._admin.describe_consumer_groups([group], request_timeout=TIMEOUT)[group]
        members = _result(f"group {group}", reply).members
        return [f"{member.client_id} at {member.host.lstrip('/')}" for member in members]

    def _offsets(
        self, partitions: Iterable[PartitionKey], spec: Any, isolation: IsolationLevel
    ) -> dict[PartitionKey, int]:
        wanted = {key: TopicPartition(*key) for key in partitions}
        # The request names the leader's epoch, and a refusal doesn't make librdkafka look it up.
        for topic in {topic for topic, _ in wanted}:
            self._metadata(topic)
        replies = self._admin.list_offsets(
            dict.fromkeys(wanted.values(), spec), isolation_level=isolation, request_timeout=TIMEOUT
        )
        return {
            (asked.topic, asked.partition): _result(f"topic {asked.topic}", reply).offset
            for asked, reply in replies.items()
        }

    def _describe(self, names: Iterable[str], **options: bool) -> dict[str, Any]:
        replies = self._admin.describe_topics(
            TopicCollection(list(names)), request_timeout=TIMEOUT, **options
        )
        return {name: _result(f"topic {name}", reply) for name, reply in replies.items()}

    def _config(self, name: str) -> dict[str, ConfigEntry]:
        """Empty where the broker won't tell us."""
        if not _has_controller(self._metadata()):
            return {}
        topic = ConfigResource("topic", name)
        reply = self._admin.describe_configs([topic], request_timeout=TIMEOUT)[topic]
        return {} if _is_refused(reply) else _result(f"topic {name}", reply)

    def _keep_everything(self, name: str, keys: list[str]) -> bool:
        """Returns whether we were allowed to."""
        entries = [
            ConfigEntry(key, _KEEP_EVERYTHING[key], incremental_operation=AlterConfigOpType.SET)
            for key in keys
        ]
        topic = ConfigResource("topic", name, incremental_configs=entries)
        reply = self._admin.incremental_alter_configs([topic], request_timeout=TIMEOUT)[topic]
        return reply.exception() is None

    def _metadata(self, topic: str | None = None) -> ClusterMetadata:
        admin = self._admin
        try:
            metadata: ClusterMetadata = clients.ask("brokers", admin.list_topics, topic, TIMEOUT)
        except Unavailable as outage:
            admin.poll(0)  # brings the causes, and raises Fatal for a refused sign-in
            causes = list(self._causes) or ([] if self._connected else [_HUNG_UP])
            raise Unavailable("kafka", "; ".join([outage.cause, *causes])) from None
        self._connected = True
        clients.signed_in.set()
        admin.poll(0)
        self._causes.clear()
        return metadata

    def _create(self, name: str) -> None:
        """Brokers hear of a new topic a moment after the controller has made it."""
        topic = NewTopic(name, num_partitions=-1, replication_factor=-1, config=_OWN_TOPIC)
        try:
            self._admin.create_topics([topic], request_timeout=3 * TIMEOUT)[name].result()
        except KafkaException as failure:
            error: KafkaError = failure.args[0]
            if error.code() in _REFUSALS:
                raise Fatal(
                    f"Kafka has no topic {name} that we may see, and won't let us create it "
                    f"({error.name()}). Have an administrator run `agent-performance init`."
                ) from None
            if error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise clients.translate(error, f"topic {name}") from None
        for _ in range(50):
            if name in self._metadata().topics:
                return
            sleep(0.1)
        raise Unavailable("kafka", f"topic {name} is still being made")


_REFUSALS = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.POLICY_VIOLATION,
    KafkaError.INVALID_CONFIG,
)


def _remember(causes: deque[str], error: KafkaError) -> None:
    cause = error.str().partition(" (after ")[0][:300]
    if error.code() != KafkaError._ALL_BROKERS_DOWN and cause not in list(causes):
        causes.append(cause)


def _is_refused(reply: Future[Any]) -> bool:
    failure = reply.exception()
    unsupported = (KafkaError._UNSUPPORTED_FEATURE, KafkaError.UNSUPPORTED_VERSION)
    return failure is not None and failure.args[0].code() in (*_REFUSALS, *unsupported)


def _is_chosen(entry: ConfigEntry) -> bool:
    """Set on the topic itself, and not inherited from the broker."""
    return ConfigSource(entry.source) is ConfigSource.DYNAMIC_TOPIC_CONFIG


def _has_controller(metadata: ClusterMetadata) -> bool:
    """Without one, requests about topics only time out."""
    return metadata.controller_id in metadata.brokers


def _result(subject: str, reply: Future[Any]) -> Any:
    return clients.ask(subject, reply.result)

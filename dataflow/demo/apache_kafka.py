"""Real Apache Kafka: one KRaft node on loopback, run from its Maven artifacts."""

import signal
import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import tenacity
from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewTopic

from dataflow.demo import java
from dataflow.demo.child import Child
from dataflow.demo.embedded_kafka import PARTITIONS
from dataflow.demo.ports import HOST, free_port
from dataflow.errors import Fatal

_POM = Path(__file__).with_suffix(".pom.xml")
_CLUSTER_ID = "YWdlbnQtcGVyZm9ybWFuYw"
_JVM_OPTIONS = ["-Xmx1g", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true"]

_ONE_NODE = {
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "log.dirs": "data",
    "num.partitions": str(PARTITIONS),
    # As in production, so that a client which counts on it is found out.
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    # After a crash, the node can't register again until its old session has expired.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
}


class ApacheKafka:
    """`with ApacheKafka(directory) as kafka:` gives a running broker at `kafka.brokers`.

    `properties` add to or replace the server's, and `format_arguments` go to the storage tool
    (`--add-scram …`). A `secure_protocol` such as `SASL_SSL` adds a listener named SECURE at
    `kafka.secure_brokers`; the plain one stays, for setting things up. With `joins`, it is one
    more broker in that node's cluster, and needs a `node.id` of its own.
    """

    def __init__(
        self,
        directory: Path,
        *,
        properties: Mapping[str, str] | None = None,
        format_arguments: Sequence[str] = (),
        secure_protocol: str | None = None,
        joins: Self | None = None,
    ) -> None:
        self._directory = directory.absolute()
        self._format_arguments = format_arguments
        self._server: Child | None = None
        self.log = self._directory / "kafka.log"
        self.port = free_port()
        self.brokers = f"{HOST}:{self.port}"
        self.secure_brokers = f"{HOST}:{free_port()}" if secure_protocol else None

        self._controller: str = joins._controller if joins else f"{HOST}:{free_port()}"
        listeners = f"PLAINTEXT://{self.brokers}"
        if not joins:
            listeners += f",CONTROLLER://{self._controller}"
        protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT"
        if secure_protocol:
            listeners += f",SECURE://{self.secure_brokers}"
            protocols += f",SECURE:{secure_protocol}"
        self._properties = {
            **_ONE_NODE,
            "process.roles": "broker" if joins else "broker,controller",
            "controller.quorum.voters": f"1@{self._controller}",
            "listeners": listeners,
            "advertised.listeners": listeners,
            "listener.security.protocol.map": protocols,
            **(properties or {}),
        }

    @property
    def pid(self) -> int:
        assert self._server, "Kafka is not running"
        return self._server.pid

    def __enter__(self) -> Self:
        self._java = [str(java.runtime()), *_JVM_OPTIONS, "-cp", str(java.jars(_POM) / "*")]
        self._directory.mkdir(parents=True, exist_ok=True)
        lines = [f"{name}={value}\n" for name, value in self._properties.items()]
        (self._directory / "server.properties").write_text("".join(lines))
        self._format()
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()  # A clean stop takes seconds, and Kafka recovers from this one.

    def start(self) -> None:
        """Blocks until it serves clients, on the same port as before. Harmless if running."""
        if self._server:
            return
        command = [*self._java, "kafka.Kafka", "server.properties"]
        server = Child(command, self.log, cwd=self._directory)
        server.wait_until_ready("Apache Kafka", self._answers)
        self._server = server

    def stop(self) -> None:
        """A controlled shutdown."""
        self._end(signal.SIGTERM)

    def crash(self) -> None:
        self._end(signal.SIGKILL)

    def admin(self) -> AdminClient:
        return AdminClient({"bootstrap.servers": self.brokers, "log_level": 0})

    def create_topics(
        self, *names: str, partitions: int = PARTITIONS, config: Mapping[str, str] | None = None
    ) -> None:
        """Blocks until they can be written to, which is a moment after they exist."""
        admin = self.admin()
        topics = [NewTopic(name, partitions, config=dict(config or {})) for name in names]
        for created in admin.create_topics(topics).values():
            created.result()
        _await_leaders(admin, [TopicPartition(n, p) for n in names for p in range(partitions)])

    def _end(self, how: signal.Signals) -> None:
        if self._server:
            self._server.end(how)
            self._server = None

    def _format(self) -> None:
        options = f"format --ignore-formatted -c server.properties -t {_CLUSTER_ID}".split()
        result = subprocess.run(
            [*self._java, "kafka.tools.StorageTool", *options, *self._format_arguments],
            cwd=self._directory,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise Fatal(f"Apache Kafka could not format its storage:\n{result.stderr.strip()}")

    def _answers(self) -> bool:
        try:
            # The port first, since a refused Kafka client backs off for long.
            socket.create_connection((HOST, self.port), timeout=2).close()
            return bool(self.admin().list_topics(timeout=2).brokers)
        except (OSError, KafkaException):
            return False


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(KafkaException),
    wait=tenacity.wait_fixed(0.05),
    stop=tenacity.stop_after_delay(60),
    reraise=True,
)
def _await_leaders(admin: AdminClient, partitions: list[TopicPartition]) -> None:
    for end in admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest())).values():
        end.result()

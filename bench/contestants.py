"""Who runs, and with what command."""

import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

from bench.builds import java_peer, python_peer
from bench.datasets import INPUTS, ROLES, Dataset
from bench.processes import Command
from bench.servers import DATABASE, RUN_PREFIX, Servers
from dataflow.demo.ports import HOST, free_port

_COMMAND = Path(sysconfig.get_path("scripts")) / "agent-performance"
SNAPSHOT_SECONDS = 10
AMPLE_HEAP_MB = 6144


@dataclass(frozen=True)
class Product:
    processes: int = 1
    wrapper: Sequence[str] = ()  # around process 0
    settings: Mapping[str, str] = field(default_factory=dict)
    database: str = DATABASE

    def cli(self, servers: Servers, dataset: Dataset, *arguments: str) -> Command:
        """`agent-performance` with these arguments."""
        return Command([_COMMAND, *arguments], self._settings(servers, dataset))

    def commands(
        self, servers: Servers, dataset: Dataset, state: Path, *, stop_at_end: bool = True
    ) -> list[Command]:
        settings = {"REWARDS_STOP_AT_END": str(stop_at_end)} | self._settings(servers, dataset)
        addresses = ";".join(f"{HOST}:{free_port()}" for _ in range(self.processes))
        commands = []
        for number in range(self.processes):
            arguments = [sys.executable, "-m", "bytewax.run", "dataflow.flow"]
            arguments += ["-r", str(state / str(number)), "-s", str(SNAPSHOT_SECONDS), "-b", "0"]
            if self.processes > 1:
                arguments += ["-i", str(number), "-a", addresses]
            own = {"REWARDS_METRICS_ADDRESS": f"{HOST}:{free_port()}"}
            commands.append(Command(arguments, own | settings, () if number else self.wrapper))
        return commands

    def _settings(self, servers: Servers, dataset: Dataset) -> dict[str, str]:
        return {
            "REWARDS_KAFKA_BROKERS": servers.kafka.brokers,
            "REWARDS_DATABASE_URL": servers.postgres.url_of(self.database),
            **{f"REWARDS_{role.upper()}_TOPIC": dataset.topic(role) for role in ROLES},
            **self.settings,
        }


@dataclass(frozen=True)
class Peer:
    build: Callable[[str, Path], list[str | Path]]
    program: str
    threads: int = 1
    stream_processor: bool = False
    dedups_in_sql: bool = False  # so it needs the unique index from the start
    heap_mb: int | None = None  # of a JVM; without it, the heap is ample

    @property
    def has_heap(self) -> bool:
        return self.build is java_peer

    def commands(self, servers: Servers, dataset: Dataset, state: Path) -> list[Command]:
        postgres = servers.postgres
        login = f"user=postgres&password={postgres.password}"
        settings = {
            "BENCH_BROKERS": servers.kafka.brokers,
            "BENCH_DATABASE_URL": servers.url,
            "BENCH_JDBC_URL": f"jdbc:postgresql://{HOST}:{postgres.port}/{DATABASE}?{login}",
            "BENCH_GROUP": f"{RUN_PREFIX}{uuid4().hex[:8]}",
            "BENCH_STATE": str(state),
            "BENCH_EVENTS": str(dataset.events),
            "BENCH_THREADS": str(self.threads),
            **{f"BENCH_{role.upper()}_TOPIC": dataset.topic(role) for role in INPUTS},
        }
        program, *arguments = self.build(self.program, servers.work)
        if self.has_heap:
            least, most = (self.heap_mb, self.heap_mb) if self.heap_mb else (2048, AMPLE_HEAP_MB)
            arguments = [f"-Xms{least}m", f"-Xmx{most}m", *arguments]
        return [Command([program, *arguments], settings)]


Contestant = Product | Peer

# In the order of a round.
CONTESTANTS: dict[str, Contestant] = {
    "product": Product(),
    "loop": Peer(python_peer, "loop", dedups_in_sql=True),
    "kafka-streams": Peer(java_peer, "kafka-streams", stream_processor=True),
    "flink": Peer(java_peer, "flink", stream_processor=True),
    "product-x2": Product(processes=2),
    "kafka-streams-x2": Peer(java_peer, "kafka-streams", threads=2, stream_processor=True),
    "flink-x2": Peer(java_peer, "flink", threads=2, stream_processor=True),
    "quix": Peer(python_peer, "quix", stream_processor=True),
    "per-event": Peer(python_peer, "per_event", dedups_in_sql=True),
}

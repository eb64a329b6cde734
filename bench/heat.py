"""One contestant on one dataset, from an empty database: first load, then perhaps a rebuild."""

import shutil
from time import monotonic

from bench.builds import PEERS
from bench.check import Failed, check, ledger_indexes
from bench.contestants import CONTESTANTS, Contestant, Peer
from bench.datasets import Dataset
from bench.processes import Processes, ended_cpu_seconds, tree_cpu_seconds
from bench.reference import Expected
from bench.results import Figures
from bench.servers import Servers


class Heat:
    def __init__(self, servers: Servers, dataset: Dataset, name: str, who: Contestant) -> None:
        self.servers, self.dataset, self.contestant = servers, dataset, who
        self.logs = servers.work / "logs" / dataset.name / name
        self.logs.mkdir(parents=True, exist_ok=True)
        self.state = servers.work / "state"
        self._wipe_state()

        servers.reset()
        with servers.connect() as connection:
            self._indexes = ledger_indexes(connection)
            self._deferred: list[str] = []
            if isinstance(who, Peer) and who.writes:
                connection.execute((PEERS / "schema.sql").read_text())
                for index, statement in self._indexes.items():
                    if not (who.dedups_in_sql and "UNIQUE" in statement):
                        connection.execute(f"DROP INDEX rewards.{index}")
                        self._deferred.append(statement)

    def first_load(self) -> Figures:
        expected = self.dataset.loaded(self.servers.work).expected
        return self._checked_run(expected, dead_letters=expected.invalid)

    def rebuild(self) -> Figures:
        """After `first_load`."""
        self._wipe_state()
        return self._checked_run(self.dataset.loaded(self.servers.work).expected, dead_letters=0)

    def run(self) -> Figures:
        """Times everything from starting the processes to having the indexes."""
        servers = self.servers
        commands = self.contestant.commands(servers, self.dataset, self.state)
        servers.settle()
        with servers.connect() as connection:
            before, began = self._cpu(), monotonic()
            with Processes(commands, self.logs) as processes:
                processes.finish(seconds=120 + self.dataset.events / 5_000)
            for statement in self._deferred:
                connection.execute(statement)
            seconds, after = monotonic() - began, self._cpu()
        return {
            "seconds": seconds,
            "events_per_second": self.dataset.events / seconds,
            **{name: after[name] - before[name] for name in after},
            "peak_mb": processes.peak_megabytes,
        }

    def check(self, expected: Expected) -> None:
        with self.servers.connect() as connection:
            check(connection, expected, self._indexes)

    def _checked_run(self, expected: Expected, dead_letters: int) -> Figures:
        dlq = self.dataset.topic("dlq")
        earlier = sum(self.servers.ends(dlq))
        figures = self.run()
        if self.contestant is not CONTESTANTS["floor"]:
            self.check(expected)
        if (written := sum(self.servers.ends(dlq)) - earlier) != dead_letters:
            raise Failed(f"wrote {written} dead letters, not {dead_letters}")
        return figures

    def _cpu(self) -> Figures:
        return {
            "cpu_seconds": ended_cpu_seconds(),
            "postgres_cpu_seconds": tree_cpu_seconds(self.servers.postgres.pid),
            "kafka_cpu_seconds": tree_cpu_seconds(self.servers.kafka.pid),
        }

    def _wipe_state(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)
        self.state.mkdir()

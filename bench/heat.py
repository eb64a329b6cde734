"""One contestant on one dataset, from a fresh database: an empty one, or a copy of a ledger."""

import shutil
from time import monotonic
from typing import NamedTuple

from bench.builds import PEERS
from bench.check import Failed, check, ledger_indexes
from bench.contestants import Contestant, Peer
from bench.datasets import Dataset
from bench.ledgers import Ledger
from bench.processes import ended_cpu_seconds, run_to_end, tree_cpu_seconds
from bench.reference import Expected
from bench.results import Figures
from bench.servers import EMPTY, Servers


class Entry(NamedTuple):
    name: str  # of the contestant
    dataset: Dataset
    ledger: Ledger | None = None

    @property
    def work(self) -> str:
        """What it is given to do, in a few words."""
        return " ".join(each.name for each in (self.dataset, self.ledger) if each)


class Heat:
    def __init__(self, servers: Servers, entry: Entry, who: Contestant) -> None:
        self.servers, self.contestant = servers, who
        self.dataset, self.ledger = entry.dataset, entry.ledger
        self.logs = servers.logs(*entry.work.split(), entry.name)
        self.state = servers.work / "state"
        self._wipe_state()

        servers.reset(self.ledger.name if self.ledger else EMPTY)
        if self.ledger and not isinstance(who, Peer):
            shutil.copytree(self.ledger.state(servers.work), self.state, dirs_exist_ok=True)
        with servers.connect() as connection:
            self._indexes = ledger_indexes(connection)
            self._deferred: list[str] = []
            # A server that has been in use holds the indexes in memory. A new copy doesn't.
            if self.ledger:
                connection.execute("CREATE EXTENSION pg_prewarm")
                for index in self._indexes:
                    connection.execute("SELECT pg_prewarm(%s)", [f"rewards.{index}"])
            if isinstance(who, Peer):
                connection.execute((PEERS / "schema.sql").read_text())
                for index, statement in self._indexes.items():
                    if not self.ledger and not (who.dedups_in_sql and "UNIQUE" in statement):
                        connection.execute(f"DROP INDEX rewards.{index}")
                        self._deferred.append(statement)

    def load(self, patience: float | None = None) -> Figures:
        expected = self.dataset.expected(self.servers.work)
        return self._checked_run(expected, expected.invalid, patience)

    def rebuild(self) -> Figures:
        """After `load`."""
        self._wipe_state()
        return self._checked_run(self.dataset.expected(self.servers.work), dead_letters=0)

    def verify(self) -> Figures:
        """It fails unless it finds every row right."""
        command = self.contestant.cli(self.servers, self.dataset, "verify")
        self.servers.settle()
        return run_to_end([command], self.logs, 600)

    def check(self, expected: Expected) -> None:
        """Adds the rows that the ledger began with to `expected`."""
        if self.ledger:
            expected.add_rows(self.ledger.contents(self.servers.work).rows)
        with self.servers.connect() as connection:
            check(connection, expected, self._indexes)

    def _checked_run(
        self, expected: Expected, dead_letters: int, patience: float | None = None
    ) -> Figures:
        dlq = self.dataset.topic("dlq")
        earlier = sum(self.servers.ends(dlq))
        figures = self._run(patience or 120 + self.dataset.events / 5_000)
        self.check(expected)
        if (written := sum(self.servers.ends(dlq)) - earlier) != dead_letters:
            raise Failed(f"wrote {written} dead letters, not {dead_letters}")
        return figures

    def _run(self, patience: float) -> Figures:
        """Times everything from starting the processes to having the indexes."""
        servers = self.servers
        commands = self.contestant.commands(servers, self.dataset, self.state)
        servers.settle()
        with servers.connect() as connection:
            before, began = self._cpu(), monotonic()
            peak_mb = run_to_end(commands, self.logs, patience)["peak_mb"]
            for statement in self._deferred:
                connection.execute(statement)
            seconds, after = monotonic() - began, self._cpu()
        return {
            "seconds": seconds,
            "events_per_second": self.dataset.events / seconds,
            **{name: after[name] - before[name] for name in after},
            "peak_mb": peak_mb,
        }

    def _cpu(self) -> Figures:
        return {
            "cpu_seconds": ended_cpu_seconds(),
            "postgres_cpu_seconds": tree_cpu_seconds(self.servers.postgres.pid),
            "kafka_cpu_seconds": tree_cpu_seconds(self.servers.kafka.pid),
        }

    def _wipe_state(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)
        self.state.mkdir()

"""The product as an operator runs it: its commands, settings and recovery directories."""

import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from dataflow.demo.child import bare_environment
from dataflow.demo.ports import HOST, free_port
from tests.support.database import Database
from tests.support.topics import Topics
from tests.support.waiting import PATIENCE_SECONDS
from tests.support.worker import Worker

_COMMAND = Path(sysconfig.get_path("scripts")) / "agent-performance"


class Deployment:
    """Every worker that it starts is killed when its block ends.

    Settings are given by their lower-case names, as in `currencies="RUB"`, and None unsets one.
    """

    def __init__(self, database, topics, directory):
        self.database, self.topics, self.directory = database, topics, directory
        self.workers = []

    @classmethod
    @contextmanager
    def anew(cls, postgres, kafka, directory):
        """With a database and topics that end with it, for tests that share one deployment."""
        with (
            Database(postgres) as database,
            Topics(kafka) as topics,
            cls(database, topics, directory) as deployment,
        ):
            yield deployment

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()

    @property
    def worker(self):
        """The latest."""
        return self.workers[-1]

    def recovery_directory(self, process=0):
        return self.directory / f"recovery-{process}"

    def wipe(self, process=0):
        shutil.rmtree(self.recovery_directory(process))

    def launch(self, *arguments, recovery=True, process=0, **settings):
        """Starts a worker, with `arguments` for `bytewax.run`, and returns at once."""
        command = [sys.executable, "-m", "bytewax.run", "dataflow.flow", *arguments]
        if recovery:
            command += ["-r", self.recovery_directory(process), "-s", "1", "-b", "0"]
        environment = self.environment(**{"metrics_address": f"{HOST}:{free_port()}", **settings})
        log = self.directory / f"worker-{len(self.workers) + 1}.log"
        self.workers.append(Worker(command, environment, log))
        return self.worker

    def launch_cluster(self, processes, *arguments, **options):
        addresses = ";".join(f"{HOST}:{free_port()}" for _ in range(processes))
        return [
            self.launch(*arguments, "-i", str(process), "-a", addresses, process=process, **options)
            for process in range(processes)
        ]

    def start(self, *arguments, **options):
        """A worker that is live and has caught up, and keeps running."""
        worker = self.launch(*arguments, **options)
        worker.wait_for_log("caught-up")
        return worker

    def run(self, *arguments, **options):
        """A worker that has read to the end of the topics and exited with 0."""
        worker = self.launch(*arguments, stop_at_end="true", **options)
        assert worker.wait() == 0, worker.tail()
        return worker

    def settle(self, worker=None):
        """Waits until the stored positions cover all that has been sent: up to an epoch."""
        ends = self.topics.ends()
        worker = worker or self.worker
        worker.wait_for(lambda: self.database.positions() == ends, f"the positions {ends}")

    def feed(self, *items):
        """Sends events and messages to a running worker, and waits until it is done with them."""
        origins = self.topics.send(*items)
        self.settle()
        return origins

    def record(self, *events):
        """Sends new facts to a running worker, and waits until they are in the ledger.

        Quicker than `feed`, since it doesn't wait for the epoch to close.
        """
        origins = self.topics.send(*events)
        self.wait_for_facts(*events)
        return origins

    def wait_for_facts(self, *events):
        wanted = {(event.accrual, event.kind) for event in events}
        self.worker.wait_for(
            lambda: wanted <= {(fact.accrual_id, fact.kind) for fact in self.database.facts()},
            f"{len(wanted)} facts to reach the ledger",
        )

    def row(self, event):
        """The row that the event names, or None."""
        return self.database.rows().get(event.row)

    def command(self, *arguments, **settings):
        """Runs `agent-performance` to its end."""
        return subprocess.run(
            [_COMMAND, *arguments],
            env=self.environment(**settings),
            cwd=self.directory,
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )

    def environment(self, **settings):
        # A developer's own settings must never point a test at a real database or broker.
        inherited = bare_environment()
        own = {"REWARDS_DATABASE_URL": self.database.url, **self.topics.settings}
        own |= {f"REWARDS_{name.upper()}": value for name, value in settings.items()}
        return inherited | {name: str(value) for name, value in own.items() if value is not None}

"""A deployment under steady traffic and a reader's eye, ready to have things go wrong."""

import socket
from contextlib import ExitStack, suppress
from random import Random

from dataflow.demo.ports import HOST, free_port
from tests.faults.proxy import Proxy
from tests.faults.reader import Reader
from tests.faults.traffic import Traffic
from tests.support.reference import fold
from tests.support.waiting import wait_for

# Long enough for a worker's longest pause between two attempts.
RECOVERY_SECONDS = 120


class Site:
    """There is no supervisor: a process that exits stays down until `relaunch`, and fails waits."""

    def __init__(self, deployment, *, seed=0, per_second=20):
        self.deployment = deployment
        self.database, self.topics = deployment.database, deployment.topics
        self.postgres, self.kafka = self.database.postgres, self.topics.kafka
        self.random = Random(seed)
        self.proxy = Proxy(self.postgres.port)
        self.reader = Reader(self.database)
        self.traffic = Traffic(self.topics, seed, per_second)
        self.processes = []
        self.settings = {
            "database_url": self.database.url.replace(
                f":{self.postgres.port}/", f":{self.proxy.port}/"
            ),
            "database_timeout_seconds": 3,
            "lease_seconds": 4,
            "kept_in_memory": 25,  # so that pages forget, every epoch or two
        }

    def __enter__(self):
        with ExitStack() as stack:
            for part in self.proxy, self.reader, self.traffic:
                stack.enter_context(part)
            self._parts = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._parts.close()

    @property
    def lead(self):
        return self.processes[0]

    def launch(self, processes=1, workers=1, **settings):
        self.settings |= settings
        self.workers = workers
        self._addresses = ";".join(self._reserve_an_address() for _ in range(processes))
        self.processes = [None] * processes
        self.processes = [self._launch(number) for number in range(processes)]

    def _reserve_an_address(self):
        """A process listens only while its cluster forms. Later, others could take its port."""
        holder = self._parts.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind((HOST, port := free_port()))
        return f"{HOST}:{port}"

    def start(self, *shape, **settings):
        self.launch(*shape, **settings)
        self.await_flow()

    def relaunch(self):
        """What a supervisor does: start again those processes that have exited."""
        for number, process in enumerate(self.processes):
            if process.exit_code is not None:
                self.processes[number] = self._launch(number)

    def _launch(self, number):
        arguments = ["-w", str(self.workers)]
        if len(self.processes) > 1:
            arguments += ["-i", str(number), "-a", self._addresses]
        return self.deployment.launch(*arguments, process=number, **self.settings)

    def stop(self):
        """SIGTERM to any one process, after which all must exit with 0."""
        self.random.choice(self.processes).stop()
        assert {process.wait() for process in self.processes} == {0}

    def kill(self):
        for process in self.processes:
            process.kill()

    def run(self):
        """The latest run's row."""
        return self.database.query(
            "SELECT * FROM rewards.agent_performance_runs ORDER BY number DESC LIMIT 1"
        )[0]

    def wait_for(self, condition, what):
        """As `waiting.wait_for`, but fails at once if a process exits."""
        __tracebackhide__ = True

        def holds():
            for process in self.processes:
                assert process.exit_code is None, f"{process.name} exited:\n{process.tail(8)}"
            return condition()

        return wait_for(holds, what, RECOVERY_SECONDS)

    def await_flow(self):
        """Waits until every process is ready, and the ledger has all that was sent up to now."""
        self.traffic.send(5)
        awaited = {(event.accrual, event.kind) for event in self.traffic.events.copy()}
        self.wait_for(self._is_ready, "every process to be ready")
        self.wait_for(lambda: awaited <= self._facts(), "the ledger to catch up")
        self.wait_for(self._is_ready, "every process to be ready")

    def await_snapshot(self):
        """Waits until an epoch has closed over all that Kafka has now, and returns those ends."""
        ends = self.topics.ends()

        def covered():
            positions = self.database.positions()
            return all(positions.get(partition, 0) >= end for partition, end in ends.items())

        self.wait_for(covered, f"the positions {ends}")
        return ends

    def settle(self):
        """Ends the traffic, and waits until the workers are done with it."""
        self.traffic.finish()
        self.wait_for(self._is_ready, "every process to be ready")
        self.await_snapshot()

    def wrong_rows(self):
        """Those that the reader ever saw wrong, and those that now differ from the reference."""
        self.reader.look()
        rows, expected = self.database.rows(), fold(self.traffic.events)
        return self.reader.wrong | {
            key: f"ended as {rows.get(key)}, not {expected.get(key)}"
            for key in {*rows, *expected}
            if rows.get(key) != expected.get(key)
        }

    def lost_dead_letters(self):
        return set(self.traffic.invalid) - {letter.origin for letter in self.topics.dead_letters()}

    def assert_exact(self):
        self.await_flow()
        self.settle()
        assert self.wrong_rows() == {}
        assert self.lost_dead_letters() == set()
        assert len(self.database.facts()) == len(self._facts())

    def _facts(self):
        facts = "SELECT accrual_id, kind FROM rewards.agent_performance_facts"
        return set(self.database.query(facts))

    def _is_ready(self):
        return all(probe(process, "/readyz") == (200, "ok") for process in self.processes)


def probe(process, path):
    """The status and text of a health page, or None while the process isn't listening."""
    with suppress(OSError):
        status, text = process.get(path)
        return status, text.strip()
    return None

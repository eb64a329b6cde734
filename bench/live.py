"""The product while it holds many accruals: restarts, latency and idling, from one load."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from time import monotonic, sleep

from confluent_kafka import Consumer, TopicPartition

from bench import latency
from bench.check import Failed
from bench.contestants import SNAPSHOT_SECONDS
from bench.heat import Heat
from bench.processes import Processes, tree_cpu_seconds
from bench.reference import Expected, Reference
from bench.results import Figures

MEASUREMENTS = ("restart", "restart-after-kill", "latency", "idle")

_LIVE = rb'"event": ?"live"'
_NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"


def measure(heat: Heat, restarts: int, seconds: float, idle_seconds: float) -> dict[str, list]:
    """The samples of each measurement, once the final result has been checked."""
    heat.run()
    with heat.servers.connect() as connection:
        connection.execute("VACUUM ANALYZE")  # as in a database that has been up for a while
    heat.servers.settle()

    samples: dict[str, list[Figures]] = {name: [] for name in MEASUREMENTS}
    for _ in range(restarts - 1):
        with _started(heat, samples["restart"]) as processes:
            processes.stop()
    with _started(heat, samples["restart"]) as processes:
        before = processes.cpu_seconds()
        figures = latency.measure(heat.servers, heat.dataset, seconds)
        figures["cpu_percent"] = 100 * (processes.cpu_seconds() - before) / seconds
        samples["latency"] = [figures]
        # The next epoch snapshots the last events, and the one after deletes the snapshot before.
        sleep(2 * SNAPSHOT_SECONDS + 2)
        samples["idle"] = [_idle(heat, processes, idle_seconds)]
    with _started(heat, samples["restart-after-kill"]) as processes:
        processes.stop()

    expected = _with_live_traffic(heat)
    heat.check(expected)
    samples["latency"][0]["accruals"] = expected.ledger["Created"].facts
    return samples


@contextmanager
def _started(heat: Heat, samples: list[Figures]) -> Iterator[Processes]:
    """Live processes, which are killed if the block doesn't stop them."""
    commands = heat.contestant.commands(heat.servers, heat.dataset, heat.state, stop_at_end=False)
    began = monotonic()
    with Processes(commands, heat.logs) as processes:
        processes.wait_until(lambda: processes.logged(_LIVE), 300, "go live")
        samples.append({"seconds": monotonic() - began, "peak_mb": processes.peak_megabytes})
        yield processes


def _idle(heat: Heat, processes: Processes, seconds: float) -> Figures:
    servers = heat.servers
    with servers.connect() as connection:

        def used() -> tuple[float, float, int]:
            (transactions,) = connection.execute(_NEXT_TRANSACTION).fetchone()
            return processes.cpu_seconds(), tree_cpu_seconds(servers.postgres.pid), transactions

        def autovacuum(state: str) -> None:
            connection.execute(f"ALTER SYSTEM SET autovacuum = {state}")
            connection.execute("SELECT pg_reload_conf()")

        autovacuum("off")  # its writes would count as the product's
        try:
            before = used()
            sleep(seconds)
            own, postgres, writes = (b - a for a, b in zip(before, used(), strict=True))
        finally:
            autovacuum("on")
    return {
        "cpu_percent": 100 * own / seconds,
        "postgres_cpu_percent": 100 * postgres / seconds,
        "writes": writes,
    }


def _with_live_traffic(heat: Heat) -> Expected:
    """What the dataset held when it was loaded, and all that any run has appended since."""
    servers, dataset = heat.servers, heat.dataset
    loaded = dataset.loaded(servers.work)
    reference, places, appended = Reference(loaded.expected), [], 0
    for role, ends in loaded.ends.items():
        places += [TopicPartition(dataset.topic(role), *end) for end in enumerate(ends)]
        appended += sum(servers.ends(dataset.topic(role))) - sum(ends)

    settings = {"group.id": "bench", "enable.auto.commit": False, "fetch.queue.backoff.ms": 5}
    with closing(Consumer({"bootstrap.servers": servers.kafka.brokers, **settings})) as consumer:
        consumer.assign(places)
        for _ in range(appended):
            message = consumer.poll(60)
            if message is None or message.error():
                raise Failed("the live traffic couldn't be read back")
            message_id = dict(message.headers())["MessageId"]
            reference.add(message.value(), message_id, message.partition(), message.offset())
    return loaded.expected

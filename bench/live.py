"""The product on a large ledger: restarts, latency, idling and an amendment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from time import monotonic, sleep
from uuid import uuid4

from bench.contestants import SNAPSHOT_SECONDS
from bench.heat import Heat
from bench.latency import LiveTraffic
from bench.ledgers import Accrual
from bench.processes import Processes, run_to_end, tree_cpu_seconds
from bench.reference import Row
from bench.results import Figures
from bench.servers import RUN_PREFIX

_LIVE = rb'"event": ?"live"'
_NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint"

_WARMING_SECONDS = 10  # until then, the broker's compiler takes most of a core
_AMENDMENT_SECONDS = 60  # at most
_AROUND_AMENDMENT_SECONDS = 2


def measure(
    heat: Heat, restarts: int, seconds: float, idle_seconds: float
) -> Iterator[tuple[str, Figures]]:
    """Each sample with its name, as it is taken. Raises `Failed` at the end if a row is wrong."""
    servers = heat.servers
    heat.dataset = replace(heat.dataset, own_name=f"{RUN_PREFIX}{uuid4().hex[:8]}")
    heat.dataset.create_topics(servers)
    contents = heat.ledger.contents(servers.work)
    servers.settle()

    with closing(LiveTraffic(servers, heat.dataset, contents.confirmed)) as traffic:
        with started(heat) as (processes, _):
            traffic.measure(_WARMING_SECONDS)
            yield "latency", traffic.measure(seconds)
            # The next epoch snapshots the last events, and the one after deletes the one before.
            sleep(2 * SNAPSHOT_SECONDS + 2)
            yield "idle", _idle(heat, processes, idle_seconds)
            yield "amendment", _amendment(heat, traffic, contents.paid)
            yield "memory", {"peak_mb": processes.peak_megabytes}
        with started(heat) as (processes, figures):
            yield "restart-after-kill", figures
            processes.stop()
        for _ in range(restarts):
            with started(heat) as (processes, figures):
                yield "restart", figures
                processes.stop()

    # It reads whatever it had yet to when it was last stopped.
    run_to_end(heat.contestant.commands(servers, heat.dataset, heat.state), heat.logs, 600)
    voided = contents.paid
    effect = Row("RUB", won=-1, accrued=-voided.amount, paid=-voided.amount)
    traffic.expected.add_rows({voided.agent + voided.tenant: effect})
    heat.check(traffic.expected)


@contextmanager
def started(heat: Heat) -> Iterator[tuple[Processes, Figures]]:
    """Live processes, which are killed if the block doesn't stop them."""
    commands = heat.contestant.commands(heat.servers, heat.dataset, heat.state, stop_at_end=False)
    began = monotonic()
    with Processes(commands, heat.logs) as processes:
        processes.wait_until(lambda: processes.logged(_LIVE), 600, "go live")
        yield processes, {"seconds": monotonic() - began, "peak_mb": processes.peak_megabytes}


def _amendment(heat: Heat, traffic: LiveTraffic, accrual: Accrual) -> Figures:
    """The delays of events while an accrual is voided, and the seconds that the command took."""
    arguments = "void", "--accrual", accrual.id, "--reason", "A benchmark", "--yes"
    command = heat.contestant.cli(heat.servers, heat.dataset, *arguments)
    taken: Figures = {}

    def void() -> None:
        sleep(_AROUND_AMENDMENT_SECONDS)
        taken["seconds"] = run_to_end([command], heat.servers.logs("void"), 600)["seconds"]
        sleep(_AROUND_AMENDMENT_SECONDS)

    return traffic.measure(_AMENDMENT_SECONDS, void) | taken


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

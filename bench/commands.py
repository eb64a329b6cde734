"""Times the operator's commands on a large ledger: `python -m bench.commands --help`."""

import os
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import psycopg

from dataflow.demo.child import Child, bare_environment
from dataflow.demo.embedded_kafka import EmbeddedKafka
from dataflow.demo.postgres import Postgres
from dataflow.store.sql import queries

COMMAND = Path(sysconfig.get_path("scripts")) / "agent-performance"

# Each accrual is created, confirmed, and then paid or, one time in ten, cancelled.
# An agent has two rows. Accruals are dealt to the rows in turn, so a row's facts lie far apart.
LEDGER = """
INSERT INTO rewards.agent_performance_topics (name, kafka_id) VALUES ('created', '');
INSERT INTO rewards.agent_performance_runs (rebuild, shadow, commit_number)
VALUES (false, false, 1 + {accruals} / 10000);

INSERT INTO rewards.agent_performance_facts
SELECT md5('accrual' || n)::uuid, kind, md5('agent' || n % {rows} / 2)::uuid,
       md5('tenant' || n % {rows} % 50)::uuid, 'RUB', (n * 7919 % 9000000 + 1000) * 0.01,
       CASE kind WHEN 'Cancelled' THEN 'DealCancelled' END, CASE kind WHEN 'Created' THEN at END,
       false, md5(kind || n)::uuid, at, 1, 0, n, 1 + n / 10000
FROM generate_series(0, {accruals} - 1::bigint) AS n,
     LATERAL (SELECT timestamptz '2026-01-01Z' + n * interval '1 second' AS at) AS clock,
     unnest(ARRAY[
         'Created', 'Confirmed', CASE hashint8(n) % 10 WHEN 0 THEN 'Cancelled' ELSE 'Paid' END
     ]) AS kind;

INSERT INTO rewards.agent_performance
SELECT agent_user_id, tenant_id,
       sum(CASE kind WHEN 'Created' THEN 1 WHEN 'Cancelled' THEN -1 END),
       count(*) FILTER (WHERE kind = 'Cancelled'),
       sum(CASE kind WHEN 'Created' THEN amount WHEN 'Cancelled' THEN -amount END),
       coalesce(sum(amount) FILTER (WHERE kind = 'Paid'), 0),
       'RUB', min(completed_at), max(completed_at)
FROM rewards.agent_performance_facts
GROUP BY agent_user_id, tenant_id;
"""
# Creations that were sent again with a hundredth of their amount.
CONFLICTS = """
INSERT INTO rewards.agent_performance_conflicts
SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount * 0.01, cancel_reason,
       completed_at, voided, message_id, occurred_at, 1, 1, kafka_offset, commit_number
FROM rewards.agent_performance_facts
WHERE kind = 'Created' AND kafka_offset < %s
"""
SAMPLE = "SELECT accrual_id, agent_user_id, tenant_id FROM rewards.agent_performance_facts LIMIT 1"
LATEST_LIVE_RUN = "SELECT max(number) FROM rewards.agent_performance_runs WHERE live_at IS NOT NULL"


class Bench:
    """A private database, filled, and the commands pointed at it."""

    def __init__(self, folder: Path, url: str, brokers: str) -> None:
        self.folder = folder
        self.database = psycopg.connect(url, autocommit=True)
        self.environment = bare_environment() | {
            "REWARDS_DATABASE_URL": url,
            "REWARDS_KAFKA_BROKERS": brokers,
            "REWARDS_METRICS_ADDRESS": "off",
        }

    def fill(self, facts: int, rows: int) -> None:
        self.run("init")
        self.database.execute("SET work_mem = '256MB'; SET maintenance_work_mem = '512MB'")
        self.database.execute(queries.drop_indexes.sql)
        self.database.execute(LEDGER.format(accruals=facts // 3, rows=rows))
        self.database.execute(queries.create_indexes.sql)
        self.database.execute("VACUUM ANALYZE")
        self.database.execute("CHECKPOINT")

    def run(self, *arguments: object) -> tuple[float, float]:
        """Seconds, with start-up, and peak megabytes, which Linux never puts below our own."""
        began = time.monotonic()
        command = [COMMAND, *map(str, arguments)]
        process = subprocess.Popen(command, env=self.environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise click.ClickException(f"{arguments[0]} exited with {process.returncode}")
        unit = 2**20 if sys.platform == "darwin" else 2**10
        return time.monotonic() - began, usage.ru_maxrss / unit

    def report(self, name: str, *arguments: object, times: int = 3) -> None:
        seconds, megabytes = sorted(self.run(*arguments) for _ in range(times))[times // 2]
        click.echo(f"{name:36} {seconds:7.2f} s {megabytes:6.0f} MB")

    def await_new_live_run(self, worker: Child, after: int | None) -> int:
        while (number := self.database.execute(LATEST_LIVE_RUN).fetchone()[0]) == after:
            if worker.poll() is not None:
                raise click.ClickException(f"The worker has ended: {worker.log.read_text()[-500:]}")
            time.sleep(0.05)
        return number


@contextmanager
def filled(facts: int, rows: int) -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(Path(folder)) as postgres,
        EmbeddedKafka() as kafka,
    ):
        bench = Bench(Path(folder), postgres.url, kafka.brokers)
        with bench.database:
            bench.fill(facts, rows)
            click.echo(f"{facts:,} facts, {rows:,} rows")
            yield bench


@click.group()
def main() -> None:
    """Times the real commands, start-up included, on a private PostgreSQL."""


@main.command()
@click.option("--facts", default=10_000_000, show_default=True)
@click.option("--rows", default=20_000, show_default=True)
def questions(facts: int, rows: int) -> None:
    """show, top, explain, status and verify. The quick ones give the median of three."""
    with filled(facts, rows) as bench:
        accrual, agent, tenant = bench.database.execute(SAMPLE).fetchone()
        bench.report("show", "show", agent)
        bench.report("top", "top")
        bench.report("top --tenant", "top", "--tenant", tenant)
        bench.report("explain", "explain", agent)
        bench.report("explain --accrual", "explain", "--accrual", accrual)
        bench.report("status, the first time", "status", times=1)
        bench.report("status", "status")
        bench.report("verify", "verify", times=1)


@main.command()
@click.option("--facts", default=1_000_000, show_default=True)
@click.option("--rows", default=20_000, show_default=True)
@click.option("--amended", default=50_000, show_default=True)
def amendments(facts: int, rows: int, amended: int) -> None:
    """Preview and apply each amendment under a worker, until that is live again."""
    with filled(facts, rows) as bench:
        bench.database.execute(CONFLICTS, [amended])
        ids = bench.database.execute("SELECT accrual_id FROM rewards.agent_performance_conflicts")
        file = bench.folder / "ids.txt"
        file.write_text("".join(f"{each}\n" for (each,) in ids))
        flow = [sys.executable, "-m", "bytewax.run", "dataflow.flow", "-rstate", "-s10", "-b0"]
        worker = Child(flow, bench.folder / "worker.log", cwd=bench.folder, env=bench.environment)
        try:
            run = bench.await_new_live_run(worker, None)
            for action in (["supersede"], ["void"], ["void", "--undo"]):
                name = f"{' '.join(action)}, {amended:,} facts"
                arguments = [*action, "--file", file, "--kind", "Created", "--reason", "a bench"]
                bench.report(f"{name}: preview", *arguments, "--dry-run", times=1)
                began = time.monotonic()
                bench.report("  apply", *arguments, "--yes", times=1)
                run = bench.await_new_live_run(worker, run)
                click.echo(f"{'  apply, until live again':36} {time.monotonic() - began:7.2f} s")
                bench.run("verify")
        finally:
            worker.end()


if __name__ == "__main__":
    main()

"""Times the operator's commands on a large ledger: `python -m bench.commands --help`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from bench import datasets, ledgers, servers
from bench.check import Failed
from bench.contestants import Product
from bench.heat import Entry, Heat
from bench.live import started
from bench.processes import run_to_end
from dataflow.errors import Fatal

SAMPLE = "SELECT accrual_id, agent_user_id, tenant_id FROM rewards.agent_performance_facts LIMIT 1"

# Creations that were sent again with a hundredth of their amount.
_CONFLICTS = """
    INSERT INTO rewards.agent_performance_conflicts (
        accrual_id, kind, agent_user_id, tenant_id, currency_id, amount, completed_at, voided,
        message_id, occurred_at, topic_number, kafka_partition, kafka_offset, commit_number
    )
    SELECT accrual_id, kind, agent_user_id, tenant_id, currency_id, amount * 0.01, completed_at,
           false, message_id, occurred_at, topic_number, kafka_partition + 1, kafka_offset,
           commit_number
    FROM rewards.agent_performance_facts
    WHERE kind = 'Created' AND kafka_offset < %s
    RETURNING accrual_id
"""

work_option = click.option("--work", type=Path, default=servers.WORK, help="Kept between runs.")


@contextmanager
def filled(facts: int, work: Path) -> Iterator[Heat]:
    """The product on a copy of a ledger of that size."""
    ledger = ledgers.Ledger.of_facts(facts, seed=1)
    try:
        with servers.running(work.absolute()) as both:
            datasets.prepare(both, [ledgers.NO_EVENTS])
            ledgers.prepare_empty(both)
            ledgers.prepare(both, ledger)
            yield Heat(both, Entry("product", ledgers.NO_EVENTS, ledger), Product())
    except (Fatal, Failed) as error:
        raise click.ClickException(str(error)) from None


def _report(heat: Heat, name: str, *arguments: object, times: int = 3) -> None:
    command = heat.contestant.cli(heat.servers, heat.dataset, *map(str, arguments))
    runs = [run_to_end([command], heat.servers.logs("commands"), 600) for _ in range(times)]
    median = sorted(runs, key=lambda run: run["seconds"])[times // 2]
    click.echo(f"{name:36} {median['seconds']:7.2f} s {median['peak_mb']:6.0f} MB")


@click.group()
def main() -> None:
    """Times the real commands, start-up included, on a private PostgreSQL."""


@main.command()
@click.option("--facts", default=10_000_000, show_default=True)
@work_option
def questions(facts: int, work: Path) -> None:
    """show, top, explain and status, each the median of three."""
    with filled(facts, work) as heat, heat.servers.connect() as database:
        accrual, agent, tenant = database.execute(SAMPLE).fetchone()
        _report(heat, "show", "show", agent)
        _report(heat, "top", "top")
        _report(heat, "top --tenant", "top", "--tenant", tenant)
        _report(heat, "explain", "explain", agent)
        _report(heat, "explain --accrual", "explain", "--accrual", accrual)
        _report(heat, "status, the first time", "status", times=1)
        _report(heat, "status", "status")


@main.command()
@click.option("--facts", default=1_000_000, show_default=True)
@click.option("--amended", default=50_000, show_default=True)
@work_option
def amendments(facts: int, amended: int, work: Path) -> None:
    """Preview and apply each amendment under a live worker."""
    with filled(facts, work) as heat, heat.servers.connect() as database, started(heat):
        file = heat.logs / "ids.txt"
        file.write_text("".join(f"{each}\n" for (each,) in database.execute(_CONFLICTS, [amended])))
        for action in (["supersede"], ["void"], ["void", "--undo"]):
            name = f"{' '.join(action)}, {amended:,} facts"
            arguments = [*action, "--file", file, "--kind", "Created", "--reason", "a bench"]
            _report(heat, f"{name}: preview", *arguments, "--dry-run", times=1)
            _report(heat, "  apply", *arguments, "--yes", times=1)
            _report(heat, "  verify", "verify", times=1)


if __name__ == "__main__":
    main()

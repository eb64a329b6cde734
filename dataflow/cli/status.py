"""`agent-performance status`."""

import click
from msgspec import structs

from dataflow.admin.reports import worker_status
from dataflow.admin.reports.findings import findings
from dataflow.cli.conventions import cell, json_option, print_json, print_table, progress
from dataflow.cli.rows import SHADOW
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store.connection import session


@click.command()
@click.option("--check", is_flag=True, help="Exit 3 unless the worker is live.")
@json_option
@click.pass_context
def status(context: click.Context, check: bool, as_json: bool) -> None:
    """Say what the worker is doing, how far behind it is, and what needs a look.

    Positions are stored once an epoch (the worker's -s), so a live worker shows a little lag.
    If Kafka can't be asked, it prints the rest and exits 1.

    \b
    Examples:
      agent-performance status
      agent-performance status --json | jq .lag
    """
    settings = Settings.load()
    partitions, dead_letters, trouble = None, None, None
    with session(settings) as connection:
        worker = worker_status.worker(connection)
        try:
            cluster = Cluster(settings)
            partitions = worker_status.partitions(connection, cluster)
            dead_letters = cluster.size(settings.dlq_topic)
        except (Unavailable, Fatal) as error:
            trouble = error
        lag = None if partitions is None else sum(each.lag for each in partitions)
        if not as_json:
            _print_progress(worker, partitions or [], lag)
        with progress("Counting the ledger's new facts"):
            found = findings(connection)

    if as_json:
        kafka = {"lag": lag, "dead_letters": dead_letters, "partitions": partitions}
        print_json(structs.asdict(worker) | structs.asdict(found) | kafka)
    else:
        counts: list[tuple[int | None, str]] = [
            (dead_letters, "dead letters in the DLQ"),
            (worker.withheld_dead_letters if worker.shadow else None, "dead letters withheld"),
            (worker.conflicts, "conflicts"),
            (found.anomalies, "anomalies"),
            (found.currency_clashes, "rows with a currency clash"),
            (found.awaiting_creation, "facts waiting for their creation"),
        ]
        print_table("To look at", ("Count", "Of"), [row for row in counts if row[0] is not None])
    if trouble:
        raise trouble
    if check and worker.mode != "live":
        context.exit(3)


def _print_progress(
    worker: worker_status.Worker, partitions: list[worker_status.Partition], lag: int | None
) -> None:
    details = {
        "in shadow": worker.shadow,
        "rebuilding": worker.rebuilding,
        f"{worker.facts_synced:,} of {worker.facts_to_sync or 0:,} facts": (
            worker.mode == "syncing" and worker.facts_to_sync
        ),
        f"waiting for {cell(worker.waiting_for)}": worker.waiting_for,
    }
    mode = click.style(worker.mode, fg="green" if worker.mode == "live" else "yellow", bold=True)
    click.echo(f"Mode:        {', '.join([mode, *(text for text, on in details.items() if on)])}")
    click.echo(f"Last commit: {cell(worker.last_commit_at) or 'none'}")
    click.echo(f"Lag:         {'unknown' if lag is None else cell(lag)}")
    click.echo(f"{SHADOW}\n" if worker.shadow else "")
    print_table(
        "Partitions",
        ("Topic", "Partition", "Position", "End", "Lag", ""),
        [(p.topic, p.partition, p.position, p.end, p.lag, _remark(p)) for p in partitions],
    )


def _remark(partition: worker_status.Partition) -> str:
    if partition.position is None:
        return "behind: never read"
    return "behind" if partition.behind else ""

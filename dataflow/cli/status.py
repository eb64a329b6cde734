"""`agent-performance status` and `wait`."""

from collections.abc import Collection
from itertools import islice

import click
from msgspec import structs

from dataflow.admin.reports import worker_status
from dataflow.cli.conventions import cell, json_option, print_json, print_table, progress
from dataflow.cli.parameters import SECONDS
from dataflow.cli.rows import SHADOW
from dataflow.errors import Fatal, Unavailable
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store import explanations
from dataflow.store.connection import session
from dataflow.store.rows import oddities


@click.command()
@click.option("--check", is_flag=True, help="Exit 3 unless the worker is live.")
@json_option
@click.pass_context
def status(context: click.Context, check: bool, as_json: bool) -> None:
    """Say what the worker is doing, how far behind it is, and what needs a look.

    If Kafka can't be asked, it prints the rest and exits 1.

    \b
    Examples:
      agent-performance status
      agent-performance status --json | jq .lag
    """
    settings = Settings.load()
    partitions, dead_letters, failure = None, None, None
    with session(settings) as connection:
        worker = worker_status.worker(connection)
        try:
            cluster = Cluster(settings)
            partitions = worker_status.partitions(connection, cluster)
            dead_letters = cluster.size(settings.dlq_topic)
        except (Unavailable, Fatal) as error:
            failure = error
        lag = None if partitions is None else sum(each.lag for each in partitions)
        if not as_json:
            _print_progress(worker, partitions or [], lag)
        found = oddities(connection)
        statuses = explanations.count_unknown_statuses(connection)
        reasons = explanations.unmapped_reasons(connection)

    if as_json:
        kafka = {"lag": lag, "dead_letters": dead_letters, "partitions": partitions}
        unmapped = {"unknown_statuses": statuses, "unmapped_cancel_reasons": reasons}
        print_json(structs.asdict(worker) | structs.asdict(found) | unmapped | kafka)
    else:
        counts: list[tuple[int | None, str]] = [
            (dead_letters, "dead letters in the DLQ"),
            (worker.withheld_dead_letters if worker.shadow else None, "dead letters withheld"),
            (worker.conflicts, "conflicts"),
            (found.anomalies, "anomalies"),
            (found.currency_clashes, "rows with a currency clash"),
            (found.awaiting_creation, "facts waiting for their creation"),
            (sum(statuses.values()), f"events with an unknown status{_first_few(statuses)}"),
            (len(reasons), f"cancel reasons with no mapping{_first_few(reasons)}"),
        ]
        print_table("To look at", ("Count", "Of"), [row for row in counts if row[0] is not None])
    if failure:
        raise failure
    if check and worker.mode != "live":
        context.exit(3)


@click.command()
@click.option("--timeout", type=SECONDS, default=60, show_default=True, help="In seconds.")
@json_option
def wait(timeout: float, as_json: bool) -> None:
    """Wait until everything that is in Kafka now is visible in PostgreSQL.

    Exits 0 then, and 1 if time runs out.

    \b
    Example:
      agent-performance wait --timeout 120 && ./run-smoke-tests
    """
    settings = Settings.load()
    with progress("Reading the topics") as advance:
        unread = worker_status.wait(settings, Cluster(settings), timeout, advance)
    with session(settings) as connection:
        worker = worker_status.worker(connection)
    left = sum(unread.values())
    if as_json:
        print_json({"visible": not unread, "unread": left, "shadow": worker.shadow})
    if unread:
        raise Fatal(f"Unread after {timeout:g} s: {left:,} offsets. The worker is {worker.mode}.")
    if not as_json:
        shadow = f"Everything is in the ledger. {SHADOW}"
        click.echo(shadow if worker.shadow else "Everything is visible.")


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


def _first_few(names: Collection[str]) -> str:
    return f": {', '.join(islice(names, 5))}{', ...' * (len(names) > 5)}" if names else ""


def _remark(partition: worker_status.Partition) -> str:
    if partition.position is None:
        return "behind: never read"
    return "behind" if partition.behind else ""

"""`agent-performance wait`."""

import click

from dataflow.admin.reports import worker_status
from dataflow.cli.conventions import json_option, print_json, progress
from dataflow.cli.parameters import SECONDS
from dataflow.cli.rows import SHADOW
from dataflow.errors import Fatal
from dataflow.kafka.cluster import Cluster
from dataflow.settings import Settings
from dataflow.store.connection import session


@click.command()
@click.option("--timeout", type=SECONDS, default=60, show_default=True, help="In seconds.")
@json_option
def wait(timeout: float, as_json: bool) -> None:
    """Wait until everything that is in Kafka now is visible in PostgreSQL.

    Exits 0 then, and 1 if time runs out. It can take up to one epoch (the worker's -s) longer
    than the rows themselves.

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

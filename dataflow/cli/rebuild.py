"""`agent-performance rebuild`."""

from collections.abc import Iterator
from time import monotonic, sleep

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

from dataflow.errors import Fatal
from dataflow.settings import DatabaseSettings, Topics
from dataflow.store import positions, runs, schema
from dataflow.store.connection import Connection, session
from dataflow.store.runs import RunRow

# A worker that dies may yet be started again, or replaced by a standby.
_RESTART_SECONDS = 30


@click.command()
@click.option("--wait/--no-wait", default=True, help="Follow it to the end.  [default: wait]")
def rebuild(wait: bool) -> None:
    """Recompute every row from the ledger, then read the topics again.

    The running workers drop their recovery state and start again by themselves. Readers keep
    seeing whole rows. Interrupting this command doesn't stop the rebuild.

    \b
    Example:
      agent-performance rebuild
    """
    with session(DatabaseSettings.load()) as connection:
        schema.require_current(connection)
        before = runs.latest(connection)
        if before is None:
            raise Fatal("No worker has run on this database, so there is nothing to rebuild.")
        runs.ask_to_start_over(connection)
        if runs.writer(connection) is None:
            click.echo("No worker is running. The next one to start will rebuild.")
        elif not wait:
            click.echo("The workers have been asked to rebuild.")
        else:
            click.echo(f"Rebuilt. Rows changed: {_follow(connection, before).rows_mended}.")


def _follow(connection: Connection, before: RunRow) -> RunRow:
    """Show progress until the topics are read again. Returns the run that mended the rows."""
    topics, mender = Topics.load().inputs, None
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True)) as bars:
        sync = bars.add_task("Folding the ledger", total=None)
        replay = bars.add_task("Reading the topics", total=None, start=False)
        for run in _later_runs(connection, before):
            if mender is None:
                bars.update(sync, total=run.facts_to_sync, completed=run.facts_synced)
                mender = run if run.live else None
            if mender is not None:
                stand = positions.current(connection, topics)
                done, total = sum(p.replay_position for p in stand), sum(p.position for p in stand)
                bars.start_task(replay)
                bars.update(replay, total=total, completed=total if run.caught_up else done)
                if run.caught_up:
                    break
    assert mender is not None
    return mender


def _later_runs(connection: Connection, before: RunRow) -> Iterator[RunRow]:
    """The latest run's row, again and again, once that isn't `before`."""
    seen_at = monotonic()
    while monotonic() - seen_at < _RESTART_SECONDS:
        sleep(0.1)
        if runs.writer(connection):
            seen_at = monotonic()
        run = runs.latest(connection)
        if run and run.id != before.id:
            yield run
    raise Fatal("The worker has gone. The rebuild will go on when one is started.")

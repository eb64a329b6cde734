"""What the commands on cases share: some options, and a service whose cases are up to date."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import click

from dataflow.cli.conventions import login, progress
from dataflow.cli.parameters import CAUSE
from dataflow.correction.cases.service import CaseService
from dataflow.errors import Unavailable
from dataflow.settings import Settings
from dataflow.store.connection import session
from dataflow.store.sql import queries
from dataflow.telemetry import logs

amounts_option = click.option("--amounts", is_flag=True, help="Show amounts instead of masks.")
group_option = click.option(
    "--group", "--reason", type=CAUSE, help="A cause as `list` prints it, or a whole reason."
)
dead_letters_option = click.option(
    "--dead-letters", is_flag=True, help="Leave out conflicts and unknown statuses."
)
by_option = click.option("--by", default=login, help="Who decides. Default: your login.")


@contextmanager
def open_service(*, dry_run: bool = False) -> Iterator[CaseService]:
    settings = Settings.load()
    logs.configure("warning")
    with (
        session(settings) as connection,
        CaseService(connection, settings) as service,
        connection.transaction(force_rollback=True) if dry_run else nullcontext(),
    ):
        if dry_run:
            click.get_current_context().meta["latest_case"] = queries.latest_case(connection)
        try:
            with progress("Reading the DLQ") as advance:
                service.look(advance)
        except Unavailable as outage:
            if outage.dependency != "kafka":
                raise
            click.echo(f"Warning: {outage}. The latest dead letters may be missing.", err=True)
        yield service


def number(case: int) -> int | None:
    """A dry run doesn't keep the cases that it files, so those have no number yet."""
    return case if case <= click.get_current_context().meta.get("latest_case", case) else None

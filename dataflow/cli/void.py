"""`agent-performance void`."""

from typing import Any

import click

from dataflow.cli import amending


@click.command()
@click.option("--undo", is_flag=True, help="Bring voided facts back.")
@amending.amendment_options
def void(undo: bool, **options: Any) -> None:
    """Take facts out of the counters, such as those of phantom accruals.

    They stay in the ledger, marked, so no replay brings them back. A fact must meet every
    condition that you give.

    \b
    Examples:
      agent-performance void --accrual 9b2f6c1e-5a0d-4c8e-b7a3-1d2e3f4a5b6c --reason "Test deal"
      agent-performance void --offsets created:3:1200-1750 --dry-run
      agent-performance void --undo --file ids.txt --reason "They were real" --yes
    """
    amending.run("restore" if undo else "void", **options)

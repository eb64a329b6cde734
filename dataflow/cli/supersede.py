"""`agent-performance supersede`."""

from typing import Any

import click

from dataflow.cli import amending


@click.command()
@amending.amendment_options
def supersede(**options: Any) -> None:
    """Let the conflicting later event win over the counted one.

    Name the counted facts, which are the wrong ones. Where a fact has several conflicts, the
    latest wins.

    \b
    Examples:
      agent-performance supersede --since 2026-03-01T09:00Z --until 2026-03-01T11:30Z --dry-run
      agent-performance supersede --file ids.txt --reason "Amounts were sent times 100"
    """
    amending.run("supersede", **options)

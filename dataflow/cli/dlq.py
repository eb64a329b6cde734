"""`agent-performance dlq`."""

import click

from dataflow.cli.cases import cases


@click.group(commands=cases.commands)
def dlq() -> None:
    """See, replay and mend dead letters.

    These are the commands of `cases`, without the conflicts. None needs the corrector.

    \b
    Examples:
      agent-performance dlq list
      agent-performance dlq show 17
      agent-performance dlq replay --all --dry-run
    """
